"""Put the built-in spaces and starting configurations of a study's kinds together."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from coord import boosters
from coord.boosters.dimensions import RATE, choice
from coord.boosters.shapes import Shape
from coord.errors import InputError
from coord.schema import (
    MODEL,
    BoosterName,
    ByBooster,
    Config,
    DataPlan,
    Dimension,
    Dimensions,
    space_rules,
)
from coord.schema.recipes import PREFIX

Models = list[BoosterName]
ObjectiveChoices = Mapping[BoosterName, list[str]]  # For the search, with the default first.


def built_in(fixed: ByBooster, data: DataPlan) -> Dimensions:
    """Return the plain space, without what the table cannot use.

    Its learning rates span a narrow range: early rungs would otherwise keep only the fastest.
    """
    by_model = {}
    for model, params in fixed.items():
        idle = () if data.categorical else boosters.kind(model).parameters.for_categories
        plain = boosters.spaces(model).plain(params)
        by_model[model] = {name: dimension for name, dimension in plain.items() if name not in idle}
    return _joined(fixed, by_model)


def scaled(fixed: ByBooster, shape: Shape, objectives: ObjectiveChoices) -> Dimensions:
    """Return `auto`'s space, which is scaled to the table."""
    by_model = {}
    for model, params in fixed.items():
        by_model[model] = boosters.spaces(model).for_table(shape, params)
        if objectives.get(model):
            by_model[model]["objective"] = choice(*objectives[model])
    return _joined(fixed, by_model)


def _joined(fixed: ByBooster, by_model: Mapping[BoosterName, Dimensions]) -> Dimensions:
    """Return the kinds' dimensions in one space, less those that `params` fixes or makes idle."""
    models = list(fixed)
    space = {}
    for model, params in fixed.items():
        prefix = _prefix(model, models)
        for name, dimension in by_model[model].items():
            if name in params or _is_switched_off(dimension, params):
                continue
            when = {
                prefix + parent: values
                for parent, values in dimension.when.items()
                if parent not in params
            }
            if prefix:
                when[MODEL] = [model]
            space[prefix + name] = dimension.model_copy(update={"when": when})
    return with_models(space, models)


def _is_switched_off(dimension: Dimension, params: Config) -> bool:
    """Return whether `params` fixes a parent at a value for which the dimension is not active."""
    conditions = dimension.when.items()
    return any(parent in params and params[parent] not in values for parent, values in conditions)


def _prefix(model: BoosterName, models: Models) -> str:
    """Return what the names of a kind's dimensions start with, in a space of those kinds."""
    return f"{model}." if len(models) > 1 else ""


def _prefixed(model: BoosterName, values: Config, models: Models) -> Config:
    return {_prefix(model, models) + name: value for name, value in values.items()}


def with_models(space: Dimensions, models: Models) -> Dimensions:
    """Return the space with a dimension that chooses the kind, if there are several."""
    among_models = choice(*models)
    if space.get(MODEL, among_models) != among_models:
        raise InputError('space.model: list the boosters under the top-level "model" key.')
    return {MODEL: among_models, **space} if len(models) > 1 else space


def portfolio(models: Models, space: Dimensions) -> list[Config]:
    """Return the first kind's defaults, then points of the plain space that suit many tables."""
    configs: list[Config] = [{}]
    portfolios = [boosters.spaces(model).plain_portfolio for model in models]
    for starts in zip_longest(*portfolios):
        for model, start in zip(models, starts, strict=True):
            if not start:
                continue
            values = {MODEL: model} | _prefixed(model, start, models)
            config = {name: value for name, value in values.items() if name in space}
            if config not in configs:
                configs.append(config)
    return configs


def objective_at(place: int, model: BoosterName, objectives: ObjectiveChoices) -> Config:
    """Return the objective of the start at that place in a portfolio. They take turns."""
    names = objectives.get(model)
    return {"objective": names[place % len(names)]} if names else {}


def scaled_portfolio(
    models: Models, space: Dimensions, rows: int, objectives: ObjectiveChoices
) -> list[Config]:
    """Return configurations that suit tables of this size, and the first kind's defaults.

    Those come last, unless `params` sets the learning rate: then it is likely a tuned set itself.
    """
    configs: list[Config] = []
    portfolios = [boosters.spaces(model).portfolio(rows) for model in models]
    for place, starts in enumerate(zip_longest(*portfolios)):
        for model, start in zip(models, starts, strict=True):
            if start is None:
                continue
            values = start | objective_at(place, model, objectives)
            config = placed(model, values, models, space)
            if config and config not in configs:
                configs.append(config)
    is_rate_free = any(name.rpartition(".")[2] == RATE for name in space)
    return [*configs, {}] if is_rate_free else [{}, *configs]


def placed(model: BoosterName, values: Config, models: Models, space: Dimensions) -> Config:
    """Return the point of the space that is nearest to a kind's `values`.

    It has a learning rate only if `values` has. Otherwise the search sets one.
    """
    values = boosters.spaces(model).middle | values
    wanted = _prefixed(model, values, models) | {MODEL: model}
    for name, dimension in space.items():
        if name.startswith(PREFIX) or name.endswith("objective"):
            wanted.setdefault(name, values.get(name, dimension.middle))
    config: Config = {}
    for name in space_rules.parents_first(space):
        if name in wanted and space[name].is_active(config):
            config[name] = _nearest(space[name], wanted[name])
    return config


def _nearest(dimension: Dimension, value: Any) -> Any:
    if not dimension.values:
        return dimension.nearest(value)
    return value if value in dimension.values else dimension.values[0]
