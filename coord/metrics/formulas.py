"""The metrics' formulas, on labels `y`, predictions `p` and optional row weights `w`.

A prediction is a number, the probability of the second class, or a row of probabilities.

They run after every round, where scikit-learn's input checks would cost more than the round.
The tests hold each to scikit-learn's value, with weights and without.
"""

import math
from collections.abc import Callable

import numpy as np

from coord.portable import decision
from coord.schema.results import Threshold

Weights = np.ndarray | None

_TINY = np.finfo(np.float64).eps
# Equal scores may differ in the last bit between training and prediction. They still tie.
_TIE = 1e-12
_GRADE_RANGE = 64  # Above every grade of relevance.


def _mean(values: np.ndarray, w: Weights) -> float:
    if w is None:
        return float(values.mean())
    return float((values * w).sum() / w.sum())


def logloss(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    if p.ndim == 2:  # noqa: SIM108
        likelihood = p[np.arange(len(y)), y.astype(np.intp)]
    else:
        likelihood = np.abs(p + y - 1)  # That is p where y is 1, and 1 - p where it is 0.
    return -_mean(np.log(np.maximum(likelihood, _TINY), dtype=np.float64), w)


def accuracy(
    y: np.ndarray, p: np.ndarray, w: Weights = None, threshold: Threshold | None = None
) -> float:
    if p.ndim == 2:
        return _mean(decision.chosen(p, threshold) == y, w)
    is_positive = p > (0.5 if threshold is None else threshold)
    return _mean(is_positive == y, w)


def brier(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    if p.ndim == 1:
        return _mean(np.square(p - y), w)
    one_hot = y[:, None] == np.arange(p.shape[1])
    return _mean(np.square(p - one_hot).sum(axis=1), w)


def _one_against_rest(
    metric: Callable[[np.ndarray, np.ndarray, Weights], float],
    y: np.ndarray,
    p: np.ndarray,
    w: Weights,
) -> float:
    """Return the mean of a metric for two classes, over the classes that have some weight."""
    classes = np.unique(y if w is None else y[w > 0])
    return float(np.mean([metric(y == code, p[:, int(code)], w) for code in classes]))


def average_precision(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    if p.ndim == 2:
        return _one_against_rest(average_precision, y, p, w)
    if w is None:
        w = np.ones(len(y))
    _, rank = np.unique(-p, return_inverse=True)  # Equal scores have one rank.
    positives_at_rank = np.bincount(rank, w * y)
    if not positives_at_rank.any():
        return math.nan
    rows_so_far = np.bincount(rank, w).cumsum()
    precision = positives_at_rank.cumsum() / np.where(rows_so_far > 0, rows_so_far, 1)
    return float(positives_at_rank @ precision / positives_at_rank.sum())


def auc(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    """Return the chance that a positive row scores above a negative one. A tie counts half."""
    if p.ndim == 2:
        return _one_against_rest(auc, y, p, w)
    positives = p[y == 1]
    negatives = p[y == 0]
    # `mass[i]` is the weight of the i lowest negatives.
    if w is None:
        positives = np.sort(positives)  # Sorted keys are searched for faster.
        negatives = np.sort(negatives)
        positive_weights = None
        has_positives = len(positives) > 0
        mass = np.arange(len(negatives) + 1.0)
    else:
        order = np.argsort(negatives)
        negatives = negatives[order]
        positive_weights = w[y == 1]
        has_positives = bool(positive_weights.sum())
        mass = np.append(0, np.cumsum(w[y == 0][order]))
    if not has_positives or not mass[-1]:
        return math.nan
    below = mass[np.searchsorted(negatives, positives * (1 - _TIE), "left")]
    below_or_tied = mass[np.searchsorted(negatives, positives * (1 + _TIE), "right")]
    return _mean(below + below_or_tied, positive_weights) / 2 / float(mass[-1])


def rmse(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    return _mean(np.square(y - p), w) ** 0.5


def rmsle(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    return rmse(np.log1p(y), np.log1p(np.maximum(p, 0)), w)


def mae(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    return _mean(np.abs(y - p), w)


def mape(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    return _mean(np.abs(y - p) / np.maximum(np.abs(y), _TINY), w)


def r2(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    variance = _mean(np.square(y - _mean(y, w)), w)
    if not variance:
        return math.nan
    return 1 - _mean(np.square(y - p), w) / variance


def pinball(y: np.ndarray, p: np.ndarray, w: Weights = None, level: float = 0.5) -> float:
    error = y - p
    return _mean(np.maximum(level * error, (level - 1) * error), w)


def deviance(y: np.ndarray, p: np.ndarray, w: Weights = None, power: float = 1.5) -> float:
    """Return Tweedie's deviance, whose power 1 is Poisson's and 2 is gamma's."""
    p = np.maximum(p, _TINY, dtype=np.float64)
    if power == 1:
        half = y * np.log(np.maximum(y, _TINY) / p) - y + p
    elif power == 2:
        half = np.log(p / y) + y / p - 1
    else:
        label_term = y ** (2 - power) / ((1 - power) * (2 - power))
        cross_term = y * p ** (1 - power) / (1 - power)
        prediction_term = p ** (2 - power) / (2 - power)
        half = label_term - cross_term + prediction_term
    return 2 * _mean(half, w)


def ndcg(
    y: np.ndarray,
    p: np.ndarray,
    w: Weights = None,
    sizes: np.ndarray | None = None,
    top: float = math.inf,
) -> float:
    """Return the mean NDCG of the `top` rows, over queries of these `sizes`.

    Gains are 2^label - 1, and a query with no relevant row scores 1, as in both boosters. Rows
    with equal scores share their gains, so the order of a file's rows earns nothing.
    """
    if sizes is None:
        sizes = np.array([len(y)])
    starts = np.cumsum(sizes) - sizes
    query = np.repeat(np.arange(len(sizes)), sizes)
    rank = np.arange(len(y)) - starts[query]
    discount = np.where(rank < top, 1 / np.log2(rank + 2), 0)
    gain = np.exp2(y) - 1

    by_score = np.lexsort((-p, query))
    starts_tie = (rank == 0) | (np.diff(p[by_score], prepend=0) != 0)
    tie = np.cumsum(starts_tie) - 1
    gain_of_tie = np.bincount(tie, gain[by_score]) / np.bincount(tie)
    dcg = np.bincount(query, gain_of_tie[tie] * discount)

    by_grade = np.argsort(query * _GRADE_RANGE - y, kind="stable")  # Faster than a lexsort.
    ideal_dcg = np.bincount(query, gain[by_grade] * discount)

    per_query = np.divide(dcg, ideal_dcg, out=np.ones(len(sizes)), where=ideal_dcg > 0)
    return _mean(per_query, None if w is None else w[starts])
