"""Choose among a sparse table's columns, by what a first split on each would gain."""

from collections.abc import Iterable
from typing import Any

import numpy as np

MOST_CLASSES = 20
COMMON_SHARE = 0.3  # Of those that are kept. A common column may matter only beside another.
PRIOR_ROWS = 10  # So that a column's few rows do not pass for a signal.


def targets(y: np.ndarray, has_classes: bool) -> np.ndarray:
    """A centred column for the label, or one for each of the commonest classes."""
    found = y[:, None]
    if has_classes:
        counts = np.bincount(y.astype(int))
        found = found == np.argsort(-counts)[: MOST_CLASSES if len(counts) > 2 else 1]
    return np.asarray(found - found.mean(axis=0))


def best(pieces: Iterable[Any], targets: np.ndarray, count: int) -> np.ndarray:
    """Their places, rising. `pieces` are CSR, and together have a row for each of `targets`."""
    sums: list[Any] = [0, 0, 0, 0]
    done = 0
    for x in pieces:
        own, done = targets[done : done + x.shape[0]], done + x.shape[0]
        x.data = np.sign(x.data) * np.log1p(np.abs(np.nan_to_num(x.data)))
        filled, squares = (np.bincount(x.indices, w, x.shape[1]) for w in (None, x.data**2))
        weighed = x.T @ own
        x.data[:] = 1
        sums = [a + b for a, b in zip(sums, (filled, squares, x.T @ own, weighed), strict=True)]
    filled, squares, present, weighed = sums
    by_presence = (present**2).sum(axis=1) / (filled * (1 - filled / done) + PRIOR_ROWS)
    by_value = (weighed**2).sum(axis=1) / (squares * (1 + PRIOR_ROWS / filled) + 1e-300)
    gains = np.maximum(by_presence, by_value)
    gains[np.argsort(-filled, kind="stable")[: int(COMMON_SHARE * count)]] = np.inf
    return np.sort(np.lexsort((-filled, -gains))[:count])


def chance_of_equal_rows(x: Any) -> float:
    """At most how likely two rows of a CSR matrix are to be equal, if its columns are unrelated."""
    filled = np.unique(x.indices[x.data != 0], return_counts=True)[1] / x.shape[0]
    return float(np.prod(filled**2 + (1 - filled) ** 2))
