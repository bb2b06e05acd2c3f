"""Two quick measurements: whether values cluster by group, and what an additive model leaves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coord.data.inspection.sample import Series

SURE = 3.5  # Standard errors. Many columns are tried, so chance must seldom reach it.
MOST_BINS, ROWS_IN_A_BIN = 32, 25
MOST_COLUMNS = 40
PRIOR_ROWS = 10  # A bin's effect shrinks as if it had so many more rows with none.
PASSES, STEP = 3, 0.7


@dataclass(frozen=True)
class Clustering:
    share: float = 0  # Of the variance, that knowing a row's group would explain.
    errors: float = 0  # How many standard errors that is.

    def reaches(self, share: float) -> bool:
        return self.share >= share and self.errors >= SURE


def clustering(levels: np.ndarray, targets: np.ndarray) -> Clustering:
    """A one-way analysis of variance, on the rows that share their level with another."""
    is_shared = (levels >= 0) & (np.bincount(levels + 1)[levels + 1] > 1)
    targets = targets[is_shared]
    groups = np.unique(levels[is_shared], return_inverse=True)[1]
    sizes = np.bincount(groups)
    if len(sizes) < 2 or not (variance := targets.var(axis=0, ddof=1).sum()):
        return Clustering()
    within = np.square(targets - group_means(groups, targets)[groups]).sum()
    freedom = len(targets) - len(sizes)
    share = 1 - within / freedom / variance
    error = np.sqrt(2 * (len(sizes) - 1) / (freedom * len(targets)))
    return Clustering(float(share), float(share / error))


def group_means(groups: np.ndarray, targets: np.ndarray) -> np.ndarray:
    sums = np.column_stack([np.bincount(groups, target) for target in targets.T])
    return np.asarray(sums / np.maximum(1, np.bincount(groups))[:, None])


def binned(series: Series, most: int = MOST_BINS) -> np.ndarray:
    """Numbers go in bins of about equal size, and a text is its own. Bin 0 has the gaps."""
    count = min(most, max(4, len(series.values) // ROWS_IN_A_BIN))
    if series.cells == "text" or len(series.sizes) <= count:
        return series.levels + 1
    rows_below = np.cumsum(series.sizes) - series.sizes
    bin_of_level = 1 + rows_below * count // series.sizes.sum()
    return np.where(series.levels < 0, 0, bin_of_level[series.levels])


def residuals(bins: Sequence[np.ndarray], targets: np.ndarray, is_train: np.ndarray) -> np.ndarray:
    """What is left of every row's targets, after backfitting on the training rows."""
    left = targets - targets[is_train].mean(axis=0)
    train = np.flatnonzero(is_train)

    def effects(column: np.ndarray) -> np.ndarray:
        own, size = column[train], column.max() + 1
        sums = np.column_stack([np.bincount(own, target, size) for target in left[train].T])
        return np.asarray(sums / (np.bincount(own, minlength=size) + PRIOR_ROWS)[:, None])

    def strength(column: np.ndarray) -> float:
        return float(np.square(effects(column)[column[train]]).sum())

    strongest = sorted(bins, key=strength, reverse=True)[:MOST_COLUMNS]
    for _ in range(PASSES):
        for column in strongest:
            left -= STEP * effects(column)[column]
    return np.asarray(left)
