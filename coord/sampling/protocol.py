"""What every sampler is asked and told. A sampler says what to try, and nothing else."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from coord.schema import Config, Origin


@dataclass(frozen=True)
class Parent:
    """A configuration to draw near, and how often, compared with the other parents."""

    config: Config
    weight: float = 1


@dataclass(frozen=True)
class Request:
    """What a new trial is wanted for. Most samplers need only its number."""

    trial: int
    rate: float | None = None  # The learning rate, where the search sets it.
    one_cpu: bool = True  # Its jobs will run in one actor, with no GPU.
    parents: Sequence[Parent] = ()
    running: Sequence[Config] = ()
    is_timed: bool = False  # A cost is in seconds, and not in rounds.
    cost_exponent: float = 0  # A candidate's promise is divided by its cost to this power.
    seconds_left: float = math.inf
    can_afford: Callable[[Config], bool] = lambda config: True

    def rng(self, seed: int) -> np.random.Generator:
        """Return the trial's own generator, so that a restarted search needs no saved state."""
        return np.random.default_rng([seed, self.trial])


@dataclass(frozen=True)
class Draw:
    config: Config
    origin: Origin


@dataclass(frozen=True)
class Observation:
    """A trial's result."""

    trial: int
    config: Config
    loss: float  # Infinite if it failed.
    level: int = 0  # Losses at one level are comparable. A higher level is more trustworthy.
    seconds: float = 0
    rounds: int = 0


class Sampler(Protocol):
    def draw(self, request: Request) -> Draw | None:
        """Return a new configuration, or None if there is none. It need not be started."""

    def add(self, config: Config) -> None:
        """Take note that a trial was started, wherever its configuration came from."""

    def is_new(self, config: Config) -> bool:
        """Say whether no trial has been started with this configuration."""

    def observe(self, observation: Observation) -> None:
        """Learn from the result of a trial that was added."""
