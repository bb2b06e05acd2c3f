"""Which job comes next. Nothing here knows of Redis, Celery or the time of day."""

from collections.abc import Callable

from coord.sampling.gaussian import GaussianSampler
from coord.sampling.samplers import GridSampler, ModelSampler, RandomSampler
from coord.schema import Plan, TrainingPlan
from coord.state import StudyState
from coordinator.search.blend.halving import Halving
from coordinator.search.ladder import Ladder
from coordinator.search.once import Once
from coordinator.search.steps import Search


def search_for(state: StudyState) -> Search:
    plan = state.plan
    if isinstance(plan, TrainingPlan) and plan.promotion in PROMOTIONS:
        return PROMOTIONS[plan.promotion](state)
    return ALGORITHMS[plan.search.algorithm](plan)


# These import late: their libraries take seconds, and the default study needs none of them.
def _brackets(plan: Plan, sampler: RandomSampler) -> Search:
    from coordinator.search.brackets import Brackets

    return Brackets(plan, sampler)


def _paced(state: StudyState) -> Search:
    from coordinator.search.auto.paced import Paced

    return Paced(state.training_plan)


def _growing(state: StudyState) -> Search:
    from coordinator.search.auto.growing import Growing

    return Growing(state.training_plan)


def _auto(plan: Plan) -> Search:
    if not isinstance(plan, TrainingPlan):
        return Ladder(plan, ModelSampler(plan))
    return Ladder(plan, ModelSampler(plan), plan.portfolio, pooled=True)


PROMOTIONS: dict[str, Callable[[StudyState], Search]] = {
    "rate": _paced,
    "rows": _growing,
    "folds": Halving,
}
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
