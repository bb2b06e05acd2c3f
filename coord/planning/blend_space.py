"""A blend's built-in space and portfolio: its kinds' dimensions, and generated features."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from coord import boosters
from coord.boosters import experience
from coord.boosters.dimensions import RATE, choice
from coord.boosters.parameters import INTERACTIONS
from coord.boosters.shapes import Shape
from coord.data.encoded_data import Dataset
from coord.planning import spaces
from coord.planning.spaces import ObjectiveChoices
from coord.schema import DEFAULT_BOOSTER, MODEL, BoosterName, ByBooster, Config, Dimensions, Spec
from coord.schema.recipes import PREFIX

ARITHMETIC = PREFIX + "arithmetic"
CHAINS = PREFIX + "chains"
CROSSES = PREFIX + "crosses"
LINEAR = PREFIX + "linear"
MEANS = PREFIX + "means"
NETWORK = PREFIX + "network"
SUBSETS = PREFIX + "subsets"
TIMELESS = PREFIX + "timeless"
NO_START = ["off", "components", "score"]  # With these, boosting starts from no linear model.

SKEWED = 1.5  # The skewness of a label from which a log link is tried.
NEARLY_CONSTANT = 100  # A label whose mean is this many times its spread has no use for one.
PERIODS = 20  # Time is cut into so many, to see whether the last is unlike the first four fifths.


def space(
    spec: Spec, fixed: ByBooster, shape: Shape, data: Dataset, objectives: ObjectiveChoices
) -> Dimensions:
    """Return the space of a blend that has none of its own."""
    features = _features(fixed, data)
    if spec.metric in (None, "rmse", "r2") and _is_skewed(data) and _has_free_scale(fixed, data):
        objectives = {model: _for_skewed(model) for model in fixed}
    shape = replace(shape, allows_linear_leaves=False)  # ONNX could not hold the blend.
    dimensions = spaces.scaled(fixed, shape, objectives)
    if LINEAR in features and "start" in (features[LINEAR].values or ()):
        dimensions = _without_start_under_log_link(dimensions, list(fixed), features)
    return features | dimensions


def _without_start_under_log_link(
    dimensions: Dimensions, models: list[BoosterName], features: Dimensions
) -> Dimensions:
    """Let only a member with no start choose a log link. A start has the default's scale."""
    log_links = {name for model in models for name in boosters.kind(model).objectives.on_log_scale}
    no_start: Config = {LINEAR: [way for way in features[LINEAR].values or () if way in NO_START]}
    if NETWORK in features:
        no_start[NETWORK] = [False]
    changed = dict(dimensions)
    for name, dimension in dimensions.items():
        if name.endswith("objective") and log_links.intersection(dimension.values or ()):
            when = dimension.when | no_start
            changed[name] = dimension.model_copy(update={"when": when})
    return changed


def _for_skewed(model: BoosterName) -> list[str]:
    """Return a kind's default objective and Tweedie's, or nothing if it lacks that."""
    objectives = boosters.kind(model).objectives
    for name, metric in objectives.metrics.items():
        if metric.stem == "tweedie":
            return [objectives.by_task["regression"][0], name]
    return []


def _has_free_scale(fixed: ByBooster, data: Dataset) -> bool:
    """Return whether neither `params` nor a margin has a say in what raw scores mean."""
    for model, params in fixed.items():
        tunable = {RATE, *boosters.spaces(model).middle}
        if not params.keys() <= tunable:
            return False
    return data.train.margin is None


def _is_skewed(data: Dataset) -> bool:
    """Return whether a log link may fit the label better. Tweedie's still predicts the mean."""
    y = np.concatenate([data.train.y, data.validation.y])
    if data.task != "regression" or y.min() < 0 or y.std() <= y.mean() / NEARLY_CONSTANT:
        return False
    standardised = (y - y.mean()) / y.std()
    return bool(np.mean(standardised**3) > SKEWED)


