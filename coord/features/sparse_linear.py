"""Fit a ridge or logistic regression on a sparse table, with a penalty that it chooses itself."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from coord.portable.features.linear import Linear
from coord.portable.limits import LARGEST
from coord.storage import Matrix

PENALTIES = 30.0, 6.0, 1.2, 0.25, 0.05  # They are tried in turn, for as long as the loss falls.
CHECKING_EVERY = 5  # One in so many units is held out, to choose the penalty.
ITERATIONS = 60
ABSENT_CLASS_SCORE = -15


def regression(rows: Matrix, classes: int) -> Linear:
    """Fit a model whose scores are a margin. For several classes, it has a column for each."""
    model = _unfitted(rows.x)
    weight = np.ones(len(rows.y)) if rows.weight is None else rows.weight / rows.weight.mean()
    rows = replace(rows, x=model.sparse_design(rows.x), weight=weight)
    penalty = _best_penalty(rows, classes)
    return replace(model, weights=_weights(rows, classes, penalty))


def _unfitted(x: Any) -> Linear:
    """Scale each column by the size of its values that are not 0, so that zeros stay zeros."""
    width = x.shape[1]
    is_known = np.abs(x.data) < LARGEST
    values, columns = x.data[is_known].astype(np.float64), x.indices[is_known]
    low, high = np.zeros(width), np.zeros(width)
    np.minimum.at(low, columns, values)
    np.maximum.at(high, columns, values)
    counts = np.bincount(columns, values != 0, width)
    sizes = np.bincount(columns, np.abs(values), width) / np.maximum(1, counts)
    scales = np.array([low, high, np.zeros(width), np.where(sizes > 0, sizes, 1)])
    return Linear(np.arange(width), scales, np.empty((0, 2), np.int64), weights=np.empty(0))


def _best_penalty(rows: Matrix, classes: int) -> float:
    units = rows.units
    is_held = np.random.default_rng(0).permutation(units.max() + 1)[units] % CHECKING_EVERY == 1
    trained, held = rows.take(~is_held), rows.take(is_held)
    best, best_loss = PENALTIES[0], np.inf
    for penalty in PENALTIES:
        weights = _weights(trained, classes, penalty)
        loss = _loss(held, held.x @ weights[:-1] + weights[-1], classes)
        if not loss < best_loss:
            break
        best, best_loss = penalty, loss
    return best


def _loss(rows: Matrix, scores: np.ndarray, classes: int) -> float:
    if not classes:
        losses = np.square(scores - rows.y)
    elif classes == 2:
        losses = np.logaddexp(0, scores) - rows.y * scores
    else:
        of_label = scores[np.arange(len(scores)), rows.y.astype(np.intp)]
        losses = np.logaddexp.reduce(scores, axis=1) - of_label
    return float(np.sum(losses * rows.weight))


def _weights(rows: Matrix, classes: int, penalty: float) -> np.ndarray:
    """Return a row for each column, and a last for the intercept."""
    # Slots start without scikit-learn, which is slow to import.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    if not classes:
        ridge = Ridge(penalty, solver="lsqr", max_iter=ITERATIONS).fit(rows.x, rows.y, rows.weight)
        return np.append(ridge.coef_, ridge.intercept_)
    by_class = np.zeros((rows.x.shape[1] + 1, classes))
    present = np.unique(rows.y).astype(np.intp)
    by_class[-1] = np.where(np.isin(np.arange(classes), present), 0, ABSENT_CLASS_SCORE)
    if len(present) > 1:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            logistic = LogisticRegression(C=1 / penalty, max_iter=ITERATIONS)
            logistic.fit(rows.x, rows.y, rows.weight)
        scored = present[1:] if len(present) == 2 else present  # Of two, the first has zeros.
        by_class[:, scored] = np.vstack([logistic.coef_.T, logistic.intercept_])
    return by_class[:, 1] - by_class[:, 0] if classes == 2 else by_class
