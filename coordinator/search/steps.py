"""What every search takes and gives, and the budgets that they share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from coord.sampling.protocol import Observation
from coord.schema import MODEL, Config, Origin, RefitJob, SelectionJob, TrialJob
from coord.schema.plan import SearchPlan
from coordinator.search.costs import Cost

ROUNDING = 1e-9  # Added before rounding down, since a whole quotient may come out just under.

MostRows = Callable[[Config], float]  # That a job of that configuration has memory for.


def any_rows(config: Config) -> float:
    return math.inf


@dataclass(frozen=True)
class Limits:
    """What the study's settings and its workers allow now."""

    trials: int | None = None
    iterations: int | None = None
    seconds: float = 0  # Its stop.seconds, if it has one.
    seconds_left: float = math.inf
    slots: float = math.inf  # How many of the study's jobs can run at once.
    one_cpu: bool = True  # Each job runs in one actor, and need not use a GPU.
    workers: int = 1
    most_rows: MostRows = any_rows
    lacking: frozenset[str] = frozenset()  # The optional kinds that the workers cannot train.
    now: float = 0  # On the journal's clock.
    is_closing: bool = False  # A stop rule holds, and only the members' refits may still start.

    @property
    def is_timed(self) -> bool:
        return self.seconds > 0

    def can_train(self, config: Config) -> bool:
        return not any(config.get(MODEL) == kind for kind in self.lacking)

    def is_in_last(self, share: float) -> bool:
        """Say whether no more than that share of stop.seconds is left."""
        return self.is_timed and self.seconds_left <= share * self.seconds


@dataclass(frozen=True)
class Step:
    """A trial's next job."""

    trial: int
    budget: int
    config: Config | None = None  # With None, it goes on from the trial's last job.
    origin: Origin = "random"
    bracket: int = 0
    rung: int = 0
    pruning_threshold: float | None = None  # The job stops once it cannot reach this loss.
    rows: int = 0  # Where they are the budget.
    fold: int | None = None  # Where each is a job.


Proposal = Step | SelectionJob | RefitJob


@dataclass(frozen=True)
class Outcome:
    """How a trial's job ended."""

    job: TrialJob
    cost: Cost  # Its rounds include those that it resumed from.
    loss: float = math.inf  # Infinite if it failed.
    converged: bool = False  # More rounds would not improve it.

    @property
    def has_failed(self) -> bool:
        return self.loss == math.inf

    def observation(self, level: int = 0) -> Observation:
        """Return it as a sampler takes it."""
        return Observation(
            trial=self.job.trial,
            config=self.job.config,
            loss=self.loss,
            level=level,
            seconds=self.cost.seconds,
            rounds=self.cost.rounds,
        )


class Search(ABC):
    """Says which job comes next. A replay of the journal rebuilds it, by `add` and `report`."""

    has_baseline = True  # The booster's defaults get a job, unless they are one of its trials.

    @abstractmethod
    def propose(self, trial: int, limits: Limits) -> Proposal | None:
        """Return the next job, or None if there is none for now. A new trial is number `trial`."""

    @abstractmethod
    def add(self, job: TrialJob) -> None:
        """Take note that a proposed job was journalled."""

    @abstractmethod
    def report(self, outcome: Outcome) -> list[int]:
        """Take note of a job's outcome, and return the trials that will never resume."""

    def stop_reason(self) -> str | None:
        """Return why more trials would not help, if they would not."""
        return None

    def exhausted_reason(self, limits: Limits) -> str:
        """Return why it has nothing to propose, though nothing runs and no limit is reached."""
        return "tried every configuration in the space"


def bracket_sizes(search: SearchPlan, bracket: int) -> list[int]:
    """Return the number of trials at each of a bracket's rungs, as HpBandSter counts them."""
    all_rungs = len(search.budgets)
    rungs = all_rungs - bracket % all_rungs
    first = int(all_rungs // rungs * search.eta ** (rungs - 1) + ROUNDING)
    return halved(first, rungs, search.eta)


def halved(first: int, rungs: int, eta: float) -> list[int]:
    """Return the number of trials at each rung, if there are `first` at the lowest."""
    return [max(1, int(first / eta**rung + ROUNDING)) for rung in range(rungs)]


def most_trials(search: SearchPlan, limits: Limits) -> float:
    """Return how many trials are allowed. `iterations` allows those that its brackets hold."""
    most = limits.trials or math.inf
    if limits.iterations:
        rungs = len(search.budgets)
        sizes = [bracket_sizes(search, bracket)[0] for bracket in range(rungs)]
        cycles, rest = divmod(limits.iterations, rungs)
        most = min(most, cycles * sum(sizes) + sum(sizes[:rest]))
    return most
