"""Check a study's parameters, and give each the main name that its kind has for it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from coord import boosters
from coord.errors import InputError, listed, located, meant, quoted
from coord.schema import BoosterName, ByBooster, Config, Dimension, Dimensions, clauses
from coord.schema.plan import ACTORS, MODEL, BoosterPlan, Training
from coord.storage import Matrix

PROBE_ROWS = 200
MOST_NAMES_SHOWN = 30
STDERR = 2


def fixed(params: Config, models: list[BoosterName]) -> ByBooster:
    """Return the values in `params` that each kind takes, under its main names."""
    with located("model"):
        for model in models:
            boosters.require(model)
    by_model: ByBooster = {model: {} for model in models}
    for key, value in params.items():
        with located(f"params.{key}"):
            for model, name in _main_names(key, models).items():
                if name in by_model[model]:
                    raise _set_twice(model, name)
                by_model[model][name] = value
    return by_model


def plans(params: ByBooster, space: Dimensions, is_own: bool) -> dict[BoosterName, BoosterPlan]:
    """Return each kind's fixed parameters, with its main names for the space's dimensions.

    `is_own` is false for a built-in space. That has the main names, so no library is imported.
    """
    if is_own:
        _check_all_are_parameters(space, list(params))
    booster_plans = {
        model: BoosterPlan(params=params[model], names={}, sets={}) for model in params
    }
    # The key of the study that sets each parameter, by its kind and its main name.
    setters = {(model, name): "params" for model in params for name in params[model]}
    for key, dimension in space.items():
        if key == ACTORS:
            _check_actors(dimension)
        if key in (MODEL, ACTORS):
            continue
        models = [model for model in params if _is_for(model, dimension)]
        where = f"space.{key}"
        with located(where):
            for alias in _parameters_set_by(key, dimension):
                if is_own:
                    main_names = _main_names(alias, models)
                else:
                    main_names = {models[0]: key.rpartition(".")[2]}
                for model, name in main_names.items():
                    if setters.setdefault((model, name), where) != where:
                        raise _set_twice(model, name)
                    if dimension.is_sets:
                        booster_plans[model].sets.setdefault(key, {})[alias] = name
                    else:
                        booster_plans[model].names[key] = name
    return booster_plans


def _set_twice(model: BoosterName, name: str) -> InputError:
    return InputError(f"another key also sets {model}'s {name}. Remove one.")


def _is_for(model: BoosterName, dimension: Dimension) -> bool:
    """Return whether the dimension's condition on the kind, if it has one, lets this kind in."""
    on_model = {name: test for name, test in dimension.when.items() if name == MODEL}
    return clauses.holds(on_model, {MODEL: model})


def _parameters_set_by(key: str, dimension: Dimension) -> list[str]:
    if not dimension.is_sets:
        return [key]
    aliases = (alias for params in dimension.values or () for alias in params)
    return list(dict.fromkeys(aliases))


def _check_all_are_parameters(space: Dimensions, models: list[BoosterName]) -> None:
    """Refuse all unknown dimensions at once, since a space from another tool often has several."""
    aliases = _aliases(models)
    prefixed = {f"{model}.{alias}" for model in models for alias in aliases}
    known = {MODEL, ACTORS, *aliases, *prefixed}
    unknown = [key for key in space if key not in known and not space[key].is_sets]
    if not unknown:
        return
    close = _meant(unknown[0], models)
    hint = f"Did you mean {quoted(close)}? If not, leave" if close else "Leave"
    names = listed(unknown, MOST_NAMES_SHOWN)
    raise InputError(
        f"space.{unknown[0]}: {' or '.join(models)} has no parameter {names}. "
        f'{hint} out what is no parameter: "search": {{"ignore": {json.dumps(unknown)}}}.'
    )


def _aliases(models: list[BoosterName]) -> dict[str, str]:
    """Return a main name for every name that any of those kinds accepts."""
    aliases: dict[str, str] = {}
    for model in models:
        aliases |= boosters.module(model).aliases()
    return aliases


