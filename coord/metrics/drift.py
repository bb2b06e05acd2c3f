"""Whether new rows are spread as train's were, column by column."""

import json
from dataclasses import asdict, dataclass, replace

import numpy as np

from coord.schema import require_format

FORMAT = 1
# The sample of train that is profiled.
FEWEST_ROWS = 500
MOST_ROWS = 20_000
MOST_CELLS = 1_000_000
BINS = 10
MOST_CATEGORIES = 20

NOTABLE_INDEX = 0.1
FALSE_ALARM = 0.01  # The chance of one, in any column.


@dataclass(frozen=True)
class Spread:
    """One column's histogram. Its fields are the keys of the stored profile."""

    marks: list[float]  # The edges of a number's bins, or a category's commonest codes.
    is_categorical: bool
    counts: list[int]  # In each bin. The last is for missing cells and unseen categories.

    def count(self, values: np.ndarray) -> np.ndarray:
        """Return how many of the values fall in each bin."""
        rest_bin = len(self.marks)  # Numbers above the last edge, or the rarer categories.
        missing_bin = rest_bin + 1
        bins = np.searchsorted(self.marks, values)
        if self.is_categorical:
            bins[~np.isin(values, self.marks)] = rest_bin
        bins[np.isnan(values)] = missing_bin
        return np.bincount(bins, minlength=missing_bin + 1)


@dataclass(frozen=True)
class Drift:
    feature: int
    index: float  # The population stability index, less what chance alone would give.
    missing: tuple[float, float]  # The share in train, and now.


def profile(x: np.ndarray, categorical: list[int]) -> bytes:
    """Return the histograms of train's features, as they are stored with a model."""
    size = min(len(x), MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // x.shape[1]))
    sample = x[np.random.default_rng(0).permutation(len(x))[:size]]
    spreads = [_spread_of(values, index in categorical) for index, values in enumerate(sample.T)]
    return json.dumps({"format": FORMAT, "columns": list(map(asdict, spreads))}).encode()


def _spread_of(values: np.ndarray, is_categorical: bool) -> Spread:
    known = np.sort(values[~np.isnan(values)])
    if is_categorical:
        codes, counts = np.unique(known, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
        marks = np.sort(codes[commonest]).tolist()
    elif len(known):
        quantile_rows = np.arange(1, BINS) * len(known) // BINS
        marks = np.unique(known[quantile_rows]).tolist()
    else:
        marks = []
    empty = Spread(marks, is_categorical, counts=[])
    return replace(empty, counts=empty.count(values).tolist())


def drifted(content: bytes, x: np.ndarray) -> list[Drift]:
    """Return the features of `x` that differ from a stored `profile`, the most changed first."""
    stored = json.loads(content)
    require_format(stored["format"], FORMAT, "A model's profile of train")
    drifts = []
    for feature, column in enumerate(stored["columns"]):
        spread = Spread(**column)
        before = np.array(spread.counts)
        now = spread.count(x[:, feature])
        index = _stability_index(before, now, significance=FALSE_ALARM / x.shape[1])
        if index > NOTABLE_INDEX:
            missing = before[-1] / before.sum(), now[-1] / now.sum()
            drifts.append(Drift(feature, index, missing))
    return sorted(drifts, key=lambda drift: -drift.index)


def _stability_index(before: np.ndarray, now: np.ndarray, significance: float) -> float:
    """Return the index between two histograms less its noise, or 0 if chance could explain it."""
    from scipy.stats import chi2

    is_used = before + now > 0
    before = before[is_used]
    now = now[is_used]
    bins = len(before)
    if bins < 2:
        return 0
    # One more row for each bin, spread as all rows are, keeps an empty bin's logarithm finite.
    pooled = (before + now) / (before.sum() + now.sum())
    shares_before = (before + bins * pooled) / (before.sum() + bins)
    shares_now = (now + bins * pooled) / (now.sum() + bins)
    index = float((shares_now - shares_before) @ np.log(shares_now / shares_before))

    # With no drift, the index is this scale times a chi-squared variable.
    scale = float(1 / before.sum() + 1 / now.sum())
    if chi2.sf(index / scale, bins - 1) < significance:
        return index - (bins - 1) * scale
    return 0
