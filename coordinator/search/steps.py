"""What every algorithm takes and gives, and the budgets that they share."""

import math
from dataclasses import dataclass

from coord.schema import Config, Origin
from coord.schema.plan import SearchPlan

REFIT_COST = 1.25  # Of one model on all rows, in fits that hold a fifth out.


@dataclass(frozen=True)
class Limits:
    trials: int | None = None
    iterations: int | None = None
    seconds: float | None = None
    seconds_left: float = math.inf
    slots: float = math.inf  # How many of the study's jobs can run at once.
    one_cpu: bool = True  # Each job runs in one actor, with no GPU.
    workers: int = 1
    rows: float = math.inf  # The most of a large table that a job has memory for.
    now: float = 0  # On the journal's clock.


@dataclass(frozen=True)
class Effort:
    """What a job took. Its rounds include those that it resumed from."""

    seconds: float = 0
    rounds: int = 0


@dataclass(frozen=True)
class Step:
    trial: int
    budget: int
    bracket: int
    rung: int
    config: Config | None = None  # None for a promotion.
    origin: Origin = "random"
    pruning_threshold: float | None = None  # The job stops once it cannot reach this loss.
    rows: int = 0  # Where they are the budget.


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
