"""Which job comes next. Nothing here knows of Redis, Celery or the time of day.

A sampler says what to try, a promotion rule says what gets more, and `costs` says how long it
takes. A search is a promotion rule with its sampler.
"""

from collections.abc import Callable
from functools import partial

from coord.sampling.protocol import Sampler
from coord.schema import Plan, TrainingPlan
from coord.schema.plan import Promotion
from coord.state import StudyState
from coordinator.search.promotion.folds import MoreFolds
from coordinator.search.promotion.once import Once
from coordinator.search.promotion.rate import LowerRate
from coordinator.search.promotion.rounds import Ladder
from coordinator.search.promotion.rows import MoreRows
from coordinator.search.samplers import sampler_for
from coordinator.search.steps import Search


def search_for(state: StudyState) -> Search:
    """Return a study's search, which has yet to hear of any job."""
    plan = state.plan
    promotion = plan.promotion if isinstance(plan, TrainingPlan) else "rounds"
    return PROMOTIONS[promotion](state, sampler_for(plan))


def _auto_ladder(plan: Plan, sampler: Sampler) -> Search:
    if isinstance(plan, TrainingPlan):
        return Ladder(plan, sampler, plan.portfolio, is_pooled=True)
    return Ladder(plan, sampler)


def _brackets(plan: Plan, sampler: Sampler) -> Search:
    # HpBandSter takes seconds to import, and the default study does not need it.
    from coordinator.search.promotion.rounds_in_brackets import Brackets

    return Brackets(plan, sampler)


# By what a promising trial gets more of.
PROMOTIONS: dict[Promotion, Callable[[StudyState, Sampler], Search]] = {
    "rounds": lambda state, sampler: ALGORITHMS[state.plan.search.algorithm](state.plan, sampler),
    "rate": lambda state, sampler: LowerRate(state.training_plan, sampler),
    "rows": MoreRows,
    "folds": MoreFolds,
}

# How each algorithm gives out rounds.
ALGORITHMS: dict[str, Callable[[Plan, Sampler], Search]] = {
    "auto": _auto_ladder,
    "bohb": _brackets,
    "hyperband": _brackets,
    "asha": Ladder,
    "bo_kde": partial(Ladder, top_only=True),
    "gp": partial(Ladder, top_only=True),
    "grid": partial(Ladder, top_only=True),
    "none": lambda plan, _: Once(plan),
    "random": partial(Ladder, top_only=True),
}
