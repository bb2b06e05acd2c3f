"""Score predictions for one set, with its weights, its queries and its folds."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from coord.base import usercode
from coord.errors import CoordError, InputError
from coord.metrics import builtin, decisions
from coord.schema import TrainingPlan
from coord.schema.events import Threshold
from coord.storage import Matrix

Score = Callable[[Matrix, np.ndarray], float]

# Log loss in which each row counts as the study's class weights make it count in training.
WEIGHTED = "weighted_logloss"
_HURT_BY_CLASS_WEIGHTS = "logloss", "brier", "accuracy"


def has_rule(plan: TrainingPlan) -> bool:
    """Whether the metric is one of decisions, for which a threshold is tuned."""
    return _gain(plan) is not None


def _gain(plan: TrainingPlan) -> decisions.Gain | None:
    metric = builtin.METRICS.get(plan.metric)
    return metric.gain if metric else None


def guide(plan: TrainingPlan) -> TrainingPlan:
    """Return the plan by whose metric fits stop and blends are weighed.

    A metric of decisions moves in steps, on a few rows, so log loss stands in for it there.
    Class weights move the probabilities away from the true ones on purpose, so that plain log
    loss would be best before anything is learnt.
    """
    if plan.class_weights and (has_rule(plan) or plan.metric in _HURT_BY_CLASS_WEIGHTS):
        return plan.model_copy(update={"metric": WEIGHTED, "direction": "min"})
    if has_rule(plan):
        return plan.model_copy(update={"metric": "logloss", "direction": "min"})
    return plan


def threshold_for(plan: TrainingPlan, rows: Matrix, predictions: np.ndarray) -> Threshold | None:
    """Return the best threshold for the study's costs, or else for its metric, if that has one."""
    gain = _gain(plan)
    if plan.costs:
        gain = decisions.saving(plan.costs.false_positive, plan.costs.false_negative)
    return decisions.tuned(gain, rows.y, predictions, rows.weight) if gain else None


def pooled(
    plan: TrainingPlan, code_folders: Sequence[str] = (), threshold: Threshold | None = None
) -> Score:
    """The study's metric on any rows, whatever their folds. NaN where it is not defined."""
    if not builtin.is_custom(plan.metric):
        return _built_in(plan, plan.metric, threshold)
    own = _custom(plan.metric, code_folders)

    def score(rows: Matrix, predictions: np.ndarray) -> float:
        try:
            return own(rows, predictions)
        except Exception:  # It has scored the whole set. It may need more rows or classes.
            return math.nan

    return score


class Scorer:
    """With no `threshold`, a metric of decisions tunes one on the rows that it scores."""

    def __init__(
        self,
        plan: TrainingPlan,
        rows: Matrix,
        code_folders: Sequence[str] = (),
        threshold: Threshold | None = None,
    ) -> None:
        self._metric, self._scores = plan.metric, dict[str, Score]()
        for name in *builtin.names_for(plan.training.task), plan.metric, guide(plan).metric:
            is_own = builtin.is_custom(name)
            self._scores[name] = (
                _custom(name, code_folders) if is_own else _built_in(plan, name, threshold)
            )
        if threshold is not None and not isinstance(threshold, list):
            self._scores |= _at_threshold(plan, threshold)
        self._parts = [(part, rows.take(part)) for part in fold_slices(rows)]

    def value(self, predictions: np.ndarray, name: str | None = None) -> float:
        """For folds, the mean of their scores."""
        score = self._scores[name or self._metric]
        return sum(score(rows, predictions[part]) for part, rows in self._parts) / len(self._parts)

    def all(self, predictions: np.ndarray) -> dict[str, float]:
        """Every metric that is defined on these labels."""
        scores = {name: self.value(predictions, name) for name in self._scores}
        return {name: value for name, value in scores.items() if np.isfinite(value)}


def fold_slices(rows: Matrix) -> list[slice]:
    """The validation set has each fold's rows together."""
    if rows.fold is None:
        return [slice(None)]
    edges = np.flatnonzero(np.diff(rows.fold, prepend=np.nan, append=np.nan))
    return list(map(slice, edges[:-1], edges[1:]))


def _at_threshold(plan: TrainingPlan, threshold: float) -> dict[str, Score]:
    """What users ask of a threshold."""

    def of(gain: decisions.Gain, sign: int = 1) -> Score:
        return lambda rows, p: sign * decisions.score(gain, rows.y, p, rows.weight, threshold)

    found = {"precision": of(decisions.precision_of), "recall": of(decisions.recall_of)}
    if costs := plan.costs:
        found["cost"] = of(decisions.saving(costs.false_positive, costs.false_negative), -1)
    return found


def _weighted_logloss(class_weights: Sequence[float]) -> Score:
    logloss, by_class = builtin.named("logloss").score, np.array(class_weights)

    def score(rows: Matrix, predictions: np.ndarray) -> float:
        weight = by_class[rows.y.astype(np.intp)]
        if rows.weight is not None:
            weight = weight * rows.weight
        return logloss(rows.y, predictions, weight)

    return score


def _built_in(plan: TrainingPlan, name: str, threshold: Threshold | None) -> Score:
    if name == WEIGHTED:
        return _weighted_logloss(plan.class_weights)
    metric = builtin.named(name)
    if metric.gain or name == "accuracy":
        return lambda rows, p: metric.score(rows.y, p, rows.weight, threshold)
    if metric.for_ranking:
        return lambda rows, p: metric.score(rows.y, p, rows.weight, rows.query_sizes)
    return lambda rows, p: metric.score(rows.y, p, rows.weight)


def _custom(reference: str, folders: Sequence[str]) -> Score:
    """`f(y_true, y_pred)`, as scikit-learn's metrics are called."""
    function = usercode.current(reference, folders)
    takes = inspect.signature(function).parameters
    weight = next((name for name in ("sample_weight", "weight", "weights") if name in takes), None)

    def score(rows: Matrix, predictions: np.ndarray) -> float:
        if rows.weight is not None and not weight:
            raise InputError("it would ignore data.weight. Give it a parameter `sample_weight`.")
        # Copies, since a slot keeps these arrays for its next job.
        extra: dict[str, Any] = {} if rows.weight is None else {str(weight): rows.weight.copy()}
        extra |= {"group": rows.query_sizes} if "group" in takes else {}
        value = function(rows.y.copy(), np.array(predictions, dtype=np.float64), **extra)
        try:
            return float(value)
        except (TypeError, ValueError):
            raise CoordError(
                f"{reference} gave a {type(value).__name__}. Return a number."
            ) from None

    return score
