"""Find parameters that a library would accept, and then ignore."""

from collections.abc import Iterator

from coord import boosters
from coord.schema import MODEL, BoosterName, Note, Training, warning


def asked(training: Training, model: BoosterName, own_space: bool) -> dict[str, str]:
    """Return the key of the study under which the user asked for each parameter."""
    booster = training.boosters[model]
    neutral = boosters.kind(model).parameters.neutral
    keys = {}
    for name, value in booster.params.items():
        if (name, value) not in neutral.items():
            keys[name] = f"params.{name}"
    if own_space:
        for key, name in booster.names.items():
            keys[name] = f"space.{key}"
    return keys


def problems(training: Training, own_space: bool) -> Iterator[str]:
    """Yield a message for each parameter that is idle in every trial, because of another."""
    for model, booster in training.boosters.items():
        _, fixed = training.choose({MODEL: model})
        params = boosters.implied(model, training, fixed)
        searched = set(booster.names.values())
        for main_names in booster.sets.values():
            searched.update(main_names.values())
        conditions = boosters.kind(model).parameters.conditions
        for name, key in asked(training, model, own_space).items():
            for names, condition in conditions.items():
                is_settled = name in names and searched.isdisjoint(condition.keys)
                if is_settled and not condition.is_met(params):
                    fix = f"Set that too, or remove it.{condition.hint}"
                    yield f"{key}: {model} ignores it unless {condition.wording}. {fix}"


def warnings(training: Training, own_space: bool) -> list[Note]:
    """Warn of parameters that are idle only on this table.

    They are not refused, so that one study can serve many tables.
    """
    if training.data.categorical:
        return []
    idle_keys = set()
    for model in training.boosters:
        for name, key in asked(training, model, own_space).items():
            if name in boosters.kind(model).parameters.for_categories:
                idle_keys.add(key)
    if not idle_keys:
        return []
    keys = ", ".join(sorted(idle_keys))
    return [warning(f"{keys}: no effect, since the table has no categories.")]
