"""Score predictions for one set, with its weights, its queries and its folds."""

import inspect
import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from coord.base import usercode
from coord.errors import CoordError, InputError
from coord.metrics import builtin, decisions, formulas
from coord.schema import TrainingPlan
from coord.schema.results import Threshold
from coord.storage import Matrix

Score = Callable[[Matrix, np.ndarray], float]

# Log loss in which each row counts as the study's class weights make it count in training.
WEIGHTED = "weighted_logloss"
_HURT_BY_CLASS_WEIGHTS = ("logloss", "brier", "accuracy")
_OF_ORDER = ("auc", "average_precision")
_WEIGHT_PARAMETERS = ("sample_weight", "weight", "weights")


def has_rule(plan: TrainingPlan) -> bool:
    """Tell whether the metric is one of decisions, for which a threshold is tuned."""
    return _gain_of_metric(plan) is not None


def _gain_of_metric(plan: TrainingPlan) -> decisions.Gain | None:
    metric = builtin.METRICS.get(plan.metric)
    return metric.gain if metric else None


def _gain_of_costs(plan: TrainingPlan) -> decisions.Gain | None:
    if not plan.costs:
        return None
    return decisions.saving(plan.costs.false_positive, plan.costs.false_negative)


def guide(plan: TrainingPlan) -> TrainingPlan:
    """Return the plan by whose metric fits stop and blends are weighed.

    A metric of decisions moves in steps, on a few rows, so log loss stands in for it there.
    Class weights move the probabilities away from the true ones on purpose, so that plain log
    loss would be best before anything is learnt.
    """
    if plan.class_weights and (has_rule(plan) or plan.metric in _HURT_BY_CLASS_WEIGHTS):
        return plan.model_copy(update={"metric": WEIGHTED, "direction": "min"})
    if has_rule(plan) or _is_ordered_best_by_logloss(plan):
        return plan.model_copy(update={"metric": "logloss", "direction": "min"})
    return plan


def _is_ordered_best_by_logloss(plan: TrainingPlan) -> bool:
    """Tell whether the metric is one of order, for a blend whose probabilities can be trusted.

    Log loss is the less noisy, so the members that it chooses order new rows better. That needs
    held-out rows that are like train's, and a default objective.
    """
    data = plan.training.data
    has_like_folds = data.folds > 0 and not data.ordered
    is_default_blend = plan.blend and plan.paced and not plan.params
    return plan.metric in _OF_ORDER and is_default_blend and has_like_folds


def threshold_for(plan: TrainingPlan, rows: Matrix, predictions: np.ndarray) -> Threshold | None:
    """Return the best threshold for the study's costs, or else for its metric, if that has one."""
    gain = _gain_of_costs(plan) or _gain_of_metric(plan)
    if gain is None:
        return None
    return decisions.tuned(gain, rows.y, predictions, rows.weight)


def pooled(
    plan: TrainingPlan, code_folders: Sequence[str] = (), threshold: Threshold | None = None
) -> Score:
    """Return the study's metric as a function of any rows, whatever their folds.

    It gives NaN where the metric is not defined.
    """
    if not builtin.is_custom(plan.metric):
        return _built_in(plan, plan.metric, threshold)
    custom = _custom(plan.metric, code_folders)

    def score(rows: Matrix, predictions: np.ndarray) -> float:
        try:
            return custom(rows, predictions)
        except Exception:  # It has scored the whole set. It may need more rows or classes.
            return math.nan

    return score


