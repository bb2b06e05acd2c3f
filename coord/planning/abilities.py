"""Refuse a study that asks a kind of member for what it does not declare."""

from collections.abc import Iterable

from coord import boosters
from coord.data.encoded_data import Dataset
from coord.errors import InputError, listed, quoted
from coord.schema import BoosterName, Task, TrainingPlan


def check_task(models: Iterable[BoosterName], task: Task) -> None:
    """Refuse a kind that has no objective for the task."""
    for model in models:
        tasks = list(boosters.kind(model).objectives.by_task)
        if task not in tasks:
            raise InputError(
                f"model: the task is {task}, and {model} learns only {listed(tasks)}. "
                f"Take {model} out of model."
            )


def check(plan: TrainingPlan, data: Dataset) -> None:
    """Refuse a kind that cannot train on this table, with the parameters that the plan gives it."""
    for model, booster in plan.training.boosters.items():
        boosters.check_binnable(model, plan.training.data)
        _check_columns(model, data)
        for name in boosters.kind(model).parameters.needs_finite:
            if booster.params.get(name) or name in booster.names.values():
                data.check_linear_leaves(name)


def _check_columns(model: BoosterName, data: Dataset) -> None:
    kind = boosters.kind(model)
    other_fix = f"or take {model} out of model"
    if data.encoding.categorical and not kind.takes_categories:
        column = data.encoding.sources[data.encoding.categorical[0]]
        raise InputError(
            f"model: {model} takes no categories, and column {quoted(column)} holds them. "
            f"Name it in data.drop, {other_fix}."
        )
    column_with_gaps = None if kind.takes_missing else data.missing()
    if column_with_gaps is not None:
        raise InputError(
            f"model: {model} takes no missing values, and column {quoted(column_with_gaps)} has "
            f"some. Fill them, name it in data.drop, {other_fix}."
        )
    if data.train.margin is not None and not kind.takes_margins:
        raise InputError(f"data.margin: {model} cannot start from one. Remove it, {other_fix}.")
