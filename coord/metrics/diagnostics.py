"""How a model errs on rows that it has not seen, in a few points for a report."""

import numpy as np

from coord.metrics import decisions
from coord.metrics.formulas import Weights
from coord.schema import Task
from coord.schema.results import Diagnostics, Threshold
from coord.storage import Matrix

RESIDUAL_BINS = 12
FEWEST_ROWS_IN_A_BIN = 20
RESIDUAL_QUANTILES = (0.1, 0.5, 0.9)
CALIBRATION_BINS = 10
CURVE_POINTS = 60


def of(
    task: Task, rows: Matrix, predictions: np.ndarray, threshold: Threshold | None
) -> Diagnostics:
    """Return the curves that suit the task."""
    if task == "regression":
        return Diagnostics(residuals=_residuals(rows.y, predictions))
    if task == "binary":
        return Diagnostics(
            calibration=_calibration(predictions, rows.y, rows.weight),
            precision_recall=_precision_recall(rows, predictions, threshold),
        )
    if task == "multiclass":
        is_correct = predictions.argmax(axis=1) == rows.y
        calibration = _calibration(predictions.max(axis=1), is_correct, rows.weight)
        return Diagnostics(calibration=calibration, precision_recall=[])
    return Diagnostics()


def _residuals(y: np.ndarray, predictions: np.ndarray) -> list[tuple[float, ...]]:
    """Return, for bins of like predictions, their mean and three quantiles of their errors."""
    errors = y - predictions
    bin_count = int(np.clip(len(predictions) // FEWEST_ROWS_IN_A_BIN, 1, RESIDUAL_BINS))
    points: list[tuple[float, ...]] = []
    for rows in np.array_split(np.argsort(predictions, kind="stable"), bin_count):
        low, median, high = np.quantile(errors[rows], RESIDUAL_QUANTILES).tolist()
        points.append((float(predictions[rows].mean()), low, median, high))
    return points


def _calibration(
    probabilities: np.ndarray, outcomes: np.ndarray, weight: Weights
) -> list[tuple[float, float, float]]:
    """Return each bin's mean probability, how often that came true, and its rows."""
    if weight is None:
        weight = np.ones(len(probabilities))
    # Bins of equal width, since a rare class has few rows with a high probability.
    bins = np.minimum(probabilities * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)
    sizes = np.bincount(bins)
    mass = np.bincount(bins, weight)
    expected = np.bincount(bins, weight * probabilities)
    observed = np.bincount(bins, weight * outcomes)
    return [
        (float(expected[i] / mass[i]), float(observed[i] / mass[i]), float(sizes[i]))
        for i in np.flatnonzero(mass)
    ]


def _precision_recall(
    rows: Matrix, predictions: np.ndarray, threshold: Threshold | None
) -> list[tuple[float, float, float]]:
    """Return thresholds at even steps of recall, and the model's own, each with both scores."""
    positives = predictions[rows.y == 1]
    if not len(positives):
        return []
    steps = np.quantile(positives, np.linspace(0, 1, CURVE_POINTS), method="lower")
    just_below = np.nextafter(steps, 0)  # A row is positive only if it is above the threshold.
    thresholds = np.union1d(just_below, [0.5 if threshold is None else threshold])
    counts = decisions.confusion(rows.y, predictions, rows.weight, thresholds)
    precision = decisions.precision(counts)
    recall = decisions.recall(counts)
    is_defined = (counts.tp + counts.fp > 0) & (counts.tp + counts.fn > 0)
    return [
        (float(thresholds[i]), float(precision[i]), float(recall[i]))
        for i in np.flatnonzero(is_defined)
    ]
