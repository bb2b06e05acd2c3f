"""Refuse what a booster would drop or override on a GPU, or with several actors."""

from coord import boosters
from coord.errors import InputError
from coord.planning import idle_parameters
from coord.schema import ACTORS, BoosterName, TrainingPlan
from coord.schema.spec import Resources


def check(plan: TrainingPlan, resources: Resources) -> None:
    training, is_shared = plan.training, resources.actors > 1 or ACTORS in plan.space
    has_gpus = resources.gpus > 0 or resources.pool == "gpu"
    for model in training.boosters:
        info = boosters.info(model)
        if is_shared and not info.SHARES_JOBS:
            raise InputError(f"resources.actors: a {model} job has one actor. Use resources.cpus.")
        if is_shared and has_gpus and not info.SHARES_GPU_JOBS:
            raise InputError(
                f"resources.actors: a {model} job on a GPU has one actor. Set it to 1."
            )
        if has_gpus:
            _refuse(plan, model, info.NOT_ON_GPU, "on a GPU. Remove it, or train on CPUs.")
        if is_shared:
            _refuse(plan, model, info.NOT_ON_ACTORS, "with several actors. Remove it, or use one.")
    if is_shared and 0 < resources.gpus < 1 and resources.placement != "strict_spread":
        raise InputError(
            "resources.gpus: two actors of one job cannot share a GPU. "
            'Set it to 1, or set resources.placement to "strict_spread".'
        )
    if is_shared and plan.blend:
        raise InputError("resources.actors: a blend's job has one actor. Set final.ensemble to 1.")


def _refuse(plan: TrainingPlan, model: BoosterName, names: str, wording: str) -> None:
    booster = plan.training.boosters[model]
    kept_off = boosters.spaces(model).ONE_CPU_ONLY if plan.portfolio else ()  # By the search.
    asked = idle_parameters.asked(plan.training, model, own_space=False)
    asked |= {n: f"space.{key}" for key, n in booster.names.items() if n not in kept_off}
    asked |= {n: f"space.{key}" for key, one in booster.sets.items() for n in one.values()}
    for name in names.split():
        if name in asked:
            raise InputError(f"{asked[name]}: {model} has no {name} {wording}")
