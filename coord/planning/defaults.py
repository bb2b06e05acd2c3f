"""What the metric and the table choose for the boosters, where the study does not."""

from typing import Any

import numpy as np

from coord import boosters
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.metrics import aims
from coord.metrics.aims import Aim
from coord.planning.objectives import LARGEST_LOGARITHM
from coord.schema import BoosterName, ByBooster, Config, DataPlan
from coord.schema.plan import Units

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


def objectives(metric: str, model: BoosterName, chosen: Config, data: Dataset) -> list[str]:
    """Return the objectives for the search to choose from, if there is more than the default.

    A loss of absolute errors learns slowly, so a smooth one can beat it where noise is small.
    """
    aim, info = aims.of(metric), boosters.info(model)
    if aim is None or "objective" not in chosen:
        return []
    if aim == Aim("quantile", level=0.5):
        return [chosen["objective"], info.OBJECTIVES["regression"][0]]
    # A large table's sample cannot tell that every label is positive.
    is_positive = data.parts is None and min(data.train.y.min(), data.validation.y.min()) > 0
    if aim.kind == "relative" and is_positive and data.train.margin is None:
        # With each row weighed by 1 / label, Poisson's loss is one of relative errors too.
        return [chosen["objective"], info.aimed(Aim("deviance", power=1))["objective"]]
    return []


def with_label_size(metric: str, plan: DataPlan, data: Dataset) -> DataPlan:
    """Return the plan with the units in which a model on a log scale sees labels near 1.

    CatBoost starts from 1 whatever the labels are, and every booster's penalties suit that size.
    With a margin, no booster has an intercept, so it gets the rate that goes with the exposure.
    """
    aim = aims.of(metric)
    if aim is None or aim.kind not in ("deviance", "relative") or data.task != "regression":
        return plan
    train, units = data.train, plan.units or Units()
    mean = np.average(np.abs(train.y), weights=train.weight)
    if mean >= 2:
        units = units.model_copy(update={"size": float(2 ** np.round(np.log2(mean)))})
    if mean and train.margin is not None and aim.kind == "deviance":
        logs = np.clip(train.margin, -LARGEST_LOGARITHM, LARGEST_LOGARITHM)
        rate = mean / np.average(np.exp(logs), weights=train.weight)
        units = units.model_copy(update={"rate": float(f"{rate:.6g}")})
    return plan if units == Units() else plan.model_copy(update={"units": units})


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
    median = aims.quantile(y, 0.5, weight)
    distance = np.average(np.abs(y - median), weights=weight)
    return info.huber(median, float(f"{HUBER_WIDTH * distance:.3g}") or 1.0)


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
