"""Choose what stands for a gap in a feature that train had full.

A booster that has seen no gap reads one as 0, or sends it down an arbitrary side of each split.
"""

from typing import Any

import numpy as np

from coord.data.encoding import Encoding

# With fewer gaps than both of these, some fold may train on none.
FEWEST_GAPS = 5
LEAST_SHARE = 0.01
MOST_CLASSES = 50
MOST_CATEGORIES = 30  # Among more, a gap is better off with the rare ones, where NaN goes.
FEWEST_SAMPLE_ROWS = 500
SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 2_000_000


def count_gaps(x: np.ndarray) -> np.ndarray:
    """Return how many NaNs each feature has."""
    counts = np.zeros(x.shape[1], dtype=np.int64)
    for start in range(0, len(x), SAMPLE_ROWS):
        counts += np.isnan(x[start : start + SAMPLE_ROWS]).sum(axis=0)
    return counts


def for_dense(
    encoding: Encoding, x: np.ndarray, y: np.ndarray, gaps: np.ndarray, rows: int
) -> Encoding:
    """Return the encoding with its fills. `x` may be a sample of the `rows` that have `gaps`."""
    features = list(encoding.features)
    size = min(SAMPLE_ROWS, max(FEWEST_SAMPLE_ROWS, SAMPLE_CELLS // len(features)))
    if len(x) > size:
        sampled = np.random.default_rng(0).choice(len(x), size, replace=False)
        x, y = x[sampled], y[sampled]
    classes = min(MOST_CLASSES, len(encoding.label.categories or ()))
    targets = y[:, None] == np.arange(classes) if classes else y[:, None]
    for place in np.flatnonzero(_are_full(gaps, rows)):
        column = features[place]
        is_known = ~np.isnan(x[:, place])
        values = x[is_known, place]
        if not len(values) or len(column.categories or ()) > MOST_CATEGORIES:
            continue
        if column.categories is None:
            fill = float(np.sort(values)[len(values) // 2])
        else:
            fill = _typical_category(values.astype(np.intp), targets[is_known])
        features[place] = column.model_copy(update={"fill": fill})
    return encoding.model_copy(update={"features": features})


def for_sparse(x: Any) -> dict[int, float]:
    """Return the median of each full feature of a CSR matrix, unless it is 0, as most are."""
    rows, width = x.shape
    stored = np.bincount(x.indices, minlength=width)
    gaps = np.bincount(x.indices[np.isnan(x.data)], minlength=width)
    places = np.flatnonzero(_are_full(gaps, rows) & (stored > rows / 2))
    if not len(places):
        return {}
    step = max(1, rows * len(places) // SAMPLE_CELLS)
    medians = np.nanmedian(x[::step][:, places].toarray(), axis=0)
    pairs = zip(places.tolist(), medians.tolist(), strict=True)
    return {place: median for place, median in pairs if median != 0}


def _are_full(gaps: np.ndarray, rows: int) -> np.ndarray:
    return np.asarray(gaps < min(FEWEST_GAPS, LEAST_SHARE * rows))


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
