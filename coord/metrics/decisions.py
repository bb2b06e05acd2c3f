"""Metrics of the classes that a model decides on, and the threshold that is best for one."""

from collections.abc import Callable

import numpy as np

from coord.portable import decision
from coord.schema.events import Threshold

Weights = np.ndarray | None
# Of the true positives, false positives, false negatives and true negatives. Higher is better.
Gain = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]

STEPS, WIDEST = 200, 0.3  # The thresholds that are tried; the smoothing, in log-odds.
SUREST = 1e-9
# For several classes: the powers of their shares that are tried as thresholds, and the smoothing.
POWERS, POWERS_WIDTH = np.linspace(-0.5, 1.5, 21), 0.12


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.asarray(above / np.where(below > 0, below, np.inf))


def precision_of(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray, tn: np.ndarray) -> np.ndarray:
    return _ratio(tp, tp + fp)


def recall_of(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray, tn: np.ndarray) -> np.ndarray:
    return _ratio(tp, tp + fn)


def f1_of(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray, tn: np.ndarray) -> np.ndarray:
    return _ratio(2 * tp, 2 * tp + fp + fn)


def macro_f1_of(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray, tn: np.ndarray) -> np.ndarray:
    return np.asarray((f1_of(tp, fp, fn, tn) + f1_of(tn, fn, fp, tp)) / 2)


def weighted_f1_of(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray, tn: np.ndarray) -> np.ndarray:
    total = (tp + fn) * f1_of(tp, fp, fn, tn) + (tn + fp) * f1_of(tn, fn, fp, tp)
    return _ratio(total, tp + fp + fn + tn)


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


def tuned(gain: Gain, y: np.ndarray, p: np.ndarray, w: Weights = None) -> Threshold:
    """Return the threshold that is best on these rows: for several classes, one for each."""
    return _tuned_for_several(gain, y, p, w) if p.ndim == 2 else _tuned_for_two(gain, y, p, w)


def _tuned_for_several(gain: Gain, y: np.ndarray, p: np.ndarray, w: Weights) -> list[float]:
    """Each class's threshold is a power of its share, and only that power is tuned.

    A free threshold for each class would fit the few rows of a rare one. With true probabilities,
    the power 0 is best for accuracy, and 1 for balanced accuracy.
    """
    labels, classes = y.astype(np.intp), p.shape[1]
    sizes = np.bincount(labels, w, classes).astype(np.float64)
    sizes[sizes == 0] = sizes[sizes > 0].min(initial=sizes.max()) or 1
    rules = [((sizes / sizes.sum()) ** power).tolist() for power in POWERS]
    gains = [_of_several(gain, labels, decision.chosen(p, rule), w, classes) for rule in rules]
    return list(rules[_smoothed_peak(POWERS, np.array(gains), POWERS_WIDTH)])


def _tuned_for_two(gain: Gain, y: np.ndarray, p: np.ndarray, w: Weights) -> float:
    ends = np.clip([p.min(), p.max()], SUREST, 1 - SUREST, dtype=np.float64)
    low, high = np.log(ends / (1 - ends))
    reach = max(high - low, 1e-6)
    odds = np.linspace(low - reach / 20, high + reach / 20, STEPS)
    thresholds = 1 / (1 + np.exp(-odds))
    gains = gain(*counts(y, p, w, thresholds))
    return float(thresholds[_smoothed_peak(odds, gains, min(WIDEST, reach / 30))])


def _smoothed_peak(places: np.ndarray, gains: np.ndarray, width: float) -> int:
    """Return the best place. Each is judged with its neighbours, since one row can make a peak."""
    near = np.exp(-0.5 * np.square((places[:, None] - places) / width))
    smooth = near @ gains / near.sum(axis=1)
    best = np.flatnonzero(smooth >= smooth.max() - 1e-9 * abs(smooth.max()))
    return int(best[len(best) // 2])


def score(
    gain: Gain, y: np.ndarray, p: np.ndarray, w: Weights = None, threshold: Threshold | None = None
) -> float:
    """With no `threshold`, it tunes one on these rows."""
    at = tuned(gain, y, p, w) if threshold is None else threshold
    if p.ndim == 2:
        return _of_several(gain, y.astype(np.intp), decision.chosen(p, at), w, p.shape[1])
    return float(gain(*counts(y, p, w, np.array([at])))[0])


def _of_several(gain: Gain, y: np.ndarray, chosen: np.ndarray, w: Weights, classes: int) -> float:
    """F1 is the mean over the classes, and MCC is Gorodkin's."""
    true, said = (np.bincount(one, w, classes).astype(np.float64) for one in (y, chosen))
    right, total = np.bincount(y, (y == chosen) * (1 if w is None else w), classes), true.sum()
    if gain is weighted_f1_of:
        return float(_ratio(2 * right, true + said) @ true / total)
    if gain in (f1_of, macro_f1_of):
        return float(_ratio(2 * right, true + said)[true + said > 0].mean())
    if gain is balanced_of:
        return float(_ratio(right, true)[true > 0].mean())
    spread = (total**2 - said @ said) * (total**2 - true @ true)
    return float(_ratio(right.sum() * total - said @ true, np.sqrt(max(spread, 0))))
