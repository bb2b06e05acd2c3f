"""Choose what stands for a gap in a feature that train had full.

A booster that has seen no gap reads one as 0, or sends it down an arbitrary side of each split.
"""

from typing import Any

import numpy as np

from coord.data.columns import Column

FEWEST_GAPS, LEAST_SHARE = 5, 0.01  # With fewer gaps than both, some fold may train on none.
MOST_CATEGORIES = 10  # Among more, a gap is better off with the rare ones, where NaN goes.
SAMPLE_ROWS, SAMPLE_CELLS = 20_000, 2_000_000


def count_gaps(x: np.ndarray) -> np.ndarray:
    """Return how many NaNs each feature has."""
    counts = np.zeros(x.shape[1], dtype=np.int64)
    for start in range(0, len(x), SAMPLE_ROWS):
        counts += np.isnan(x[start : start + SAMPLE_ROWS]).sum(axis=0)
    return counts


def of_dense(features: list[Column], x: np.ndarray, gaps: np.ndarray, rows: int) -> list[Column]:
    """Return the features with their fills. `x` may be a sample of the `rows` that have `gaps`."""
    size = min(SAMPLE_ROWS, max(500, SAMPLE_CELLS // len(features)))
    if len(x) > size:
        x = x[np.random.default_rng(0).choice(len(x), size, replace=False)]
    is_full = gaps < min(FEWEST_GAPS, LEAST_SHARE * rows)
    found = list(features)
    for index in np.flatnonzero(is_full):
        fill = _typical(features[index], x[:, index])
        found[index] = features[index].model_copy(update={"fill": fill})
    return found


def _typical(column: Column, values: np.ndarray) -> float | None:
    """Return the median, or the category that most rows have."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return None
    middle = float(known[len(known) // 2])
    if column.categories is None:
        return middle
    is_majority = np.count_nonzero(known == middle) > len(known) / 2
    return middle if is_majority and len(column.categories) <= MOST_CATEGORIES else None


def of_sparse(x: Any) -> dict[int, float]:
    """Return the median of each full feature of a CSR matrix, unless it is 0, as most are."""
    rows, width = x.shape
    stored = np.bincount(x.indices, minlength=width)
    gaps = np.bincount(x.indices[np.isnan(x.data)], minlength=width)
    is_full = gaps < min(FEWEST_GAPS, LEAST_SHARE * rows)
    places = np.flatnonzero(is_full & (stored > rows / 2))
    sample = x[:: max(1, rows * len(places) // SAMPLE_CELLS)][:, places].toarray()
    medians = np.nanmedian(sample, axis=0) if len(places) else []
    return {int(at): float(one) for at, one in zip(places, medians, strict=True) if one}
