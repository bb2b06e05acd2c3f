"""Metrics of the classes that a model decides on, and the threshold that is best for one."""

from collections.abc import Callable

import numpy as np

Weights = np.ndarray | None
# Of the true positives, false positives, false negatives and true negatives. Higher is better.
Gain = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]

STEPS, WIDEST = 200, 0.3  # The thresholds that are tried; the smoothing, in log-odds.
SUREST = 1e-9


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.asarray(above / np.where(below > 0, below, np.inf))


def precision_of(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray, tn: np.ndarray) -> np.ndarray:
    return _ratio(tp, tp + fp)


def recall_of(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray, tn: np.ndarray) -> np.ndarray:
    return _ratio(tp, tp + fn)


def f1_of(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray, tn: np.ndarray) -> np.ndarray:
    return _ratio(2 * tp, 2 * tp + fp + fn)


def balanced_of(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray, tn: np.ndarray) -> np.ndarray:
    return (_ratio(tp, tp + fn) + _ratio(tn, tn + fp)) / 2


def mcc_of(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray, tn: np.ndarray) -> np.ndarray:
    spread = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
    return _ratio(tp * tn - fp * fn, np.sqrt(np.maximum(spread, 0)))


def saving(false_positive: float, false_negative: float) -> Gain:
    """The cost of a row, negated."""
    return lambda tp, fp, fn, tn: -(false_positive * fp + false_negative * fn) / (tp + fp + fn + tn)


def counts(y: np.ndarray, p: np.ndarray, w: Weights, thresholds: np.ndarray) -> list[np.ndarray]:
    """At each rising threshold. A row is positive if its probability is above that."""
    w = np.ones(len(y)) if w is None else w
    passed = np.searchsorted(thresholds, p, "left")
    fn, tn = (np.bincount(passed, w * (y == k), len(thresholds) + 1).cumsum() for k in (1, 0))
    return [fn[-1] - fn[:-1], tn[-1] - tn[:-1], fn[:-1], tn[:-1]]


def tuned(gain: Gain, y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    """Each threshold is judged with its neighbours, since one row can make a peak."""
    ends = np.clip([p.min(), p.max()], SUREST, 1 - SUREST, dtype=np.float64)
    low, high = np.log(ends / (1 - ends))
    reach = max(high - low, 1e-6)
    odds = np.linspace(low - reach / 20, high + reach / 20, STEPS)
    thresholds = 1 / (1 + np.exp(-odds))
    near = np.exp(-0.5 * np.square((odds[:, None] - odds) / min(WIDEST, reach / 30)))
    smooth = near @ gain(*counts(y, p, w, thresholds)) / near.sum(axis=1)
    best = np.flatnonzero(smooth >= smooth.max() - 1e-9 * abs(smooth.max()))
    return float(thresholds[best[len(best) // 2]])


def score(
    gain: Gain, y: np.ndarray, p: np.ndarray, w: Weights = None, threshold: float | None = None
) -> float:
    """For two classes, with no `threshold` it tunes one on these rows."""
    if p.ndim == 2:
        return _of_several(gain, y.astype(np.intp), p.argmax(axis=1), w, p.shape[1])
    at = tuned(gain, y, p, w) if threshold is None else threshold
    return float(gain(*counts(y, p, w, np.array([at])))[0])


def _of_several(gain: Gain, y: np.ndarray, chosen: np.ndarray, w: Weights, classes: int) -> float:
    """F1 is the mean over the classes, and MCC is Gorodkin's."""
    true, said = (np.bincount(one, w, classes).astype(np.float64) for one in (y, chosen))
    right, total = np.bincount(y, (y == chosen) * (1 if w is None else w), classes), true.sum()
    if gain is f1_of:
        return float(_ratio(2 * right, true + said)[true + said > 0].mean())
    if gain is balanced_of:
        return float(_ratio(right, true)[true > 0].mean())
    spread = (total**2 - said @ said) * (total**2 - true @ true)
    return float(_ratio(right.sum() * total - said @ true, np.sqrt(max(spread, 0))))