def _has_a_new_level(data: Dataset) -> bool:
    """Return whether the latest labels lie far beyond those of every earlier period.

    No fold can show that such a level lasts, and a timeless member would never learn it.
    """
    rows = data.train if data.train.fold is not None else data.train.joined(data.validation)
    if rows.cluster is None or data.task == "multiclass":
        return False
    periods = rows.units * PERIODS // (rows.units.max() + 1)
    levels = np.array([rows.y[periods == period].mean() for period in np.unique(periods)])
    earlier = levels[: max(1, len(levels) * 4 // 5)]
    allowed = np.ptp(earlier) / 2
    return not earlier.min() - allowed <= levels[-1] <= earlier.max() + allowed


def _features(fixed: ByBooster, data: Dataset) -> Dimensions:
    """Return the dimensions that ask for generated features."""
    for model, params in fixed.items():
        by_column = {*boosters.kind(model).parameters.per_feature, INTERACTIONS}
        if params.keys() & by_column:
            return {}  # A generated column would escape those constraints.
    takers = [model for model in fixed if _takes_generated_features(model)]
    if not takers:
        return {}

    features = _for_sparse(fixed, data) if data.train.is_sparse else _for_dense(fixed, data)
    if len(takers) < len(fixed):
        for name, dimension in features.items():
            when = dimension.when | {MODEL: takers}
            features[name] = dimension.model_copy(update={"when": when})
    return features


def _for_sparse(fixed: ByBooster, data: Dataset) -> Dimensions:
    """Return a linear start, which draws on more rare columns than trees can split on."""
    if data.task == "ranking" or not _has_free_scale(fixed, data):
        return {}
    return {LINEAR: choice("off", "start")}


def _for_dense(fixed: ByBooster, data: Dataset) -> Dimensions:
    features = {ARITHMETIC: choice(0, 12, 30)}
    features[CHAINS] = choice(0, 12).model_copy(update={"when": {ARITHMETIC: [12, 30]}})
    if data.apart == "times" and not _has_a_new_level(data):
        features[TIMELESS] = choice(False, True)
    if data.task == "ranking":
        return features
    features[MEANS] = choice(False, True)
    features[CROSSES] = choice(0, 6, 16)
    if data.parts:  # The others would know only its sample, and take much memory.
        return features
    features[SUBSETS] = choice(0, 48, 120)
    features[LINEAR] = choice(*NO_START)
    if _has_free_scale(fixed, data):
        features[LINEAR] = choice(*NO_START, "start")
        features[NETWORK] = choice(False, True).model_copy(update={"when": {LINEAR: NO_START}})
    return features


def _takes_generated_features(model: BoosterName) -> bool:
    """Return whether a kind can have them. A ratio may be missing, and a start is a margin."""
    kind = boosters.kind(model)
    return kind.takes_missing and kind.takes_margins


def portfolio(
    models: list[BoosterName],
    optional: list[BoosterName],
    space: Dimensions,
    data: Dataset,
    objectives: ObjectiveChoices,
) -> list[Config]:
    """Return a blend's first trials: the defaults, and then the learned members."""
    configs: list[Config] = []
    place = 0  # Among the default kind's members.
    rows = len(data.train.y)
    for member in experience.members(data.rows, rows, data.train.is_sparse):
        if TIMELESS in space and place % 2 == 0:
            member = member | {TIMELESS: True}
        if member.get(MODEL) in optional:
            configs.append(spaces.placed(member[MODEL], member, [*models, *optional], space))
        elif MODEL not in member:
            configs += _for_each_kind(member, place, models, space, rows, objectives)
            place += 1
    distinct: list[Config] = [{}]
    for config in configs:
        if config.keys() - {MODEL} and config not in distinct:
            distinct.append(config)
    return distinct


def _for_each_kind(
    member: Config,
    place: int,
    models: list[BoosterName],
    space: Dimensions,
    rows: int,
    objectives: ObjectiveChoices,
) -> Iterator[Config]:
    """Yield a member of the default kind. Any other gets a start of its own, with its features."""
    features = {name: value for name, value in member.items() if name.startswith(PREFIX)}
    for model in models:
        starts = boosters.spaces(model).portfolio(rows)
        params = member if model == DEFAULT_BOOSTER else starts[place % len(starts)]
        objective = spaces.objective_at(place, model, objectives)
        values = {RATE: experience.RATE} | params | features | objective
        yield spaces.placed(model, values, models, space)
