"""What every search takes and gives, and the budgets that they share."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from coord.schema import Config, Origin, RefitJob, SelectionJob, TrialJob
from coord.schema.plan import SearchPlan


@dataclass(frozen=True)
class Limits:
    trials: int | None = None
    iterations: int | None = None
    seconds: float | None = None
    seconds_left: float = math.inf
    slots: float = math.inf  # How many of the study's jobs can run at once.
    one_cpu: bool = True  # Each job runs in one actor, with no GPU.
    workers: int = 1
    rows: float = math.inf  # The most rows that a job has memory for.
    now: float = 0  # On the journal's clock.
    is_closing: bool = False  # A stop rule holds, and only the members' refits may still start.


@dataclass(frozen=True)
class Effort:
    """What a job took. Its rounds include those that it resumed from."""

    seconds: float = 0
    rounds: int = 0


@dataclass(frozen=True)
class Step:
    """A trial's next job."""

    trial: int
    budget: int
    bracket: int
    rung: int
    config: Config | None = None  # With None, it goes on from the trial's last job.
    origin: Origin = "random"
    pruning_threshold: float | None = None  # The job stops once it cannot reach this loss.
    rows: int = 0  # Where they are the budget.
    fold: int | None = None  # Where each is a job.


Proposal = Step | SelectionJob | RefitJob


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
    def report(
        self, job: TrialJob, loss: float | None, converged: bool, effort: Effort
    ) -> list[int]:
        """Take a job's loss, or None if it failed. Return the trials that will never resume."""

    def stop_reason(self) -> str | None:
        """Return why more trials would not help, if they would not."""
        return None

    def exhausted_reason(self, limits: Limits) -> str:
        """Return why it has nothing to propose, though nothing runs and no limit is reached."""
        return "tried every configuration in the space"


def bracket_sizes(search: SearchPlan, bracket: int) -> list[int]:
    """The trials at each of a bracket's rungs, as HpBandSter counts them."""
    rungs = len(search.budgets)
    halvings = rungs - 1 - bracket % rungs
    first = int(rungs // (halvings + 1) * search.eta**halvings + 1e-9)
    return halved(first, halvings + 1, search.eta)


def halved(first: int, rungs: int, eta: float) -> list[int]:
    return [max(1, int(first / eta**rung + 1e-9)) for rung in range(rungs)]


def most_trials(search: SearchPlan, limits: Limits) -> float:
    """For a search with no brackets, `iterations` allows the trials that they would hold."""
    most = limits.trials or math.inf
    if limits.iterations:
        rungs = len(search.budgets)
        sizes = [bracket_sizes(search, bracket)[0] for bracket in range(rungs)]
        cycles, rest = divmod(limits.iterations, rungs)
        most = min(most, cycles * sum(sizes) + sum(sizes[:rest]))
    return most
