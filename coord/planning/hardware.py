"""Refuse a GPU that a kind cannot use, and what it would drop with several actors."""

from coord import boosters
from coord.errors import InputError
from coord.planning import idle_parameters
from coord.schema import ACTORS, BoosterName, TrainingPlan
from coord.schema.spec import Resources


def check(plan: TrainingPlan, resources: Resources) -> None:
    """Raise InputError unless every job of the plan can run with these resources."""
    is_shared = resources.actors > 1 or ACTORS in plan.space
    has_gpus = resources.gpus > 0
    for model in plan.training.boosters:
        if model not in plan.training.optional:  # The search skips one that cannot run so.
            _check_kind(plan, model, is_shared, has_gpus)
    if is_shared and 0 < resources.gpus < 1 and resources.placement != "strict_spread":
        raise InputError(
            "resources.gpus: two actors of one job cannot share a GPU. "
            'Set it to 1, or set resources.placement to "strict_spread".'
        )


def _check_kind(plan: TrainingPlan, model: BoosterName, is_shared: bool, has_gpus: bool) -> None:
    kind = boosters.kind(model)
    if is_shared:
        if kind.actors is None:
            raise InputError(f"resources.actors: a {model} job has one actor. Use resources.cpus.")
        if has_gpus and not kind.actors.on_gpus:
            raise InputError(
                f"resources.actors: a {model} job on a GPU has one actor. Set it to 1."
            )
    if has_gpus and kind.gpu is None:
        raise InputError(
            f"resources: {model} trains only on CPUs. Ask for no GPU, or take {model} out of model."
        )
    if is_shared:
        dropped = boosters.refused_on_actors(model)
        _refuse(plan, model, dropped, "with several actors. Remove it, or use one.")


def _refuse(plan: TrainingPlan, model: BoosterName, dropped: tuple[str, ...], wording: str) -> None:
    """Raise InputError if the study fixes or searches one of those parameters."""
    booster = plan.training.boosters[model]
    # In a built-in space, the search itself keeps these off.
    kept_off = boosters.spaces(model).one_cpu_only if plan.portfolio else ()
    asked = idle_parameters.asked(plan.training, model, own_space=False)
    for key, name in booster.names.items():
        if name not in kept_off:
            asked[name] = f"space.{key}"
    for key, main_names in booster.sets.items():
        for name in main_names.values():
            asked[name] = f"space.{key}"
    for name in dropped:
        if name in asked:
            raise InputError(f"{asked[name]}: {model} has no {name} {wording}")
