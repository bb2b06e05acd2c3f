"""Parameters that a booster would accept, and then ignore."""

from collections.abc import Iterator

from coord import boosters
from coord.schema import MODEL, BoosterName, Note, Training, warning


def asked(training: Training, model: BoosterName, own_space: bool) -> dict[str, str]:
    """The key under which the user asked for each parameter."""
    booster, neutral = training.boosters[model], boosters.info(model).NEUTRAL.items()
    fixed = {n: f"params.{n}" for n, value in booster.params.items() if (n, value) not in neutral}
    return fixed | {name: f"space.{key}" for key, name in booster.names.items() if own_space}


def problems(training: Training, own_space: bool) -> Iterator[str]:
    for model, booster in training.boosters.items():
        values = boosters.implied(model, training, training.choose({MODEL: model})[1])
        searched = {n for names in (booster.names, *booster.sets.values()) for n in names.values()}
        conditions = boosters.info(model).CONDITIONS
        for name, key in asked(training, model, own_space).items():
            for need in (one for names, one in conditions.items() if name in names.split()):
                passes = (
                    need.passes(values[k]) is True if k in values else need.by_default
                    for k in need.keys
                )
                if searched.isdisjoint(need.keys) and not any(passes):
                    fix = f"Set that too, or remove it.{need.hint}"
                    yield f"{key}: {model} ignores it unless {need.wording}. {fix}"


def warnings(training: Training, own_space: bool) -> list[Note]:
    """Idle only on this table. They are not refused, so that one study can serve many tables."""
    keys = set[str]()
    for model in training.boosters:
        idle = boosters.info(model).FOR_CATEGORIES.split()
        keys |= {key for name, key in asked(training, model, own_space).items() if name in idle}
    if training.data.categorical or not keys:
        return []
    return [warning(f"{', '.join(sorted(keys))}: no effect, since the table has no categories.")]
