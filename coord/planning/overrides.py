"""Find values that a library would silently change because of another parameter."""

from itertools import product

from coord import boosters
from coord.boosters.parameters import Override
from coord.errors import InputError
from coord.schema import ACTORS, Config, Dimensions, Note, TrainingPlan, warning
from coord.schema.plan import BoosterPlan


def check(plan: TrainingPlan, actors: int) -> list[Note]:
    """Refuse such values in `params`, and return a warning for a space that reaches them."""
    notes = []
    for model, booster in plan.training.boosters.items():
        fixed = booster.params | {ACTORS: actors}
        for override in boosters.kind(model).parameters.overrides:
            if override.holds(fixed):
                raise InputError(f"params: {model} {override.wording}. Change one of those.")
            if _is_reached(override, fixed, booster, plan.space):
                notes.append(warning(f"in some trials, {model} {override.wording}."))
    return notes


def _is_reached(override: Override, fixed: Config, booster: BoosterPlan, space: Dimensions) -> bool:
    """Return whether the override holds at some corner of the space."""
    extremes = {
        name: space[key].extremes for key, name in booster.names.items() if name in override.keys
    }
    for values in product(*extremes.values()):
        corner = dict(zip(extremes, values, strict=True))
        if override.holds(fixed | corner):
            return True
    return False
