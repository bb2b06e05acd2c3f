"""Score each training row by a ridge regression that knows no label that it must not.

A row's score never knows its own label. And the scores that a fold's model trains on know none of
the labels that the fold holds out, so each fold has its own scores for its training rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

PENALTY = 1.5
TOLERANCE = 1e-4
STEPS = 40  # Of the solver, at most.
MOST_SCORES = 12
INNER_FOLDS = 5
# With this many folds, the others serve as one's inner folds, and two folds share a regression.
SHARING_FOLDS = range(4, 11)


@dataclass(frozen=True)
class Parting:
    """How train's rows are set apart."""

    fold: np.ndarray | None  # The fold that holds each row out, or -1.
    is_ordered: bool  # A fold trains only on those before it.
    units: np.ndarray  # Numbered from 0. The rows of one stay together.


@dataclass(frozen=True)
class Scores:
    weights: np.ndarray  # Fitted on all rows, for new ones. By term and score.
    by_row: np.ndarray  # By row and score. For a held-out row, as its fold sees it.
    by_fold: np.ndarray | None  # By row, score and the fold that trains on it, if they differ.


@dataclass(frozen=True)
class _Part:
    """One regression: a mask of the rows that it is fitted on, and one of those that it scores."""

    fitted: np.ndarray
    scored: np.ndarray
    fold: int | None = None  # The fold that alone gets these scores.


def fit(x: Any, y: np.ndarray, classes: int, parting: Parting) -> Scores:
    """Fit the regressions on the sparse matrix `x`, and score its rows."""
    labels = _labels(y, classes)
    fold = np.full(len(y), -1) if parting.fold is None else parting.fold
    shuffled_units = np.random.default_rng(0).permutation(parting.units.max() + 1)
    inner = shuffled_units[parting.units] % INNER_FOLDS
    weights_by_rows: dict[bytes, np.ndarray] = {}

    def scores(part: _Part) -> np.ndarray:
        key = part.fitted.tobytes()
        if key not in weights_by_rows:
            weights_by_rows[key] = _ridge(x[part.fitted], labels[part.fitted])
        return np.asarray(x[part.scored] @ weights_by_rows[key])

    by_row = np.zeros(labels.shape)
    for part in _common_parts(fold, inner, parting.is_ordered):
        by_row[part.scored] = scores(part)
    by_fold = None
    if fold.max() > 0 and not parting.is_ordered:
        by_fold = np.repeat(by_row[:, :, None], int(fold.max()) + 1, axis=2)
        for part in _nested_parts(fold, inner):
            by_fold[part.scored, :, part.fold] = scores(part)
    return Scores(_ridge(x, labels), by_row, by_fold)


def _common_parts(fold: np.ndarray, inner: np.ndarray, is_ordered: bool) -> Iterator[_Part]:
    """Yield the regressions that give each row its score in `Scores.by_row`."""
    is_never_held = fold < 0
    if is_never_held.any():
        for number in range(INNER_FOLDS):
            yield _Part(is_never_held & (inner != number), is_never_held & (inner == number))
    for number in range(int(fold.max()) + 1):
        is_trained = fold < number if is_ordered else fold != number
        yield _Part(is_trained, fold == number)


def _nested_parts(fold: np.ndarray, inner: np.ndarray) -> Iterator[_Part]:
    """Yield the regressions that score each fold's training rows, without its held-out ones."""
    count = int(fold.max()) + 1
    blocks = fold if count in SHARING_FOLDS else inner
    for number in range(count):
        is_trained = fold != number
        for block in np.unique(blocks[is_trained & (fold >= 0)]):
            yield _Part(is_trained & (blocks != block), is_trained & (blocks == block), number)


def _labels(y: np.ndarray, classes: int) -> np.ndarray:
    """Return a column for each score: the label, or one for each of the commonest classes."""
    if classes <= 2:
        return y[:, None]
    commonest = np.argsort(-np.bincount(y.astype(np.intp)), kind="stable")[:MOST_SCORES]
    return np.asarray(y[:, None] == commonest, dtype=np.float64)


def _ridge(x: Any, labels: np.ndarray) -> np.ndarray:
    from scipy.sparse.linalg import lsqr

    weights = np.zeros((x.shape[1], labels.shape[1]))
    if not len(labels):
        return weights
    for place, column in enumerate(labels.T):
        weights[:, place], *_ = lsqr(
            x, _target(column), damp=PENALTY**0.5, atol=TOLERANCE, btol=TOLERANCE, iter_lim=STEPS
        )
    return weights


def _target(labels: np.ndarray) -> np.ndarray:
    """Standardise the labels' ranks, so that a few large numbers do not decide."""
    ordered = np.sort(labels)
    ranks = np.searchsorted(ordered, labels, "left") + np.searchsorted(ordered, labels, "right")
    return np.asarray((ranks - ranks.mean()) / max(ranks.std(), 1e-9))