class Scorer:
    """Scores predictions for one set of rows, by the study's metric and by the reported ones.

    With no `threshold`, a metric of decisions tunes one on the rows that it scores.
    """

    def __init__(
        self,
        plan: TrainingPlan,
        rows: Matrix,
        code_folders: Sequence[str] = (),
        threshold: Threshold | None = None,
    ) -> None:
        self._metric = plan.metric
        self._folds = [(fold, rows.take(fold)) for fold in fold_slices(rows)]
        self._scores: dict[str, Score] = {}
        names = [*builtin.names_for(plan.training.task), plan.metric, guide(plan).metric]
        for name in dict.fromkeys(names):
            if builtin.is_custom(name):
                self._scores[name] = _custom(name, code_folders)
            else:
                self._scores[name] = _built_in(plan, name, threshold)
        if threshold is not None and not isinstance(threshold, list):
            self._scores.update(_scores_at_threshold(plan, threshold))

    def value(self, predictions: np.ndarray, name: str | None = None) -> float:
        """Return the study's metric, or the named one. For folds, it is the mean of theirs."""
        score = self._scores[name or self._metric]
        return sum(score(rows, predictions[fold]) for fold, rows in self._folds) / len(self._folds)

    def all(self, predictions: np.ndarray) -> dict[str, float]:
        """Return every metric that is defined on these labels."""
        scores = {name: self.value(predictions, name) for name in self._scores}
        return {name: value for name, value in scores.items() if np.isfinite(value)}


def fold_slices(rows: Matrix) -> list[slice]:
    """Return where each fold lies. The validation set has each fold's rows together."""
    if rows.fold is None:
        return [slice(None)]
    # NaN differs from every fold, so the two ends are edges too.
    edges = np.flatnonzero(np.diff(rows.fold, prepend=np.nan, append=np.nan))
    return [slice(start, end) for start, end in pairwise(edges)]


def _scores_at_threshold(plan: TrainingPlan, threshold: float) -> dict[str, Score]:
    """Return what users ask of a threshold: its precision, its recall and any cost."""

    def score_of(gain: decisions.Gain) -> Score:
        return lambda rows, p: decisions.score(gain, rows.y, p, rows.weight, threshold)

    scores = {"precision": score_of(decisions.precision), "recall": score_of(decisions.recall)}
    gain_of_costs = _gain_of_costs(plan)
    if gain_of_costs:
        saving = score_of(gain_of_costs)
        scores["cost"] = lambda rows, p: -saving(rows, p)
    return scores


def _built_in(plan: TrainingPlan, name: str, threshold: Threshold | None) -> Score:
    if name == WEIGHTED:
        return _weighted_logloss(np.array(plan.class_weights))
    metric = builtin.named(name)
    if metric.gain or name == "accuracy":
        return lambda rows, p: metric.score(rows.y, p, rows.weight, threshold)
    if metric.target == "ranking":
        return lambda rows, p: metric.score(rows.y, p, rows.weight, rows.query_sizes)
    return lambda rows, p: metric.score(rows.y, p, rows.weight)


def _weighted_logloss(class_weights: np.ndarray) -> Score:
    def score(rows: Matrix, predictions: np.ndarray) -> float:
        weight = class_weights[rows.y.astype(np.intp)]
        if rows.weight is not None:
            weight = weight * rows.weight
        return formulas.logloss(rows.y, predictions, weight)

    return score


def _custom(reference: str, folders: Sequence[str]) -> Score:
    """Return the user's `module:function`. It is called as scikit-learn's metrics are."""
    function = usercode.current(reference, folders)
    parameters = inspect.signature(function).parameters
    weight_parameter = next((name for name in _WEIGHT_PARAMETERS if name in parameters), None)

    def score(rows: Matrix, predictions: np.ndarray) -> float:
        # It gets copies, since a slot keeps these arrays for its next job.
        keywords: dict[str, Any] = {}
        if rows.weight is not None:
            if weight_parameter is None:
                raise InputError(
                    "it would ignore data.weight. Give it a parameter `sample_weight`."
                )
            keywords[weight_parameter] = rows.weight.copy()
        if "group" in parameters:
            keywords["group"] = rows.query_sizes
        value = function(rows.y.copy(), np.array(predictions, dtype=np.float64), **keywords)
        try:
            return float(value)
        except (TypeError, ValueError):
            raise CoordError(
                f"{reference} gave a {type(value).__name__}. Return a number."
            ) from None

    return score
