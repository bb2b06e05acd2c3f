"""How a kind of member describes its parameters, so that planning can check a study's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coord.schema import Config, Training

MONOTONE = "monotone_constraints"
INTERACTIONS = "interaction_constraints"


class Reason:
    """Why a parameter is reserved. Each completes "Remove it: ..."."""

    BUDGET = "search.max_budget sets the rounds"
    STOPPING = "every job stops early by itself"
    THREADS = "resources.cpus sets the threads"
    DEVICE = "resources.gpus chooses the device"
    SEED = "search.seed sets every seed"
    METRIC = 'the top-level "metric" sets it'
    ACTORS = "resources.actors spreads a job over machines"
    FILES = "workers read and write only the store"
    CLASSES = "the label decides it"
    CATEGORIES = "data.categorical lists the categories"
    DROP = "data.drop leaves columns out"


def by_name(reasons: Mapping[tuple[str, ...], str]) -> dict[str, str]:
    """Return the reason for each reserved parameter, from groups that share one."""
    return {name: reason for names, reason in reasons.items() for name in names}


@dataclass(frozen=True)
class Condition:
    """What other parameters must be for one to have an effect."""

    keys: tuple[str, ...]  # It is met if the value of any of these passes.
    passes: Callable[[Any], bool]
    wording: str  # It completes "ignores it unless ...".
    by_default: bool = False  # Whether a key that is not set passes.
    hint: str = ""

    def is_met(self, params: Config) -> bool:
        return any(
            self.passes(params[key]) if key in params else self.by_default for key in self.keys
        )


def one_of(key: str, *values: str, hint: str = "") -> Condition:
    """Return the condition that `key` has one of those values."""
    wording = f"{key} is {' or '.join(values)}"
    return Condition((key,), lambda value: value in values, wording, hint=hint)


def none_of(key: str, *values: str) -> Condition:
    """Return the condition that `key` has none of those values."""
    wording = f"{key} is not {' or '.join(values)}"
    return Condition((key,), lambda value: value not in values, wording, by_default=True)


@dataclass(frozen=True)
class Override:
    """A combination of values in which the library silently changes one."""

    keys: Config  # Each with its default. They may include "actors".
    passes: Callable[..., bool]  # It takes their values, in that order.
    wording: str

    def holds(self, params: Config) -> bool:
        values = [params.get(key, default) for key, default in self.keys.items()]
        return self.passes(*values)


@dataclass(frozen=True)
class Range:
    """The values that a parameter may have, for a kind whose library does not check them."""

    low: float
    high: float
    is_whole: bool = False

    def has(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, int if self.is_whole else int | float):
            return False
        return self.low <= value <= self.high


def range_problem(params: Config, ranges: Mapping[str, Range]) -> str | None:
    """Return what is wrong with the first value that is outside its range."""
    for name, allowed in ranges.items():
        if not allowed.has(params[name]):
            number = "a whole number" if allowed.is_whole else "a number"
            return f"{name} is {number} from {allowed.low:g} to {allowed.high:g}"
    return None


def _as_given(training: Training, params: Config) -> Config:
    return params


def _equal_classes(params: Config, sizes: np.ndarray) -> list[float]:
    return []


@dataclass(frozen=True)
class Parameters:
    """What coord must know of a kind's parameters, each under its main name."""

    default_rate: float = 0.1  # Of learning_rate, from which a job's patience follows.
    patience: int | None = None  # In rounds, for a kind that has no learning_rate.
    # The parameters, with those that the task and they themselves imply.
    implied: Callable[[Training, Config], Config] = _as_given
    always: Config = field(default_factory=dict)  # Set in every fit.

    # What planning refuses.
    reserved: Mapping[str, str] = field(default_factory=dict)  # coord sets these, for that reason.
    conditions: Mapping[tuple[str, ...], Condition] = field(default_factory=dict)
    overrides: tuple[Override, ...] = ()
    neutral: Config = field(default_factory=dict)  # Values that ask for nothing, and may be idle.

    # Parameters that depend on the columns.
    for_categories: tuple[str, ...] = ()  # They have no effect on a table without any.
    needs_finite: tuple[str, ...] = ()  # They cannot be on if a feature is infinite.
    per_feature: Config = field(default_factory=dict)  # Lists by feature, with the neutral entry.
    # Groups of features as the library takes them for interaction_constraints, if it has those.
    interactions: Callable[[list[list[int]]], Any] | None = None

    # Parameters that depend on the label.
    in_label_units: tuple[str, ...] = ()
    from_label_origin: tuple[str, ...] = ()  # For these, its origin matters too.
    for_rare_classes: Config = field(default_factory=dict)  # Defaults that bound a leaf's step.
    for_class_weights: Config = field(default_factory=dict)  # Defaults for a weighted fit.
    # What the parameters make a row of each class count for, given the classes' sizes.
    class_weights: Callable[[Config, np.ndarray], list[float]] = _equal_classes

    @property
    def dense_only(self) -> set[str]:
        """The parameters that need a table with named columns, and so a dense one."""
        return {*self.per_feature, *self.needs_finite, INTERACTIONS}
