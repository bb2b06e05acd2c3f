"""Fit a ridge or logistic regression, or principal components."""

from dataclasses import replace

import numpy as np

from coord.portable.features.linear import MOST_CELLS, Linear
from coord.portable.limits import LARGEST
from coord.storage import Matrix

TAIL = 0.002  # This share of train's values is cut off at each end, so that none extrapolates.
MOST_INDICATORS = 300
USUAL_INDICATORS = 50  # Allowed for in the size of a sample.
PENALTY = 5.0
INTERCEPT_PENALTY = 1e-6
ITERATIONS = 40
COMPONENTS = 12
LEAST_SHARE = 1e-6  # Of a class, so that its logarithm is finite.
MOST_LOG_ODDS = 30


def unfitted(x: np.ndarray, numbers: list[int], categorical: list[int]) -> Linear:
    """Return a model of those columns that has its scales and indicators, and no weights yet."""
    scales = {}
    for column in numbers:
        known = x[np.abs(x[:, column]) < LARGEST, column]
        if not len(known):
            continue
        low, high = np.quantile(known, [TAIL, 1 - TAIL])
        if low < high:
            bounded = np.clip(known, low, high)
            scales[column] = low, high, bounded.mean(), bounded.std() or 1
    return Linear(
        numbers=np.array(list(scales), dtype=np.int64),
        scales=np.array(list(scales.values())).reshape(-1, 4).T,
        indicators=_commonest_categories(x, categorical),
        weights=np.empty(0),
    )


def _commonest_categories(x: np.ndarray, categorical: list[int]) -> np.ndarray:
    """Return a row for each: its column and its code."""
    counted = []
    for column in categorical:
        known = x[~np.isnan(x[:, column]), column]
        codes, counts = np.unique(known, return_counts=True)
        for code, count in zip(codes, counts, strict=True):
            counted.append((-count, column, int(code)))
    commonest = np.array(sorted(counted)[:MOST_INDICATORS], dtype=np.int64).reshape(-1, 3)
    return commonest[:, 1:]


def sample(rows: Matrix) -> Matrix:
    """Return evenly spaced rows, few enough for their design matrix to be in memory at once."""
    cells = len(rows.y) * (rows.x.shape[1] + USUAL_INDICATORS)
    return rows.take(slice(None, None, 1 + cells // MOST_CELLS))


def regression(rows: Matrix, categorical: list[int], classes: int) -> Linear:
    """Fit a model whose scores are a margin. For several classes, it has a column for each."""
    rows = sample(rows)
    numbers = [column for column in range(rows.x.shape[1]) if column not in categorical]
    model = unfitted(rows.x, numbers, categorical)
    design = model.design(rows.x)
    weight = np.ones(len(design)) if rows.weight is None else rows.weight / rows.weight.mean()
    penalty = np.append(np.full(design.shape[1] - 1, PENALTY), INTERCEPT_PENALTY)
    gram = (design.T * weight) @ design
    if classes:
        weights = _logistic(design, rows.y, weight, penalty, gram, classes)
    else:
        weights = np.linalg.solve(gram + np.diag(penalty), design.T @ (weight * rows.y))
    return replace(model, weights=weights)


def _logistic(
    design: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    penalty: np.ndarray,
    gram: np.ndarray,
    classes: int,
) -> np.ndarray:
    """Fit by accelerated descent under Böhning's bound on the Hessian, which needs no step size."""
    is_binary = classes == 2
    truth = y[:, None] if is_binary else y[:, None] == np.arange(classes)
    hessian_bound = gram / (4 if is_binary else 2)
    inverse = np.linalg.inv(hessian_bound + np.diag(penalty))
    shares = np.clip(weight @ truth / weight.sum(), LEAST_SHARE, 1 - LEAST_SHARE)
    weights = np.zeros((design.shape[1], truth.shape[1]))
    weights[-1] = np.log(shares / (1 - shares) if is_binary else shares)
    ahead = weights
    for iteration in range(ITERATIONS):
        errors = _probabilities(design @ ahead) - truth
        gradient = design.T @ (errors * weight[:, None]) + penalty[:, None] * ahead
        previous = weights
        weights = ahead - inverse @ gradient
        momentum = iteration / (iteration + 3)
        ahead = weights + momentum * (weights - previous)
    return weights[:, 0] if is_binary else weights


def _probabilities(scores: np.ndarray) -> np.ndarray:
    """Return them from one column of log-odds, or from a column of scores for each class."""
    if scores.shape[1] == 1:
        odds = np.exp(np.minimum(scores, MOST_LOG_ODDS))
        return np.asarray(odds / (1 + odds))
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def components(rows: Matrix, numbers: list[int]) -> Linear:
    """Return the first principal components of those columns."""
    x = sample(rows).x
    model = unfitted(x, numbers, [])
    standardised = model.design(x)[:, :-1]
    _, smallest_first = np.linalg.eigh(standardised.T @ standardised)
    vectors = smallest_first[:, ::-1][:, :COMPONENTS]
    intercepts = np.zeros((1, vectors.shape[1]))
    return replace(model, weights=np.vstack([vectors, intercepts]))
