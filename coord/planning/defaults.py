"""What the metric and the table choose for each kind, where the study does not."""

from dataclasses import dataclass, field

import numpy as np

from coord import boosters
from coord.boosters.parameters import MONOTONE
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
MEDIAN = Aim("quantile", level=0.5)
POISSON = Aim("deviance", power=1)


@dataclass(frozen=True)
class Chosen:
    """The fields of `Training` that follow from the metric and the table."""

    defaults: ByBooster = field(default_factory=dict)
    log_labels: bool = False
    relative_to: float = 0


def of(metric: str, fixed: ByBooster, data: Dataset) -> Chosen:
    """Choose how each kind is to learn. Refuse one that has no objective for the metric."""
    if data.task in ("binary", "multiclass"):
        by_model = {model: _for_classes(model, params, data) for model, params in fixed.items()}
        return Chosen(defaults=_without_empty(by_model))
    aim = aims.of(metric)
    if aim is None or aim.kind == "mean":
        return Chosen()
    names_an_objective = any("objective" in params for params in fixed.values())
    if aim.kind in ("log", "relative") and names_an_objective:
        return Chosen()  # These change the rows of every kind, and so of the one that was named.
    if aim.kind == "log":
        for model in fixed:
            declared = boosters.kind(model).objectives
            if declared.for_numbers not in declared.on_any_scale:
                raise _no_objective(model, metric)
        return Chosen(log_labels=True)
    by_model = {model: _for_aim(model, fixed[model], metric, aim, data) for model in fixed}
    relative_to = 0.0
    if aim.kind == "relative":
        mean_weight = aims.relative_weights(data.train.y, None).mean()
        relative_to = float(f"{1 / mean_weight:.9g}")
    return Chosen(defaults=_without_empty(by_model), relative_to=relative_to)


def objectives(metric: str, model: BoosterName, chosen: Config, data: Dataset) -> list[str]:
    """Return the objectives for the search to choose from, if there is more than the default.

    A loss of absolute errors learns slowly, so a smooth one can beat it where noise is small.
    """
    aim = aims.of(metric)
    declared = boosters.kind(model).objectives
    if aim is None or "objective" not in chosen:
        return []
    if aim == MEDIAN:
        return [chosen["objective"], declared.by_task["regression"][0]]
    if aim.kind == "relative" and data.has_only_positive_labels() and data.train.margin is None:
        # With each row weighed by 1 / label, Poisson's loss is one of relative errors too.
        poisson = declared.for_aim(POISSON)
        if poisson:
            return [chosen["objective"], poisson["objective"]]
    return []


def with_label_size(metric: str, plan: DataPlan, data: Dataset) -> DataPlan:
    """Return the plan with the units in which a model on a log scale sees labels near 1.

    CatBoost starts from 1 whatever the labels are, and every booster's penalties suit that size.
    With a margin, no booster has an intercept, so it gets the rate that goes with the exposure.
    """
    aim = aims.of(metric)
    if aim is None or aim.kind not in ("deviance", "relative") or data.task != "regression":
        return plan
    train = data.train
    units = plan.units or Units()
    mean = np.average(np.abs(train.y), weights=train.weight)
    if mean >= 2:
        nearest_power_of_two = float(2 ** np.round(np.log2(mean)))
        units = units.model_copy(update={"size": nearest_power_of_two})
    if mean and train.margin is not None and aim.kind == "deviance":
        exposure = np.exp(np.clip(train.margin, -LARGEST_LOGARITHM, LARGEST_LOGARITHM))
        rate = mean / np.average(exposure, weights=train.weight)
        units = units.model_copy(update={"rate": float(f"{rate:.6g}")})
    return plan if units == Units() else plan.model_copy(update={"units": units})


def class_weights(fixed: ByBooster, data: Dataset) -> list[float]:
    """Return what `params` makes a row of each class count for, or nothing if they are equal."""
    if data.task not in ("binary", "multiclass"):
        return []
    for model, params in fixed.items():
        weights = boosters.class_weights(model, params, _class_sizes(data))
        if weights:
            return weights
    return []


def _without_empty(by_model: ByBooster) -> ByBooster:
    return {model: params for model, params in by_model.items() if params}


def _class_sizes(data: Dataset) -> np.ndarray:
    classes = len(data.encoding.label.categories or [])
    return np.bincount(data.train.y.astype(np.intp), data.train.weight, classes)


def _for_classes(model: BoosterName, params: Config, data: Dataset) -> Config:
    parameters = boosters.kind(model).parameters
    sizes = _class_sizes(data)
    chosen: Config = {}
    if sizes.min() < RARE * sizes.sum():
        chosen |= parameters.for_rare_classes
    if boosters.class_weights(model, params, sizes):
        chosen |= parameters.for_class_weights
    return chosen


def _for_aim(model: BoosterName, params: Config, metric: str, aim: Aim, data: Dataset) -> Config:
    declared = boosters.kind(model).objectives
    if "objective" in params:
        return _argument(model, params["objective"], aim)
    chosen = declared.for_aim(aim)
    if chosen is None:
        raise _no_objective(model, metric)
    if chosen["objective"] not in declared.not_monotone or not any(params.get(MONOTONE, ())):
        return chosen
    if aim.level != MEDIAN.level or declared.huber is None:
        raise InputError(
            f"params.monotone_constraints: {model} cannot keep them while it learns a quantile. "
            'Remove them, or set metric to "mae" or "rmse".'
        )
    y, weight = data.train.y, data.train.weight
    if aim.kind == "relative":
        weight = aims.relative_weights(y, weight)
    median = aims.quantile(y, MEDIAN.level, weight)
    distance = np.average(np.abs(y - median), weights=weight)
    width = float(f"{HUBER_WIDTH * distance:.3g}")
    return declared.huber(median, width or 1.0)


def _argument(model: BoosterName, objective: object, aim: Aim) -> Config:
    """Return the metric's level or power, for an objective that was named without one."""
    metric = boosters.kind(model).objectives.metrics.get(str(objective))
    if metric is None or metric.parameter is None:
        return {}
    if metric.stem == "quantile" and aim.kind == "quantile":
        return {metric.parameter: aim.level}
    if metric.stem == "tweedie" and 1 < aim.power < 2:
        return {metric.parameter: aim.power}
    return {}


def _no_objective(model: BoosterName, metric: str) -> InputError:
    return InputError(
        f"metric: {model} has no objective for {metric}. Choose another metric, or take {model} "
        "out of model."
    )
