"""Put the boosters' built-in spaces and starting configurations together."""

from collections.abc import Callable, Mapping
from itertools import zip_longest
from operator import itemgetter

from coord import boosters
from coord.boosters.common import RATE, Shape, choice
from coord.errors import InputError
from coord.schema import MODEL, Config, DataPlan, Dimensions, space_rules
from coord.schema.recipes import PREFIX
from coord.schema.spec import BoosterName, ByBooster

Models = list[BoosterName]
Objectives = Mapping[BoosterName, list[str]]  # For the search to choose from, the default first.


def built_in(fixed: ByBooster, data: DataPlan) -> Dimensions:
    """The plain space, without what the data cannot use.

    Its learning rates span a narrow range: early rungs would otherwise keep only the fastest.
    """

    def usable(model: BoosterName) -> Dimensions:
        idle = [] if data.categorical else boosters.info(model).FOR_CATEGORIES.split()
        plain = boosters.spaces(model).plain(fixed[model])
        return {name: one for name, one in plain.items() if name not in idle}

    return joined(fixed, usable)


def joined(fixed: ByBooster, each: Callable[[BoosterName], Dimensions]) -> Dimensions:
    """Each booster's dimensions in one space, less those that `params` fixes or makes idle."""
    models, found = list(fixed), {}
    for model, params in fixed.items():
        own = prefix(model, models)
        for name, dimension in each(model).items():
            conditions = dimension.when.items()
            if name in params or any(params.get(p, on[0]) not in on for p, on in conditions):
                continue
            when = {own + parent: on for parent, on in conditions if parent not in params}
            when |= {MODEL: [model]} if own else {}
            found[own + name] = dimension.model_copy(update={"when": when})
    return with_models(found, models)


def with_models(space: Dimensions, models: Models) -> Dimensions:
    among = choice(*models)
    if space.get(MODEL, among) != among:
        raise InputError('space.model: list the boosters under the top-level "model" key.')
    return {MODEL: among, **space} if len(models) > 1 else space


def portfolio(models: Models, space: Dimensions) -> list[Config]:
    """The first booster's defaults, then configurations that suit many tables."""
    configs: list[Config] = [{}]
    for starts in zip_longest(*(boosters.spaces(model).PLAIN_PORTFOLIO for model in models)):
        for model, start in filter(itemgetter(1), zip(models, starts, strict=True)):
            values = {MODEL: model} | {prefix(model, models) + k: v for k, v in start.items()}
            config = {name: value for name, value in values.items() if name in space}
            if config not in configs:
                configs.append(config)
    return configs


def prefix(model: BoosterName, models: Models) -> str:
    return f"{model}." if len(models) > 1 else ""


def scaled(fixed: ByBooster, shape: Shape, objectives: Objectives) -> Dimensions:
    """`auto`'s space, scaled to the table."""

    def own(model: BoosterName) -> Dimensions:
        found = boosters.spaces(model).scaled(shape, fixed[model])
        if objectives.get(model):
            found["objective"] = choice(*objectives[model])
        return found

    return joined(fixed, own)


def objective_at(place: int, model: BoosterName, objectives: Objectives) -> Config:
    """Return the objective of the start at that place in a portfolio. They take turns."""
    names = objectives.get(model)
    return {"objective": names[place % len(names)]} if names else {}


def scaled_portfolio(
    models: Models, space: Dimensions, rows: int, objectives: Objectives
) -> list[Config]:
    """Configurations that suit tables of this size, and the first booster's defaults.

    Those come last, unless `params` sets the learning rate: then it is likely a tuned set itself.
    """
    starts = {model: boosters.spaces(model).portfolio(rows) for model in models}
    configs: list[Config] = []
    for place in range(max(len(starts[model]) for model in models)):
        for model in models:
            for values in starts[model][place : place + 1]:
                objective = objective_at(place, model, objectives)
                config = placed(model, values | objective, models, space)
                configs += [config] if config and config not in configs else []
    is_rate_free = any(name.rpartition(".")[2] == RATE for name in space)
    return [*configs, {}] if is_rate_free else [{}, *configs]


def placed(model: BoosterName, values: Config, models: Models, space: Dimensions) -> Config:
    """The point of the space that is nearest to `values`. The search sets its learning rate."""
    values = boosters.spaces(model).MIDDLE | values
    wanted: Config = {prefix(model, models) + k: v for k, v in values.items()} | {MODEL: model}
    for name, dimension in space.items():
        if name.startswith(PREFIX) or name.endswith("objective"):
            wanted.setdefault(name, values.get(name, dimension.middle))
    config: Config = {}
    for name in space_rules.parents_first(space):
        dimension = space[name]
        if name in wanted and dimension.is_active(config):
            value = wanted[name]
            if not dimension.values:
                value = dimension.nearest(value)
            elif value not in dimension.values:
                value = dimension.values[0]
            config[name] = value
    return config
