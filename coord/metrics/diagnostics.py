"""How a model errs on rows that it has not seen, in a few points for a report."""

import numpy as np

from coord.metrics import decisions
from coord.schema import Task
from coord.schema.events import Diagnostics, Threshold
from coord.storage import Matrix

BINS, FEWEST_ROWS, CURVE_POINTS = 12, 20, 60


def of(
    task: Task, rows: Matrix, predictions: np.ndarray, threshold: Threshold | None
) -> Diagnostics:
    if task == "regression":
        errors = rows.y - predictions
        each = (
            (predictions[part].mean(), *np.quantile(errors[part], [0.1, 0.5, 0.9]))
            for part in _bins(predictions)
        )
        return Diagnostics(residuals=[tuple(map(float, one)) for one in each])
    if task == "ranking":
        return Diagnostics()
    sure, is_so = predictions, rows.y
    if task == "multiclass":
        sure, is_so = predictions.max(axis=1), predictions.argmax(axis=1) == rows.y
    weight = np.ones(len(sure)) if rows.weight is None else rows.weight
    # Bins of equal width, since a rare class has few rows with a high probability.
    places = np.minimum(sure * 10, 9).astype(np.intp)
    mass, said, seen = (np.bincount(places, weight * one) for one in (1, sure, is_so))
    sizes = np.bincount(places)
    calibration = [(said[i] / mass[i], seen[i] / mass[i], sizes[i]) for i in np.flatnonzero(mass)]
    curve = _precision_recall(rows, predictions, threshold) if task == "binary" else []
    return Diagnostics(calibration=np.array(calibration).tolist(), precision_recall=curve)


def _bins(predictions: np.ndarray) -> list[np.ndarray]:
    count = int(np.clip(len(predictions) // FEWEST_ROWS, 1, BINS))
    return np.array_split(np.argsort(predictions, kind="stable"), count)


def _precision_recall(
    rows: Matrix, predictions: np.ndarray, threshold: Threshold | None
) -> list[tuple[float, float, float]]:
    if not len(positive := predictions[rows.y == 1]):
        return []
    below = np.nextafter(np.quantile(positive, np.linspace(0, 1, CURVE_POINTS), method="lower"), 0)
    thresholds = np.union1d(below, [0.5 if threshold is None else threshold])
    tp, fp, fn, _ = decisions.counts(rows.y, predictions, rows.weight, thresholds)
    known = np.flatnonzero((tp + fp > 0) & (tp + fn > 0))
    points = thresholds[known], tp[known] / (tp + fp)[known], tp[known] / (tp + fn)[known]
    return [(at, precision, recall) for at, precision, recall in np.transpose(points).tolist()]
