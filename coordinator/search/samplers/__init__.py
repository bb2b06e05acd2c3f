"""The samplers of `auto` on its built-in space. Unlike coord/sampling's, they know boosters."""

from coord.sampling.algorithms import SAMPLERS
from coord.sampling.protocol import Sampler
from coord.schema import Plan, TrainingPlan
from coordinator.search.samplers.mutation import Mutation


def sampler_for(plan: Plan) -> Sampler:
    """Return a study's sampler, which has yet to hear of any trial."""
    if not isinstance(plan, TrainingPlan) or not plan.paced:
        return SAMPLERS[plan.search.algorithm](plan)
    if plan.blend:  # It gains from trials that differ, more than from a better one.
        return Mutation(plan)
    # SciPy is slow to import, and the default study does not need it.
    from coordinator.search.samplers.neighbours import Neighbours

    return Neighbours(plan)
