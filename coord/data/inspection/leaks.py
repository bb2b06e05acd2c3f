"""Columns that give the label away, as one does that is filled in after the outcome."""

from dataclasses import dataclass, field

import numpy as np

from coord.data.inspection import measures
from coord.data.inspection.sample import Sample, Series

FEWEST_ROWS = 50
MOST_SUSPECTS = 50
FEWEST_FOR_A_THRESHOLD = 400  # In a small table, an honest measurement may part the classes.
MEASUREMENT_VALUES = 10  # A column is a measurement if it has so many more values than classes.

# A column predicts alone if it leaves under this share of a constant's error.
CLASS_ERROR_LEFT = 0.05
RANK_ERROR_LEFT = 0.02
BINS = 64
FEWEST_BLIND_ERRORS = 5
FEWEST_FILLED = 0.5  # The share of rows that a column needs for its correlation to count.

# Marked rows give a class away if they are so many, this pure, and this share of the class.
FEWEST_MARKED = 10
PURE = 0.995
SHARE_OF_CLASS = 0.5
BY_CHANCE = 1e-9

COARSE_BINS = 4
CLEARLY = 7  # Standard errors, which one useless column in 2,000 reaches.


@dataclass(frozen=True)
class Suspicions:
    leaks: list[str] = field(default_factory=list)
    sole_inputs: list[str] = field(default_factory=list)  # The label follows these and no others.


def find(sample: Sample, features: list[Series]) -> Suspicions:
    """Return the features that predict the label too well."""
    if len(sample) < FEWEST_ROWS or not np.ptp(sample.y):
        return Suspicions()
    suspects = _suspects(sample, features)
    leaks = []
    if sample.has_classes:
        leaks = [series for series in suspects if _marks_a_class(sample, series)]
    sufficient = [series for series in suspects if _predicts_alone(sample, series)]
    others = [series for series in suspects if series not in sufficient]
    # If nothing else predicts the label, such a column is no outcome of it, but its one input.
    if sufficient and any(_predicts_at_all(sample, series) for series in others):
        leaks += sufficient
    else:
        leaks += [series for series in sufficient if _is_the_label_renamed(sample, series)]
    return Suspicions(
        leaks=[series.name for series in features if series in leaks],
        sole_inputs=[series.name for series in sufficient if series not in leaks],
    )


def _suspects(sample: Sample, features: list[Series]) -> list[Series]:
    """Return the features in whose order the label changes least from row to row."""
    if len(features) <= MOST_SUSPECTS:
        return features
    orders = np.argsort(np.column_stack([series.values for series in features]), axis=0)
    steps = np.diff(sample.y[orders], axis=0)
    changes = steps != 0 if sample.has_classes else np.abs(steps)
    smoothest = np.argsort(changes.mean(axis=0), kind="stable")[:MOST_SUSPECTS]
    return [features[index] for index in smoothest]


def _marks_a_class(sample: Sample, series: Series) -> bool:
    """Tell whether it is filled in, or empty, for just one class, as a reason for cancelling is."""
    is_filled = series.levels >= 0
    if _are_one_class(sample, ~is_filled) or _are_one_class(sample, is_filled):
        return True
    is_binary = sample.y.max() == 1
    if not is_binary or len(sample) < FEWEST_FOR_A_THRESHOLD or not series.distinct:
        return False
    commonest = series.sizes.argmax()  # It may stand for none, as a refund of 0 does.
    return _are_one_class(sample, is_filled & (series.levels != commonest))


def _are_one_class(sample: Sample, is_marked: np.ndarray) -> bool:
    """Tell whether the marked rows are all of one class, and are most of it."""
    classes = sample.y.astype(np.intp)
    class_sizes = np.bincount(classes)
    marked = np.bincount(classes[is_marked], minlength=len(class_sizes))
    top = marked.argmax()
    is_pure = marked[top] >= max(FEWEST_MARKED, PURE * marked.sum())
    is_most_of_class = marked[top] >= SHARE_OF_CLASS * class_sizes[top]
    # Rows of a class that nearly all have are pure by chance.
    chance = (class_sizes[top] / len(sample)) ** marked[top]
    return bool(is_pure and is_most_of_class and chance < BY_CHANCE)


