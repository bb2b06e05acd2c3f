"""Values that a booster would change because of another parameter."""

from itertools import product

from coord import boosters
from coord.errors import InputError
from coord.planning.parameters import extremes
from coord.schema import ACTORS, Note, TrainingPlan, warning


def check(plan: TrainingPlan, actors: int) -> list[Note]:
    """Fixed values are refused. A space that reaches such values gets a warning."""
    notes = []
    for model, booster in plan.training.boosters.items():
        fixed = booster.params | {ACTORS: actors}
        for rule in boosters.info(model).OVERRIDES:
            if rule.holds(fixed):
                raise InputError(f"params: {model} {rule.wording}. Change one of those.")
            keys = {name: key for key, name in booster.names.items() if name in rule.keys}
            for values in product(*(extremes(plan.space[key]) for key in keys.values())):
                if rule.holds(fixed | dict(zip(keys, values, strict=True))):
                    notes.append(warning(f"in some trials, {model} {rule.wording}."))
                    break
    return notes
