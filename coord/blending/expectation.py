"""From predictions that no choice has flattered, the metric to expect on new rows."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from coord.metrics.scoring import fold_slices, guide, pooled, threshold_for
from coord.schema import Task, TrainingPlan
from coord.schema.events import Expected
from coord.storage import Matrix

Score = Callable[[Matrix, np.ndarray], float]

WIDTH = 1.7  # Standard errors to each end of a 90% interval, given that they are estimates too.
SURE = 2.5  # A gain over a constant is claimed only if it is this many standard errors.
FEWEST_BATCHES, MOST_BATCHES, BATCH_ROWS = 16, 40, 40
PARTS = 5
BAGGING, MOST_BAGGING = 0.4, 0.05  # `benchmarks/portfolio.py` measures the first.


def units(rows: Matrix) -> np.ndarray:
    """A number for each row, or for each query."""
    if rows.group is None:
        return np.arange(len(rows.y))
    return np.cumsum(np.diff(rows.group, prepend=rows.group[0]) != 0)


def centre(task: Task, rows: Matrix, classes: int) -> np.ndarray:
    """The mean label, or the share of each class, as one row's prediction."""
    truth = rows.y[:, None] == np.arange(classes) if task == "multiclass" else rows.y
    return np.asarray(np.average(truth, axis=0, weights=rows.weight))[None]


def constant(plan: TrainingPlan, rows: Matrix, score: Score) -> np.ndarray:
    """The best prediction that is the same for every row."""
    task, size = plan.training.task, len(rows.y)
    choices = [centre(task, rows, plan.training.data.classes)]
    if task == "binary" and guide(plan) is not plan:  # Calling every row positive may be best.
        choices += [np.ones(1), np.zeros(1)]
    if task == "regression" and plan.metric not in ("rmse", "r2"):
        choices += list(np.quantile(rows.y, np.linspace(0.05, 0.95, 19))[:, None])
    each = (np.repeat(one, size, axis=0) for one in choices)
    return min(each, key=lambda one: plan.loss(score(rows, one)))


def error(rows: Matrix, measure: Callable[[np.ndarray | slice], float]) -> float:
    """By batch means. Folds count too: rows of one group vary together, and share a fold."""
    unit = units(rows)
    count = int(min(MOST_BATCHES, max(FEWEST_BATCHES, len(unit) // BATCH_ROWS), unit[-1] + 1))
    batch = np.random.default_rng(0).permutation(unit[-1] + 1)[unit] % count
    errors = [0.0]
    for parts in [np.flatnonzero(batch == one) for one in range(count)], fold_slices(rows):
        values = [value for value in map(measure, parts) if math.isfinite(value)]
        errors += [np.std(values, ddof=1) / len(values) ** 0.5] if values[1:] else []
    return float(max(errors))


def threshold_gain(
    plan: TrainingPlan, rows: Matrix, predictions: np.ndarray, score: Score
) -> float:
    """What a metric of decisions owes to having its threshold tuned on these very rows."""
    if guide(plan) is plan or plan.training.task != "binary":
        return 0
    decided, part = np.empty(len(rows.y)), np.argsort(np.argsort(rows.y, kind="stable")) % PARTS
    for own in (part == one for one in range(min(PARTS, len(part)))):
        decided[own] = predictions[own] > threshold_for(plan, rows.take(~own), predictions[~own])
    return max(0, score(rows, predictions) - pooled(plan, (), 0.5)(rows, decided))


def bagging_gain(
    ambiguity: float, weights: Mapping[int, float], models: Mapping[int, int]
) -> float:
    """The share of a held-out row's loss that a new row is spared, by having several folds' models.

    No row is new to two folds, so it cannot be scored. It goes with how much members disagree.
    """
    variance = sum(weight**2 / models[trial] for trial, weight in weights.items())
    averaged = 1 - variance / sum(weight**2 for weight in weights.values())
    return min(MOST_BAGGING, BAGGING * ambiguity * averaged)


def expected(
    plan: TrainingPlan,
    rows: Matrix,
    predictions: np.ndarray,
    score: Score,
    value: float,
    bagging: float = 0,
) -> Expected | None:
    """`value` is the estimate, before the gain from `bagging`. `predictions` give its error."""
    if not math.isfinite(value):
        return None
    same = constant(plan, rows, score)

    def own(part: np.ndarray | slice) -> float:
        return score(rows.take(part), predictions[part])

    floor = score(rows, same)
    gain = plan.loss(floor) - plan.loss(value)
    if 0 < gain < SURE * error(rows, lambda part: own(part) - score(rows.take(part), same[part])):
        value = floor
    elif gain > 0:
        value *= 1 - bagging
    reach = WIDTH * error(rows, own)
    known = floor if math.isfinite(floor) else None
    return Expected(value=value, low=value - reach, high=value + reach, constant=known)
