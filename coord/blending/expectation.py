"""From predictions that no choice has flattered, the metric to expect on new rows."""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from coord.blending import baseline
from coord.metrics.scoring import fold_slices, has_rule, pooled, threshold_for
from coord.portable import decision
from coord.schema import TrainingPlan
from coord.schema.results import Expected
from coord.storage import Matrix

Score = Callable[[Matrix, np.ndarray], float]

WIDTH = 1.7  # Standard errors to each end of a 90% interval, given that they are estimates too.
SURE = 2.5  # A gain over a constant is claimed only if it is this many standard errors.
FEWEST_BATCHES, MOST_BATCHES, BATCH_ROWS = 16, 40, 40
TEST_SHARE = 0.25  # Of the table: the rows that the interval is for, unless there is data.test.
PARTS = 5
BAGGING, MOST_BAGGING = 0.4, 0.05  # `benchmarks/portfolio.py` measures the first.


def constant(plan: TrainingPlan, rows: Matrix, score: Score) -> np.ndarray:
    """Return the best predictions that use no feature, but only any margin."""
    return baseline.fit(plan, rows, score).predict(rows)


def error(
    rows: Matrix, measure: Callable[[np.ndarray | slice], float], over_time: bool = False
) -> float:
    """Return the standard error of a measure of these rows, from its spread between batches.

    `over_time`, a whole fold may differ from the next by more than its batches do. The larger of
    the two errors then counts.
    """
    unit = rows.units
    units = unit.max() + 1
    batches = min(MOST_BATCHES, max(FEWEST_BATCHES, len(unit) // BATCH_ROWS), units)
    batch = np.random.default_rng(0).permutation(units)[unit] % batches
    by_batch = _error_of_mean(measure(batch == number) for number in range(batches))
    if not over_time:
        return by_batch
    return max(by_batch, _error_of_mean(measure(fold) for fold in fold_slices(rows)))


def _error_of_mean(values: Iterable[float]) -> float:
    finite = [value for value in values if math.isfinite(value)]
    if len(finite) < 2:
        return 0.0
    return float(np.std(finite, ddof=1) / len(finite) ** 0.5)


def threshold_gain(
    plan: TrainingPlan, rows: Matrix, predictions: np.ndarray, score: Score
) -> float:
    """Return what a metric of decisions owes to having its threshold tuned on these very rows."""
    if not has_rule(plan):
        return 0
    classes = plan.training.data.classes
    is_binary = plan.training.task == "binary"
    chances = np.column_stack([1 - predictions, predictions]) if is_binary else predictions
    # Each part of the rows is decided by the threshold that is best on the others.
    part = np.argsort(np.argsort(rows.y, kind="stable")) % PARTS
    chosen = np.empty(len(rows.y), dtype=np.intp)
    for number in range(min(PARTS, len(part))):
        is_own = part == number
        threshold = threshold_for(plan, rows.take(~is_own), predictions[~is_own])
        chosen[is_own] = decision.chosen(chances[is_own], threshold)
    if is_binary:
        fair = pooled(plan, (), 0.5)(rows, chosen.astype(float))
    else:
        fair = pooled(plan, (), [1.0] * classes)(rows, np.eye(classes)[chosen])
    return max(0, score(rows, predictions) - fair)


def bagging_gain(
    ambiguity: float, weights: Mapping[int, float], models: Mapping[int, int]
) -> float:
    """Return the share of a held-out row's loss that several folds' models spare a new row.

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
    test_rows: int = 0,
) -> Expected | None:
    """Return the score to expect, with an interval that also allows for a test set's own luck.

    `value` is the estimate before the gain from `bagging`, and `predictions` give its error.
    """
    if not math.isfinite(value):
        return None
    by_constant = constant(plan, rows, score)
    over_time = plan.training.data.apart == "times"

    def model_score(part: np.ndarray | slice) -> float:
        return score(rows.take(part), predictions[part])

    def beyond_constant(part: np.ndarray | slice) -> float:
        return model_score(part) - score(rows.take(part), by_constant[part])

    constant_score = score(rows, by_constant)
    gain = plan.loss(constant_score) - plan.loss(value)
    if 0 < gain < SURE * error(rows, beyond_constant, over_time):
        value = constant_score
    elif gain > 0:
        value *= 1 - bagging
    of_estimate = error(rows, model_score, over_time)
    new_rows = test_rows or max(1, round(TEST_SHARE * plan.training.data.rows))
    reach = WIDTH * of_estimate * math.sqrt(1 + len(rows.y) / new_rows)
    return Expected(
        value=value,
        low=value - reach,
        high=value + reach,
        rows=new_rows,
        error=of_estimate,
        constant=constant_score if math.isfinite(constant_score) else None,
    )
