"""Whether new rows are spread as train's were, column by column."""

import json
from dataclasses import dataclass

import numpy as np

from coord.schema import require_format

FORMAT = 1
MOST_ROWS, MOST_CELLS, BINS = 20_000, 1_000_000, 10
NOTABLE, SURE = 0.1, 0.01  # A stability index; the chance of a false alarm in any column.


@dataclass(frozen=True)
class Spread:
    marks: list[float]  # The edges of a number's bins, or a category's commonest codes.
    is_categorical: bool
    counts: list[int]  # In each bin. The last is for missing cells and unseen categories.

    def counted(self, values: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self.marks, values)
        if self.is_categorical:
            places[~np.isin(values, self.marks)] = len(self.marks)
        places[np.isnan(values)] = len(self.marks) + 1
        return np.bincount(places, minlength=len(self.marks) + 2)


def profile(x: np.ndarray, categorical: list[int]) -> bytes:
    size = min(len(x), MOST_ROWS, max(500, MOST_CELLS // x.shape[1]))
    sample, found = x[np.random.default_rng(0).permutation(len(x))[:size]], []
    for column, values in enumerate(sample.T):
        known = np.sort(values[~np.isnan(values)])
        marks = np.unique(known[np.arange(1, BINS) * len(known) // BINS]) if len(known) else known
        if column in categorical:
            codes, counts = np.unique(known, return_counts=True)
            marks = np.sort(codes[np.argsort(-counts, kind="stable")[: 2 * BINS]])
        spread = Spread(marks.tolist(), column in categorical, [])
        found.append(vars(spread) | {"counts": spread.counted(values).tolist()})
    return json.dumps({"format": FORMAT, "columns": found}).encode()


@dataclass(frozen=True)
class Drift:
    feature: int
    index: float  # The population stability index, less what chance alone would give.
    missing: tuple[float, float]  # The share in train, and now.


def drifted(content: bytes, x: np.ndarray) -> list[Drift]:
    """The most changed first."""
    from scipy.stats import chi2

    raw, found = json.loads(content), []
    require_format(raw["format"], FORMAT, "A model's profile of train")
    for feature, spread in enumerate(Spread(**one) for one in raw["columns"]):
        counts = np.array([spread.counts, spread.counted(x[:, feature])])
        missing, sizes = counts[:, -1] / counts.sum(axis=1), counts.sum(axis=1)
        counts = counts[:, counts.any(axis=0)]
        pooled = counts.sum(axis=0) / counts.sum()
        # One row for each bin, spread as all rows are, keeps an empty bin's logarithm finite.
        was, now = (counts + len(pooled) * pooled) / (sizes[:, None] + len(pooled))
        index, noise = float((now - was) @ np.log(now / was)), float((1 / sizes).sum())
        is_sure = len(pooled) > 1 and chi2.sf(index / noise, len(pooled) - 1) < SURE / x.shape[1]
        if is_sure and (index := index - (len(pooled) - 1) * noise) > NOTABLE:
            found.append(Drift(feature, index, (missing[0], missing[1])))
    return sorted(found, key=lambda one: -one.index)
