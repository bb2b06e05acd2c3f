"""Metrics of the classes that a model decides on, and the threshold that is best for one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coord.metrics.formulas import Weights
from coord.portable import decision
from coord.schema.results import Threshold

# For two classes, thresholds are tried at even steps in log-odds, a little beyond the predictions.
THRESHOLDS_TRIED = 200
SUREST = 1e-9  # How close to 0 or 1 a probability counts.
WIDEST_SMOOTHING = 0.3  # In log-odds.
# For several, each class's threshold is one of these powers of its share.
POWERS = np.linspace(-0.5, 1.5, 21)
POWER_SMOOTHING = 0.12


class Confusion(NamedTuple):
    """The weight of the true and false positives and negatives, at each of some thresholds."""

    tp: np.ndarray
    fp: np.ndarray
    fn: np.ndarray
    tn: np.ndarray

    @property
    def total(self) -> np.ndarray:
        return np.asarray(self.tp + self.fp + self.fn + self.tn)

    def flipped(self) -> "Confusion":
        """Return the same decisions, with the other class as the positive one."""
        return Confusion(tp=self.tn, fp=self.fn, fn=self.fp, tn=self.tp)


Gain = Callable[[Confusion], np.ndarray]  # Higher is better.


def confusion(y: np.ndarray, p: np.ndarray, w: Weights, thresholds: np.ndarray) -> Confusion:
    """Count the decisions at each rising threshold. A row is positive if it is above that."""
    thresholds_passed = np.searchsorted(thresholds, p, "left")
    # A table of weights, with a row for each number of thresholds passed and a column per class.
    cells = 2 * thresholds_passed + y.astype(np.intp)
    weights = np.bincount(cells, w, minlength=2 * (len(thresholds) + 1)).reshape(-1, 2)
    tn, fn = weights[:-1].cumsum(axis=0, dtype=np.float64).T
    negatives = tn[-1] + weights[-1, 0]
    positives = fn[-1] + weights[-1, 1]
    return Confusion(tp=positives - fn, fp=negatives - tn, fn=fn, tn=tn)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return the quotient, or 0 where the denominator is 0."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.inf))


def precision(counts: Confusion) -> np.ndarray:
    return _ratio(counts.tp, counts.tp + counts.fp)


def recall(counts: Confusion) -> np.ndarray:
    return _ratio(counts.tp, counts.tp + counts.fn)


def f1(counts: Confusion) -> np.ndarray:
    return _ratio(2 * counts.tp, 2 * counts.tp + counts.fp + counts.fn)


def macro_f1(counts: Confusion) -> np.ndarray:
    return np.asarray((f1(counts) + f1(counts.flipped())) / 2)


def weighted_f1(counts: Confusion) -> np.ndarray:
    positives = counts.tp + counts.fn
    negatives = counts.tn + counts.fp
    return _ratio(positives * f1(counts) + negatives * f1(counts.flipped()), counts.total)


def balanced_accuracy(counts: Confusion) -> np.ndarray:
    return np.asarray((recall(counts) + recall(counts.flipped())) / 2)


def mcc(counts: Confusion) -> np.ndarray:
    tp, fp, fn, tn = counts
    margins = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
    return _ratio(tp * tn - fp * fn, np.sqrt(np.maximum(margins, 0)))


def saving(false_positive: float, false_negative: float) -> Gain:
    """Return the gain that is the mean cost of a row, negated."""

    def gain(counts: Confusion) -> np.ndarray:
        cost = false_positive * counts.fp + false_negative * counts.fn
        return np.asarray(-cost / counts.total)

    return gain


def score(
    gain: Gain, y: np.ndarray, p: np.ndarray, w: Weights = None, threshold: Threshold | None = None
) -> float:
    """Return the gain at the threshold. With none, one is tuned on these rows."""
    if threshold is None:
        threshold = tuned(gain, y, p, w)
    if p.ndim == 2:
        return _score_several(gain, y.astype(np.intp), p, w, threshold)
    return float(gain(confusion(y, p, w, np.array([threshold])))[0])


def _score_several(
    gain: Gain, labels: np.ndarray, p: np.ndarray, w: Weights, thresholds: Threshold
) -> float:
    """Return the gain for several classes. F1 is their mean, and MCC is Gorodkin's."""
    classes = p.shape[1]
    chosen = decision.chosen(p, thresholds)
    actual = np.bincount(labels, w, classes).astype(np.float64)
    predicted = np.bincount(chosen, w, classes).astype(np.float64)
    correct = np.bincount(labels, np.where(labels == chosen, 1 if w is None else w, 0), classes)
    total = actual.sum()

    f1_of_class = _ratio(2 * correct, actual + predicted)
    if gain is weighted_f1:
        return float(f1_of_class @ actual / total)
    if gain in (f1, macro_f1):
        return float(f1_of_class[actual + predicted > 0].mean())
    if gain is balanced_accuracy:
        return float(_ratio(correct, actual)[actual > 0].mean())
    covariance = correct.sum() * total - predicted @ actual
    variances = (total**2 - predicted @ predicted) * (total**2 - actual @ actual)
    return float(_ratio(covariance, np.sqrt(max(variances, 0))))


def tuned(gain: Gain, y: np.ndarray, p: np.ndarray, w: Weights = None) -> Threshold:
    """Return the threshold that is best on these rows: for several classes, one for each."""
    if p.ndim == 2:
        return _tuned_for_several(gain, y.astype(np.intp), p, w)
    return _tuned_for_two(gain, y, p, w)


def _tuned_for_two(gain: Gain, y: np.ndarray, p: np.ndarray, w: Weights) -> float:
    extremes = np.clip([p.min(), p.max()], SUREST, 1 - SUREST, dtype=np.float64)
    low, high = np.log(extremes / (1 - extremes))
    span = max(high - low, 1e-6)
    overhang = span / 20
    log_odds = np.linspace(low - overhang, high + overhang, THRESHOLDS_TRIED)
    thresholds = 1 / (1 + np.exp(-log_odds))
    gains = gain(confusion(y, p, w, thresholds))
    smoothing = min(WIDEST_SMOOTHING, span / 30)
    return float(thresholds[_smoothed_peak(log_odds, gains, smoothing)])


def _tuned_for_several(gain: Gain, labels: np.ndarray, p: np.ndarray, w: Weights) -> list[float]:
    """Return each class's threshold. It is a power of its share, and only that power is tuned.

    A free threshold for each class would fit the few rows of a rare one. With true probabilities,
    the power 0 is best for accuracy, and 1 for balanced accuracy.
    """
    sizes = np.bincount(labels, w, p.shape[1]).astype(np.float64)
    # A class that is absent counts as the rarest that is present.
    is_present = sizes > 0
    sizes[~is_present] = sizes[is_present].min() if is_present.any() else 1
    shares = sizes / sizes.sum()
    candidates = [(shares**power).tolist() for power in POWERS]
    gains = np.array([_score_several(gain, labels, p, w, candidate) for candidate in candidates])
    return list(candidates[_smoothed_peak(POWERS, gains, POWER_SMOOTHING)])


def _smoothed_peak(positions: np.ndarray, gains: np.ndarray, width: float) -> int:
    """Return the index of the best gain, or the middle of several that tie.

    Each is averaged with its neighbours, since one row can make a peak.
    """
    kernel = np.exp(-0.5 * np.square((positions[:, None] - positions) / width))
    smoothed = kernel @ gains / kernel.sum(axis=1)
    tolerance = 1e-9 * abs(smoothed.max())
    best = np.flatnonzero(smoothed >= smoothed.max() - tolerance)
    return int(best[len(best) // 2])
