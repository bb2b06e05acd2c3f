"""Two quick measurements: whether values cluster by group, and what an additive model leaves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coord.data.inspection.sample import Series

SURE = 3.5  # Standard errors. Many columns are tried, so chance must seldom reach it.

FEWEST_BINS = 4
MOST_BINS = 32
ROWS_IN_A_BIN = 25

# The additive model.
MOST_COLUMNS = 40
PRIOR_ROWS = 10  # A bin's effect shrinks as if it had so many more rows with none.
PASSES = 3
STEP = 0.7


@dataclass(frozen=True)
class Clustering:
    share: float = 0  # Of the variance, that knowing a row's group would explain.
    errors: float = 0  # How many standard errors that is.

    def reaches(self, share: float) -> bool:
        """Tell whether the groups explain at least that share, beyond doubt."""
        return self.share >= share and self.errors >= SURE


def clustering(levels: np.ndarray, targets: np.ndarray) -> Clustering:
    """Return a one-way analysis of variance, on the rows that share their level with another."""
    group_size_of_row = np.bincount(levels + 1)[levels + 1]
    is_shared = (levels >= 0) & (group_size_of_row > 1)
    targets = targets[is_shared]
    distinct, groups = np.unique(levels[is_shared], return_inverse=True)
    if len(distinct) < 2:
        return Clustering()
    variance = targets.var(axis=0, ddof=1).sum()
    if not variance:
        return Clustering()
    degrees_of_freedom = len(targets) - len(distinct)
    squares_within = np.square(targets - group_means(groups, targets)[groups]).sum()
    share = 1 - squares_within / degrees_of_freedom / variance
    standard_error = np.sqrt(2 * (len(distinct) - 1) / (degrees_of_freedom * len(targets)))
    return Clustering(float(share), float(share / standard_error))


def group_means(groups: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return a row for each group, with the mean of each target."""
    sizes = np.maximum(1, np.bincount(groups))
    return np.asarray(_group_sums(groups, targets) / sizes[:, None])


def _group_sums(groups: np.ndarray, targets: np.ndarray, group_count: int = 0) -> np.ndarray:
    return np.column_stack([np.bincount(groups, target, group_count) for target in targets.T])


def binned(series: Series, most: int = MOST_BINS) -> np.ndarray:
    """Return each row's bin. Numbers go in bins of about equal size, and a text is its own.

    Bin 0 has the missing cells.
    """
    bin_count = min(most, max(FEWEST_BINS, len(series.values) // ROWS_IN_A_BIN))
    if series.cells == "text" or series.distinct <= bin_count:
        return series.levels + 1
    rows_below = np.cumsum(series.sizes) - series.sizes
    bin_of_level = 1 + rows_below * bin_count // series.sizes.sum()
    return np.where(series.levels < 0, 0, bin_of_level[series.levels])


def residuals(
    binned_columns: Sequence[np.ndarray], targets: np.ndarray, is_train: np.ndarray
) -> np.ndarray:
    """Return what is left of every row's targets, after backfitting on the training rows."""
    left = targets - targets[is_train].mean(axis=0)
    train = np.flatnonzero(is_train)

    def effects(bins: np.ndarray) -> np.ndarray:
        """Return each bin's shrunken mean of what is left."""
        bin_count = bins.max() + 1
        train_bins = bins[train]
        sizes = np.bincount(train_bins, minlength=bin_count) + PRIOR_ROWS
        return np.asarray(_group_sums(train_bins, left[train], bin_count) / sizes[:, None])

    def strength(bins: np.ndarray) -> float:
        return float(np.square(effects(bins)[bins[train]]).sum())

    strongest = sorted(binned_columns, key=strength, reverse=True)[:MOST_COLUMNS]
    for _ in range(PASSES):
        for bins in strongest:
            left -= STEP * effects(bins)[bins]
    return np.asarray(left)
