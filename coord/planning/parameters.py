"""Check a study's booster parameters, and give each its booster's main name."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from coord import boosters
from coord.errors import InputError, listed, located, meant, quoted
from coord.schema import BoosterName, ByBooster, Config, Dimension, clauses
from coord.schema.plan import ACTORS, MODEL, BoosterPlan, Training
from coord.schema.space_rules import Dimensions
from coord.storage import Matrix

PROBE_ROWS = 200


def fixed(params: Config, models: list[BoosterName]) -> ByBooster:
    with located("model"):
        for model in models:
            boosters.require(model)
    result: ByBooster = {model: {} for model in models}
    for key, value in params.items():
        with located(f"params.{key}"):
            for model, name in _main_names(key, models).items():
                if name in result[model]:
                    raise InputError(f"another key also sets {model}'s {name}. Remove one.")
                result[model][name] = value
    return result


def plans(params: ByBooster, space: Dimensions, is_own: bool) -> dict[BoosterName, BoosterPlan]:
    """`is_own` is false for the built-in space, which needs no booster imported to name it."""
    names: dict[BoosterName, dict[str, str]] = {model: {} for model in params}
    sets: dict[BoosterName, dict[str, dict[str, str]]] = {model: {} for model in params}
    setters = {model: dict.fromkeys(params[model], "") for model in params}
    if is_own:
        _check_all_are_parameters(space, list(params))
    for key, dimension in space.items():
        if key == ACTORS:
            _check_actors(dimension)
        if key in (MODEL, ACTORS):
            continue
        models = [m for m in params if clauses.holds(_on_model(dimension), {MODEL: m})]
        with located(f"space.{key}"):
            for own in _keys(key, dimension):
                taken = _main_names(own, models) if is_own else {models[0]: key.rpartition(".")[2]}
                for model, name in taken.items():
                    if setters[model].setdefault(name, key) != key:
                        raise InputError(f"another key also sets {model}'s {name}. Remove one.")
                    table = sets[model].setdefault(key, {}) if dimension.is_sets else names[model]
                    table[own] = name
    return {m: BoosterPlan(params=params[m], names=names[m], sets=sets[m]) for m in params}


def _on_model(dimension: Dimension) -> clauses.Clause:
    return {name: test for name, test in dimension.when.items() if name == MODEL}


def _keys(key: str, dimension: Dimension) -> list[str]:
    """The parameters that a dimension sets."""
    if not dimension.is_sets:
        return [key]
    return list(dict.fromkeys(own for one in dimension.values or () for own in one))


def _check_all_are_parameters(space: Dimensions, models: list[BoosterName]) -> None:
    """Name all at once: a space from another tool often has several that are not."""
    known = {name for model in models for name in boosters.module(model).aliases()}
    known |= {MODEL, ACTORS, *(f"{model}.{name}" for model in models for name in known)}
    unknown = [key for key, one in space.items() if key not in known and not one.is_sets]
    if unknown:
        close = _meant(unknown[0], models)
        hint = f"Did you mean {quoted(close)}? If not, leave" if close else "Leave"
        raise InputError(
            f"space.{unknown[0]}: {' or '.join(models)} has no parameter {listed(unknown, 30)}. "
            f'{hint} out what is no parameter: "search": {{"ignore": {json.dumps(unknown)}}}.'
        )


def _meant(key: str, models: list[BoosterName]) -> str | None:
    """A slip may be as near to two aliases of one parameter, which is no doubt at all."""
    names = {a: name for model in models for a, name in boosters.module(model).aliases().items()}
    near = {names[alias]: alias for alias in sorted(names) if meant(key, [alias])}
    return near.popitem()[1] if len(near) == 1 else None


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
        close = _meant(key, models)
        hint = f"Did you mean {quoted(close)}?" if close else "Remove it, or see its manual."
        raise InputError(f"{' or '.join(models)} has no parameter {quoted(key)}. {hint}")
    for model, name in found.items():
        if instead := boosters.info(model).RESERVED.get(name):
            raise InputError(f"coord sets this parameter. Remove it: {instead}.")
    return found


def probe(training: Training, space: Dimensions, train: Matrix) -> None:
    """Let each booster judge the values, in a fit of one round, before any job would fail."""
    step = 1 if train.group is not None else max(1, len(train.y) // PROBE_ROWS)
    # Poisson's objective refuses a sample whose labels are all 0.
    spread = np.arange(0, min(len(train.y), 2 * PROBE_ROWS * step), step)
    sample = replace(train.take(np.union1d(spread, [train.y.argmax()])), weight=None)
    for model, booster in training.boosters.items():
        cases = {"params": [training.choose({MODEL: model})[1]]}
        for key in *booster.names, *booster.sets:
            # A dimension with a condition may be wrong alone and right beside its parent.
            if key in space and not set(space[key].parents) - {MODEL}:
                parent = any(key in dimension.parents for dimension in space.values())
                values = [] if parent else extremes(space[key])
                cases[f"space.{key}"] = [training.choose({MODEL: model, key: v})[1] for v in values]
        for where, candidates in cases.items():
            for params in candidates:
                with _without_stderr():
                    problem = boosters.objective_problem(training, params)
                    rows = boosters.scaling_of(model, training, params).rows(sample)
                    problem = problem or boosters.module(model).refusal(training, params, rows)
                if problem:
                    raise InputError(
                        f"{where}: {model} refuses {quoted(params)}: {problem}. Change the value."
                    )


def extremes(dimension: Dimension) -> list[Any]:
    if dimension.values:
        return dimension.values[:50]
    return [dimension.nearest(dimension.low or 0), dimension.nearest(dimension.high or 0)]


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