def _predicts_alone(sample: Sample, series: Series) -> bool:
    """Tell whether the column alone, learnt on half of the rows, predicts the other half."""
    is_train = np.random.default_rng(0).permutation(len(sample)) % 2 == 0
    if sample.has_classes:
        has_many_values = series.distinct > MEASUREMENT_VALUES + sample.y.max()
        is_measurement = series.cells != "text" and has_many_values
        if is_measurement and len(sample) < FEWEST_FOR_A_THRESHOLD:
            return False
        return _class_error_left(sample, series, is_train) < CLASS_ERROR_LEFT
    if series.cells == "date":  # A label that only grows follows the date.
        return False
    return _rank_error_left(sample, series, is_train) < RANK_ERROR_LEFT


def _class_error_left(sample: Sample, series: Series, is_train: np.ndarray) -> float:
    """Return the errors of guessing each bin's commonest class, over those of a blind guess."""
    classes = sample.y.astype(np.intp)
    class_count = classes.max() + 1
    bins = measures.binned(series, BINS)
    if series.cells != "text":
        # One threshold may part two classes exactly, so a bin also ends at each class's top value.
        top_levels = np.zeros(class_count, dtype=int)
        np.maximum.at(top_levels, classes[is_train], series.levels[is_train])
        bins = bins + np.searchsorted(np.unique(top_levels), series.levels)

    counts = np.zeros((bins.max() + 1, class_count), dtype=np.float32)
    np.add.at(counts, (bins[is_train], classes[is_train]), 1)
    class_sizes = counts.sum(axis=0)
    tie_breaker = class_sizes / (2 * class_sizes.sum())
    class_of_bin = (counts + tie_breaker).argmax(axis=1)

    truth = classes[~is_train]
    blind_errors = np.count_nonzero(truth != class_sizes.argmax())
    if blind_errors < FEWEST_BLIND_ERRORS:
        return 1
    return np.count_nonzero(truth != class_of_bin[bins[~is_train]]) / blind_errors


def _rank_error_left(sample: Sample, series: Series, is_train: np.ndarray) -> float:
    """Return the share of the variance of the label's ranks that the column leaves.

    With ranks, a copy of the label on another scale is found too. The better of two models
    counts: a mean for each bin, and a line through the column's own ranks.
    """
    ranks = _mean_ranks(Series("", "number", sample.y))
    bins = measures.binned(series, BINS)
    sums = np.bincount(bins[is_train], ranks[is_train], minlength=bins.max() + 1)
    sizes = np.bincount(bins[is_train], minlength=bins.max() + 1)
    bin_means = np.where(sizes > 0, sums / np.maximum(sizes, 1), ranks.mean())
    left_by_bins = float(np.square(ranks - bin_means[bins])[~is_train].mean() / ranks.var())

    if series.cells == "text" or series.distinct < 2:
        return left_by_bins
    is_known = series.levels >= 0
    if is_known.mean() < FEWEST_FILLED or not np.ptp(ranks[is_known]):
        return left_by_bins
    correlation = np.corrcoef(_mean_ranks(series)[is_known], ranks[is_known])[0, 1]
    return min(left_by_bins, float(1 - correlation**2))


def _mean_ranks(series: Series) -> np.ndarray:
    """Return each row's rank. Rows with one value share the middle of theirs."""
    rank_of_level = np.cumsum(series.sizes) - series.sizes / 2
    return np.asarray(rank_of_level[series.levels])


def _predicts_at_all(sample: Sample, series: Series) -> bool:
    bins = measures.binned(series, COARSE_BINS)
    return measures.clustering(bins, sample.targets).errors >= CLEARLY


def _is_the_label_renamed(sample: Sample, series: Series) -> bool:
    """Tell whether a column that predicts the classes has just one value for each."""
    return sample.has_classes and series.distinct == len(np.unique(sample.y))
