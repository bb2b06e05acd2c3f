"""Which job comes next. Nothing here knows of Redis, Celery or the time of day."""

from collections.abc import Callable
from typing import Protocol

from coord.sampling.gaussian import GaussianSampler
from coord.sampling.samplers import GridSampler, ModelSampler, RandomSampler
from coord.schema import Job, Plan, TrainingPlan
from coordinator.search.ladder import Ladder
from coordinator.search.once import Once
from coordinator.search.steps import Effort, Limits, Step


class Search(Protocol):
    """Its state follows from `add` and `report` alone, so a replay rebuilds it."""

    def propose(self, trial: int, limits: Limits) -> Step | None:
        """The next job, numbered `trial` if it is new. None if there is none for now."""

    def add(self, job: Job) -> None:
        """A proposed job was journalled."""

    def report(self, job: Job, loss: float | None, converged: bool, effort: Effort) -> list[int]:
        """Take a job's loss, or None if it failed. Returns the trials that will never go on."""


# These two import late: their libraries take seconds, and a blend needs none of them.
def _brackets(plan: Plan, sampler: RandomSampler) -> Search:
    from coordinator.search.brackets import Brackets

    return Brackets(plan, sampler)


def _auto(plan: Plan) -> Search:
    from coordinator.search.auto.growing import Growing
    from coordinator.search.auto.paced import Paced

    if not isinstance(plan, TrainingPlan):
        return Ladder(plan, ModelSampler(plan))
    if plan.grows:
        return Growing(plan)
    return Paced(plan) if plan.paced else Ladder(plan, ModelSampler(plan), plan.portfolio, True)


ALGORITHMS: dict[str, Callable[[Plan], Search]] = {
    "auto": _auto,
    "bohb": lambda plan: _brackets(plan, ModelSampler(plan)),
    "hyperband": lambda plan: _brackets(plan, RandomSampler(plan)),
    "asha": lambda plan: Ladder(plan, RandomSampler(plan)),
    "bo_kde": lambda plan: Ladder(plan, ModelSampler(plan), top_only=True),
    "gp": lambda plan: Ladder(plan, GaussianSampler(plan), top_only=True),
    "grid": lambda plan: Ladder(plan, GridSampler(plan), top_only=True),
    "none": Once,
    "random": lambda plan: Ladder(plan, RandomSampler(plan), top_only=True),
}
