"""Columns that give the label away, as one does that is filled in after the outcome."""

from dataclasses import dataclass, field

import numpy as np

from coord.data.inspection import measures
from coord.data.inspection.sample import Sample, Series

FEWEST_ROWS = 50
FEWEST_FOR_A_THRESHOLD = 400  # In a small table, an honest measurement may part the classes.
SUSPECTS = 50
BINS = 64
CLASSES_LEFT, SPREAD_LEFT = 0.05, 0.02  # The share of a constant's error that one column leaves.
PURE, TELLING = 0.995, 0.5
FEWEST_TELLING = 10
CLEARLY = 7  # Standard errors, which one useless column in 2,000 reaches.


@dataclass(frozen=True)
class Suspicions:
    leaks: list[str] = field(default_factory=list)
    sole_inputs: list[str] = field(default_factory=list)


def found(sample: Sample, features: list[Series]) -> Suspicions:
    if len(sample) < FEWEST_ROWS or not np.ptp(sample.y):
        return Suspicions()
    suspects = _suspects(sample, features)
    leaks = [one for one in suspects if sample.has_classes and _marks_a_class(sample, one)]
    alone = [one for one in suspects if _predicts_alone(sample, one)]
    rest = [one for one in suspects if one not in alone]
    # If nothing else predicts the label, such a column is no outcome of it, but its one input.
    if alone and any(_says_something(sample, one) for one in rest):
        leaks += alone
    else:
        leaks += [one for one in alone if _is_a_copy(sample, one)]
    return Suspicions(
        [one.name for one in features if one in leaks],
        [one.name for one in alone if one not in leaks],
    )


def _suspects(sample: Sample, features: list[Series]) -> list[Series]:
    """Those in whose order the label changes least from row to row."""
    if len(features) <= SUSPECTS:
        return features
    order = np.argsort(np.column_stack([one.values for one in features]), axis=0)
    steps = np.diff(sample.y[order], axis=0)
    roughness = (steps != 0 if sample.has_classes else np.abs(steps)).mean(axis=0)
    return [features[at] for at in np.argsort(roughness, kind="stable")[:SUSPECTS]]


def _marks_a_class(sample: Sample, series: Series) -> bool:
    """Whether it is filled in, or empty, for just one class, as a reason for cancelling is."""
    marks = [series.levels < 0, series.levels >= 0]
    if sample.y.max() == 1 and len(sample) >= FEWEST_FOR_A_THRESHOLD and len(series.sizes):
        commonest = series.sizes.argmax()  # It may stand for none, as a refund of 0 does.
        marks.append((series.levels >= 0) & (series.levels != commonest))
    classes = sample.y.astype(np.intp)
    totals = np.bincount(classes)
    for is_marked in marks:
        counts = np.bincount(classes[is_marked], minlength=len(totals))
        best = counts.argmax()
        is_pure = counts[best] >= max(FEWEST_TELLING, PURE * counts.sum())
        # Rows of a class that nearly all have are pure by chance.
        is_striking = (totals[best] / len(sample)) ** counts[best] < 1e-9
        if is_pure and is_striking and counts[best] >= TELLING * totals[best]:
            return True
    return False


def _predicts_alone(sample: Sample, series: Series) -> bool:
    """A table of the column's values is learnt on half of the rows, and scored on the others."""
    is_learnt = np.random.default_rng(0).permutation(len(sample)) % 2 == 0
    if sample.has_classes:
        is_measured = series.cells != "text" and len(series.sizes) > 10 + sample.y.max()
        if is_measured and len(sample) < FEWEST_FOR_A_THRESHOLD:
            return False
        return _classes_left(sample, series, is_learnt) < CLASSES_LEFT
    if series.cells == "date":  # A label that only grows follows the date.
        return False
    return _spread_left(sample, series, is_learnt) < SPREAD_LEFT


def _classes_left(sample: Sample, series: Series, is_learnt: np.ndarray) -> float:
    classes, bins = sample.y.astype(np.intp), measures.binned(series, BINS)
    if series.cells != "text":  # One threshold may part two classes exactly.
        tops = np.zeros(classes.max() + 1, dtype=int)
        np.maximum.at(tops, classes[is_learnt], series.levels[is_learnt])
        bins = bins + np.searchsorted(np.unique(tops), series.levels)
    counts = np.zeros((bins.max() + 1, classes.max() + 1), dtype=np.float32)
    np.add.at(counts, (bins[is_learnt], classes[is_learnt]), 1)
    prior = counts.sum(axis=0)
    guessed = (counts + prior / (2 * prior.sum())).argmax(axis=1)[bins[~is_learnt]]
    truth = classes[~is_learnt]
    wrong_blindly = np.count_nonzero(truth != prior.argmax())
    return np.count_nonzero(truth != guessed) / wrong_blindly if wrong_blindly >= 5 else 1


def _spread_left(sample: Sample, series: Series, is_learnt: np.ndarray) -> float:
    """Of the label's ranks, so that a copy on another scale is found too."""
    label = Series("", "number", sample.y)
    ranks = _mean_ranks(label)
    bins = measures.binned(series, BINS)
    sums, sizes = (
        np.bincount(bins[is_learnt], w, bins.max() + 1) for w in (ranks[is_learnt], None)
    )
    means = np.where(sizes > 0, sums / np.maximum(sizes, 1), ranks.mean())
    left = np.square(ranks - means[bins])[~is_learnt].mean() / ranks.var()
    if series.cells == "text" or len(series.sizes) < 2:
        return float(left)
    is_known = series.levels >= 0
    if is_known.mean() < TELLING or not np.ptp(ranks[is_known]):
        return float(left)
    correlation = np.corrcoef(_mean_ranks(series)[is_known], ranks[is_known])[0, 1]
    return float(min(left, 1 - correlation**2))


def _mean_ranks(series: Series) -> np.ndarray:
    return np.asarray((np.cumsum(series.sizes) - series.sizes / 2)[series.levels])


def _says_something(sample: Sample, series: Series) -> bool:
    coarse = measures.binned(series, 4)
    return measures.clustering(coarse, sample.targets).errors >= CLEARLY


def _is_a_copy(sample: Sample, series: Series) -> bool:
    """Whether it has just one value for each class, as the label under other names does."""
    return sample.has_classes and len(series.sizes) == len(np.unique(sample.y))
