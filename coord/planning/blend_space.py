"""A blend's built-in space and portfolio: the boosters' dimensions, and generated features."""

from dataclasses import replace

import numpy as np

from coord import boosters
from coord.boosters import experience
from coord.boosters.common import RATE, Shape, choice
from coord.data.encoded_data import Dataset
from coord.planning import spaces
from coord.planning.constraints import INTERACTIONS
from coord.planning.spaces import Objectives
from coord.schema import BOOSTERS, MODEL, BoosterName, ByBooster, Config, Dimensions, Spec
from coord.schema.recipes import PREFIX

LINEAR, NETWORK, TIMELESS = (PREFIX + name for name in ("linear", "network", "timeless"))
NO_START = ["off", "components", "score"]
SKEWED = 1.5
PERIODS = 20


def space(
    spec: Spec, fixed: ByBooster, shape: Shape, data: Dataset, objectives: Objectives
) -> Dimensions:
    """With no linear leaves: their predictions can be neither explained nor exported."""
    features = _features(fixed, data)
    if spec.metric in (None, "rmse", "r2") and _is_skewed(data) and _is_free(fixed, data):
        objectives = {model: _for_skewed(model) for model in fixed}
    found = spaces.scaled(fixed, replace(shape, is_finite=False), objectives)
    logs = {name for model in fixed for name in boosters.info(model).ON_LOG_SCALE}
    for name, dimension in found.items():
        has_logs = name.endswith("objective") and logs.intersection(dimension.values or ())
        if has_logs and NETWORK in features:  # A start is on the default objective's scale.
            when = dimension.when | {LINEAR: NO_START, NETWORK: [False]}
            found[name] = dimension.model_copy(update={"when": when})
    return features | found


def _for_skewed(model: BoosterName) -> list[str]:
    info = boosters.info(model)
    tweedie = next(name for name, (stem, *_) in info.METRICS.items() if stem == "tweedie")
    return [info.OBJECTIVES["regression"][0], tweedie]


def _is_free(fixed: ByBooster, data: Dataset) -> bool:
    """Neither `params` nor a margin has a say in what the boosters' raw scores mean."""
    tunable = (set(fixed[model]) <= {RATE, *boosters.spaces(model).MIDDLE} for model in fixed)
    return all(tunable) and data.train.margin is None


def _is_skewed(data: Dataset) -> bool:
    """Then a model of the label's logarithm may fit better. Tweedie's still predicts the mean."""
    y = np.concatenate([data.train.y, data.validation.y])
    if data.task != "regression" or y.min() < 0 or y.std() <= y.mean() / 100:
        return False
    return bool(np.mean(((y - y.mean()) / y.std()) ** 3) > SKEWED)


def _has_a_new_level(data: Dataset) -> bool:
    """Whether the latest labels lie far beyond those of every earlier period.

    No fold can show that such a level lasts, and a timeless member would never learn it.
    """
    rows = data.train if data.train.fold is not None else data.train.joined(data.validation)
    if rows.cluster is None or data.task == "multiclass":
        return False
    periods = rows.units * PERIODS // (rows.units.max() + 1)
    levels = np.array([rows.y[periods == one].mean() for one in np.unique(periods)])
    earlier = levels[: max(1, len(levels) * 4 // 5)]
    allowed = np.ptp(earlier) / 2
    return not earlier.min() - allowed <= levels[-1] <= earlier.max() + allowed


def _features(fixed: ByBooster, data: Dataset) -> Dimensions:
    """None where `params` constrains the table's columns: a generated one would escape that."""
    for model, params in fixed.items():
        if params.keys() & {*boosters.info(model).PER_FEATURE, INTERACTIONS}:
            return {}
    found = {"arithmetic": choice(0, 12, 30)}
    if data.apart == "times" and not _has_a_new_level(data):
        found["timeless"] = choice(False, True)
    if data.task != "ranking":
        found |= {"means": choice(False, True), "crosses": choice(0, 6, 16)}
        found["linear"] = choice(*NO_START, *["start"] * _is_free(fixed, data))
        if _is_free(fixed, data):
            found["network"] = choice(False, True).model_copy(update={"when": {LINEAR: NO_START}})
    return {PREFIX + name: dimension for name, dimension in found.items()}


def portfolio(
    models: list[BoosterName], space: Dimensions, rows: int, objectives: Objectives
) -> list[Config]:
    """The boosters take turns. One that has no learned members gets the features of those."""
    learned, configs = experience.members(rows), list[Config]()
    for place, member in enumerate(learned):
        features = {name: value for name, value in member.items() if name.startswith(PREFIX)}
        if TIMELESS in space and place % 2 == 0:
            features[TIMELESS] = True
        for model in models:
            starts = boosters.spaces(model).portfolio(rows)
            values = member if model == BOOSTERS[0] else starts[place % len(starts)]
            values = {RATE: experience.RATE} | values | features
            values |= spaces.objective_at(place, model, objectives)
            config = spaces.placed(model, values, models, space)
            configs += [config] if config.keys() - {MODEL} and config not in configs else []
    return [{}, *configs]
