"""Check a study's booster parameters, and give each its booster's main name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from coord import boosters
from coord.errors import InputError, located, quoted, suggest
from coord.matrices import Matrix
from coord.plan import ACTORS, MODEL, BoosterPlan, Training
from coord.record import Config
from coord.spec import BoosterName, Dimension

PROBE_ROWS = 200


def fixed(params: Config, models: list[BoosterName]) -> dict[BoosterName, Config]:
    result: dict[BoosterName, Config] = {model: {} for model in models}
    for key, value in params.items():
        with located(f"params.{key}"):
            for model, name in _main_names(key, models).items():
                if name in result[model]:
                    raise InputError(f"another key also sets {model}'s {name}. Remove one.")
                result[model][name] = value
    return result


def plans(
    params: dict[BoosterName, Config], space: dict[str, Dimension], is_own: bool
) -> dict[BoosterName, BoosterPlan]:
    """`is_own` is false for the built-in space, which needs no booster imported to name it."""
    names: dict[BoosterName, dict[str, str]] = {model: {} for model in params}
    for key, dimension in space.items():
        if key == ACTORS:
            _check_actors(dimension)
        if key in (MODEL, ACTORS):
            continue
        models = dimension.when.get(MODEL) or list(params)
        with located(f"space.{key}"):
            taken = _main_names(key, models) if is_own else {models[0]: key.rpartition(".")[2]}
            for model, name in taken.items():
                if name in params[model] or name in names[model].values():
                    raise InputError(f"another key also sets {model}'s {name}. Remove one.")
                names[model][key] = name
    return {model: BoosterPlan(params=params[model], names=names[model]) for model in params}


def _check_actors(dimension: Dimension) -> None:
    counts = dimension.values or [int(dimension.low or 0)]
    if dimension.type == "float" or any(type(n) is not int or n < 1 for n in counts):
        raise InputError("space.actors: actors are counted. Use whole numbers of 1 or more.")


def _main_names(key: str, models: list[BoosterName]) -> dict[BoosterName, str]:
    """What each booster that takes `key` calls it. `lightgbm.NAME` is for that booster alone."""
    prefix, _, rest = key.partition(".")
    if prefix in models:
        key, models = rest, [model for model in models if model == prefix]
    known = {model: boosters.module(model).aliases() for model in models}
    found = {model: names[key] for model, names in known.items() if key in names}
    if not found:
        hint = suggest(key, (name for names in known.values() for name in names))
        raise InputError(f"{' or '.join(models)} has no parameter {quoted(key)}. {hint}")
    for model, name in found.items():
        if instead := boosters.module(model).RESERVED.get(name):
            raise InputError(f"coord sets this parameter. Remove it: {instead}.")
    return found


def probe(training: Training, space: dict[str, Dimension], train: Matrix) -> None:
    """Let each booster judge the values, in a fit of one round, before any job would fail."""
    step = max(1, len(train.y) // PROBE_ROWS)
    sample = Matrix(train.x[::step], train.y[::step])
    for model, booster in training.boosters.items():
        cases = {"params": [booster.params]}
        for key, name in booster.names.items():
            # A dimension with a condition may be wrong alone and right beside its parent.
            if key in space and not set(space[key].when) - {MODEL}:
                parent = any(key in dimension.when for dimension in space.values())
                values = [] if parent else _extremes(space[key])
                cases[f"space.{key}"] = [{**booster.params, name: value} for value in values]
        for where, candidates in cases.items():
            for params in candidates:
                with _without_stderr():
                    problem = boosters.objective_problem(training, params)
                    problem = problem or boosters.module(model).refusal(training, params, sample)
                if problem:
                    raise InputError(
                        f"{where}: {model} refuses {quoted(params)}: {problem}. Change the value."
                    )


def _extremes(dimension: Dimension) -> list[Any]:
    if dimension.values:
        return dimension.values[:50]
    number = int if dimension.type == "int" else float
    return [number(dimension.low or 0), number(dimension.high or 0)]


@contextmanager
def _without_stderr() -> Iterator[None]:
    """LightGBM prints an error from C++ before it raises it."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "w") as null:
            os.dup2(null.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