def _meant(key: str, models: list[BoosterName]) -> str | None:
    """Return the name that `key` is a slip for, if only one parameter has a name that is near."""
    aliases = _aliases(models)
    near_by_parameter = {aliases[alias]: alias for alias in sorted(aliases) if meant(key, [alias])}
    near = list(near_by_parameter.values())
    return near[0] if len(near) == 1 else None


def _check_actors(dimension: Dimension) -> None:
    counts = dimension.values or [int(dimension.low or 0)]
    if dimension.type == "float" or any(type(count) is not int or count < 1 for count in counts):
        raise InputError("space.actors: actors are counted. Use whole numbers of 1 or more.")


def _main_names(key: str, models: list[BoosterName]) -> dict[BoosterName, str]:
    """Return what each kind that takes `key` calls it. `lightgbm.NAME` is for that kind alone."""
    prefix, _, rest = key.partition(".")
    if prefix in models:
        key = rest
        models = [model for model in models if model == prefix]
    main_names = {}
    for model in models:
        aliases = boosters.module(model).aliases()
        if key in aliases:
            main_names[model] = aliases[key]
    if not main_names:
        close = _meant(key, models)
        hint = f"Did you mean {quoted(close)}?" if close else "Remove it, or see its manual."
        raise InputError(f"{' or '.join(models)} has no parameter {quoted(key)}. {hint}")
    for model, name in main_names.items():
        reason = boosters.kind(model).parameters.reserved.get(name)
        if reason:
            raise InputError(f"coord sets this parameter. Remove it: {reason}.")
    return main_names


def probe(training: Training, space: Dimensions, train: Matrix) -> None:
    """Let each kind judge the values, in a fit of one round, before any job would fail."""
    sample = _probe_rows(train)
    for model in training.boosters:
        for where, config in _probed_configs(training, model, space):
            _, params = training.choose({MODEL: model} | config)
            with _without_stderr():
                problem = _problem(training, model, params, sample)
            if problem:
                raise InputError(
                    f"{where}: {model} refuses {quoted(params)}: {problem}. Change the value."
                )


def _probe_rows(train: Matrix) -> Matrix:
    # A query's rows must stay together.
    step = 1 if train.group is not None else max(1, len(train.y) // PROBE_ROWS)
    spread = np.arange(0, min(len(train.y), 2 * PROBE_ROWS * step), step)
    # Poisson's objective refuses a sample whose labels are all 0.
    places = np.union1d(spread, [train.y.argmax()])
    return replace(train.take(places), weight=None)


def _probed_configs(
    training: Training, model: BoosterName, space: Dimensions
) -> Iterator[tuple[str, Config]]:
    """Yield the fixed parameters alone, then each dimension's extremes, with the study's key."""
    yield "params", {}
    booster = training.boosters[model]
    parents = {parent for dimension in space.values() for parent in dimension.parents}
    for key in *booster.names, *booster.sets:
        if key not in space:
            continue
        # A dimension with a condition may be wrong alone and right beside its parent.
        has_condition = bool(set(space[key].parents) - {MODEL})
        if not has_condition and key not in parents:
            for value in space[key].extremes:
                yield f"space.{key}", {key: value}


def _problem(training: Training, model: BoosterName, params: Config, sample: Matrix) -> str | None:
    rows = boosters.scaling_of(model, training, params).rows(sample)
    wrong_task = boosters.objective_problem(training, params)
    return wrong_task or boosters.module(model).refusal(training, params, rows)


@contextmanager
def _without_stderr() -> Iterator[None]:
    """Silence the process's stderr, since LightGBM prints an error from C++ before it raises it."""
    saved = os.dup(STDERR)
    try:
        with open(os.devnull, "w") as null:
            os.dup2(null.fileno(), STDERR)
        yield
    finally:
        os.dup2(saved, STDERR)
        os.close(saved)
