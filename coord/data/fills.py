"""Choose what stands for a gap in a feature that train had full.

A booster that has seen no gap reads one as 0, or sends it down an arbitrary side of each split.
"""

from typing import Any

import numpy as np

from coord.data.columns import Column
from coord.data.encoding import Encoding

FEWEST_GAPS, LEAST_SHARE = 5, 0.01  # With fewer gaps than both, some fold may train on none.
MOST_CLASSES = 50
MOST_CATEGORIES = 30  # Among more, a gap is better off with the rare ones, where NaN goes.
SAMPLE_ROWS, SAMPLE_CELLS = 20_000, 2_000_000


def count_gaps(x: np.ndarray) -> np.ndarray:
    """Return how many NaNs each feature has."""
    counts = np.zeros(x.shape[1], dtype=np.int64)
    for start in range(0, len(x), SAMPLE_ROWS):
        counts += np.isnan(x[start : start + SAMPLE_ROWS]).sum(axis=0)
    return counts


def of_dense(
    encoding: Encoding, x: np.ndarray, y: np.ndarray | None, gaps: np.ndarray, rows: int
) -> list[Column]:
    """Return the features with their fills. `x` may be a sample of the `rows` that have `gaps`."""
    features = list(encoding.features)
    size = min(SAMPLE_ROWS, max(500, SAMPLE_CELLS // len(features)))
    y = np.zeros(len(x)) if y is None else y
    if len(x) > size:
        places = np.random.default_rng(0).choice(len(x), size, replace=False)
        x, y = x[places], y[places]
    classes = min(MOST_CLASSES, len(encoding.label.categories or ()))
    targets = y[:, None] == np.arange(classes) if classes else y[:, None]
    for index in np.flatnonzero(gaps < min(FEWEST_GAPS, LEAST_SHARE * rows)):
        column, is_known = features[index], ~np.isnan(x[:, index])
        values = x[is_known, index]
        if not len(values) or len(column.categories or ()) > MOST_CATEGORIES:
            continue
        if column.categories is None:
            fill = float(np.sort(values)[len(values) // 2])
        else:
            fill = _typical_category(values.astype(np.intp), targets[is_known])
        features[index] = column.model_copy(update={"fill": fill})
    return features


def _typical_category(codes: np.ndarray, targets: np.ndarray) -> float:
    """Return the category whose labels are most like those of all rows.

    The noise of its mean counts against a rare one, so the commonest wins where none differs.
    """
    counts = np.bincount(codes)
    sums = np.column_stack([np.bincount(codes, target) for target in targets.T])
    present = np.flatnonzero(counts)
    present = present[np.argsort(-counts[present], kind="stable")]
    means = sums[present] / counts[present, None]
    distances = np.square(means - targets.mean(axis=0)).sum(axis=1)
    noise = targets.var(axis=0).sum() / counts[present]
    return float(present[np.argmin(distances + noise)])


def of_sparse(x: Any) -> dict[int, float]:
    """Return the median of each full feature of a CSR matrix, unless it is 0, as most are."""
    rows, width = x.shape
    stored = np.bincount(x.indices, minlength=width)
    gaps = np.bincount(x.indices[np.isnan(x.data)], minlength=width)
    is_full = gaps < min(FEWEST_GAPS, LEAST_SHARE * rows)
    places = np.flatnonzero(is_full & (stored > rows / 2))
    if not len(places):
        return {}
    sample = x[:: max(1, rows * len(places) // SAMPLE_CELLS)][:, places].toarray()
    medians = np.nanmedian(sample, axis=0)
    return {int(at): float(one) for at, one in zip(places, medians, strict=True) if one}
