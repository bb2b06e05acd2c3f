"""Choose among a sparse table's columns, by what a first split on each would gain."""

from collections.abc import Iterable
from typing import Any

import numpy as np

MOST_CLASSES = 20
COMMON_SHARE = 0.3  # Of those that are kept. A common column may matter only beside another.
PRIOR_ROWS = 10  # So that a column's few rows do not pass for a signal.


def targets(y: np.ndarray, has_classes: bool) -> np.ndarray:
    """Return a centred column for the label, or one for each of the commonest classes."""
    columns = y[:, None]
    if has_classes:
        counts = np.bincount(y.astype(int))
        wanted = MOST_CLASSES if len(counts) > 2 else 1
        columns = columns == np.argsort(-counts)[:wanted]
    return np.asarray(columns - columns.mean(axis=0))


def best(pieces: Iterable[Any], targets: np.ndarray, count: int) -> np.ndarray:
    """Return the places of the `count` best columns, rising.

    `pieces` are CSR matrices, which together have a row for each of `targets`. They are changed.
    """
    # Sums over all rows, by column.
    filled: Any = 0
    squares: Any = 0
    targets_by_value: Any = 0
    targets_by_presence: Any = 0
    rows = 0
    for x in pieces:
        piece_targets = targets[rows : rows + x.shape[0]]
        rows += x.shape[0]
        x.data = np.sign(x.data) * np.log1p(np.abs(np.nan_to_num(x.data)))
        filled += np.bincount(x.indices, minlength=x.shape[1])
        squares = squares + np.bincount(x.indices, x.data**2, x.shape[1])
        targets_by_value += x.T @ piece_targets
        x.data[:] = 1
        targets_by_presence += x.T @ piece_targets
    presence_spread = filled * (1 - filled / rows) + PRIOR_ROWS
    value_spread = squares * (1 + PRIOR_ROWS / filled) + 1e-300
    gains = np.maximum(
        (targets_by_presence**2).sum(axis=1) / presence_spread,
        (targets_by_value**2).sum(axis=1) / value_spread,
    )
    commonest = np.argsort(-filled, kind="stable")[: int(COMMON_SHARE * count)]
    gains[commonest] = np.inf
    return np.sort(np.lexsort((-filled, -gains))[:count])
