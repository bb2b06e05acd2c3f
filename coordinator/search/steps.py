"""What every algorithm takes and gives, and the budgets that they share."""

from dataclasses import dataclass

from coord.events import Origin
from coord.plan import SearchPlan
from coord.record import Config


@dataclass(frozen=True)
class Limits:
    trials: int | None = None
    iterations: int | None = None


@dataclass(frozen=True)
class Step:
    trial: int
    budget: int
    bracket: int
    rung: int
    config: Config | None = None  # None for a promotion.
    origin: Origin = "random"


def budgets(search: SearchPlan) -> list[int]:
    """The rungs' budgets, rising to max_budget.

    Counted by multiplication: HpBandSter's logarithm loses a rung for 1 to 243 with eta 3.
    """
    rungs = 1
    while search.min_budget * search.eta**rungs <= search.max_budget * (1 + 1e-9):
        rungs += 1
    return sorted({round(search.max_budget / search.eta**step) for step in range(rungs)})


def bracket_sizes(search: SearchPlan, bracket: int) -> list[int]:
    """The trials at each of a bracket's rungs, as HpBandSter counts them."""
    rungs = len(budgets(search))
    halvings = rungs - 1 - bracket % rungs
    first = int(rungs // (halvings + 1) * search.eta**halvings + 1e-9)
    return halved(first, halvings + 1, search.eta)


def halved(first: int, rungs: int, eta: float) -> list[int]:
    return [max(1, int(first / eta**rung + 1e-9)) for rung in range(rungs)]
