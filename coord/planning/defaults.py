"""What the metric and the table choose for the boosters, where the study does not."""

from typing import Any

import numpy as np

from coord import boosters
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.metrics import aims
from coord.metrics.aims import Aim
from coord.schema import BoosterName, ByBooster, Config

# A leaf of one class steps by the learning rate over that class's share. Below this share, an
# unbounded step overshoots so far that the fit never recovers.
RARE = 0.02
HUBER_WIDTH = 0.25  # Of the labels' mean distance from their median.


def of(metric: str, fixed: ByBooster, data: Dataset) -> dict[str, Any]:
    """Return the fields of `Training` that follow from the metric and the table."""
    if data.task in ("binary", "multiclass"):
        return _without_empty({model: _for_classes(model, fixed[model], data) for model in fixed})
    aim = aims.of(metric)
    if aim is None or aim.kind == "mean":
        return {}
    if aim.kind in ("log", "relative") and any("objective" in one for one in fixed.values()):
        return {}  # These change the rows of every booster, and so of the one that was named.
    if aim.kind == "log":
        return {"log_labels": True}
    found = _without_empty({model: _for_aim(model, fixed[model], aim, data) for model in fixed})
    if aim.kind == "relative":
        mean_weight = aims.relative_weights(data.train.y, None).mean()
        found["relative_to"] = float(f"{1 / mean_weight:.9g}")
    return found


def class_weights(fixed: ByBooster, data: Dataset) -> list[float]:
    """Return what `params` makes a row of each class count for, or nothing if they are equal."""
    if data.task in ("binary", "multiclass"):
        for model, params in fixed.items():
            weights = boosters.class_weights(model, params, _sizes(data))
            if weights:
                return weights
    return []


def _without_empty(each: ByBooster) -> dict[str, Any]:
    return {"defaults": {model: chosen for model, chosen in each.items() if chosen}}


def _sizes(data: Dataset) -> np.ndarray:
    classes = len(data.encoding.label.categories or [])
    return np.bincount(data.train.y.astype(np.intp), data.train.weight, classes)


def _for_classes(model: BoosterName, params: Config, data: Dataset) -> Config:
    info, sizes = boosters.info(model), _sizes(data)
    found: Config = {}
    if sizes.min() < RARE * sizes.sum():
        found |= info.FOR_RARE_CLASSES
    if boosters.class_weights(model, params, sizes):
        found |= info.FOR_CLASS_WEIGHTS
    return found


def _for_aim(model: BoosterName, params: Config, aim: Aim, data: Dataset) -> Config:
    info = boosters.info(model)
    if "objective" in params:
        return _argument(info, params["objective"], aim)
    chosen = info.aimed(aim)
    if chosen["objective"] not in info.NOT_MONOTONE or not _is_monotone(params):
        return chosen
    if aim.level != 0.5:
        raise InputError(
            f"params.monotone_constraints: {model} cannot keep them while it learns a quantile. "
            'Remove them, or set metric to "mae" or "rmse".'
        )
    y, weight = data.train.y, data.train.weight
    if aim.kind == "relative":
        weight = aims.relative_weights(y, weight)
    distance = np.average(np.abs(y - aims.quantile(y, 0.5, weight)), weights=weight)
    return info.huber(float(f"{HUBER_WIDTH * distance:.3g}") or 1.0)


def _argument(info: boosters.Info, objective: object, aim: Aim) -> Config:
    """Return the metric's level or power, for an objective that was named without one."""
    stem, key, _ = info.METRICS.get(str(objective), ("", "", None))
    if stem == "quantile" and aim.kind == "quantile":
        return {key: aim.level}
    if stem == "tweedie" and 1 < aim.power < 2:
        return {key: aim.power}
    return {}


def _is_monotone(params: Config) -> bool:
    return any(params.get("monotone_constraints", ()))
