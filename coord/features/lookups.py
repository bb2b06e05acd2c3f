"""Fit counts and target means, by group."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from coord.portable.features.lookups import EXTRA_CODES, Codes, Lookup, places_among
from coord.schema.recipes import MOST_CLASSES
from coord.storage import Matrix

SMOOTHING = 5  # A group's mean is shrunk toward the table's, as if by this many rows.
LEAST_RECURRENCE = 0.6  # New rows must find their group this often, as a share of how rows do.
LEAST_WEIGHT = 1e-9
BINS = 6


def levels(x: np.ndarray, columns: set[int]) -> dict[int, np.ndarray]:
    """Return the sorted values of each of those columns."""
    return {column: np.unique(x[~np.isnan(x[:, column]), column]) for column in sorted(columns)}


def edges(values: np.ndarray) -> np.ndarray:
    """Return the edges of a few bins of about equal rows. Each lies between two of the values."""
    finite = values[np.isfinite(values)]
    distinct = np.unique(finite)
    if len(distinct) < 2:
        return np.zeros(1)
    places = np.arange(len(distinct) - 1)
    if len(distinct) > BINS:
        tops = np.quantile(finite, np.arange(1, BINS) / BINS, method="lower")
        places = np.unique(np.minimum(np.searchsorted(distinct, tops), places[-1]))
    return np.asarray(distinct[places] / 2 + distinct[places + 1] / 2)


def has_keys(columns: Sequence[int], levels: Mapping[int, np.ndarray]) -> bool:
    """Say whether the groups of those columns are few enough to be numbered in 64 bits."""
    return math.prod(len(levels[column]) + EXTRA_CODES for column in columns) < 2**63


def targets(rows: Matrix, classes: int) -> np.ndarray:
    """Return the columns to take means of: the label, or an indicator for each common class."""
    if classes <= 2:
        return rows.y[:, None]
    sizes = np.bincount(rows.y.astype(np.intp))
    commonest = np.argsort(-sizes, kind="stable")[:MOST_CLASSES]
    return np.asarray(rows.y[:, None] == commonest, dtype=np.float64)


def fit(
    columns: Sequence[int], rows: Matrix, codes: Codes, target: np.ndarray, inner: np.ndarray
) -> tuple[Lookup, np.ndarray]:
    """Fit a lookup, and give the features of `rows` with it.

    A row's means come from the rows outside its `inner` fold, so its own label enters them only
    through the mean of all labels. Its count knows no label, and is the one that a new row gets:
    a count of fewer rows would put every new row above the range that the trees were grown on.
    """
    keys, group = np.unique(codes.keys(columns), return_inverse=True)
    groups = len(keys) + 1  # The last is for a group that is new.
    folds = int(inner.max()) + 1
    weight = np.ones(len(group)) if rows.weight is None else rows.weight / rows.weight.mean()

    # By group and fold: the sum of the weights, and then the weighted sum of each target.
    cell = group * folds + inner
    summands = weight, *(weight * target.T)
    sums = [np.bincount(cell, summand, groups * folds) for summand in summands]
    fold_sums = np.stack(sums, axis=1).reshape(groups, folds, -1)
    group_sums = fold_sums.sum(axis=1)

    # One prior for all folds: a prior that differed would tell the booster of each row's fold.
    prior = group_sums[:, 1:].sum(axis=0) / max(group_sums[:, 0].sum(), LEAST_WEIGHT)
    counts = np.bincount(group, weight > 0, groups)
    lookup = Lookup(np.array(columns), keys, _features(group_sums, counts, prior))
    sums_outside_fold = group_sums[group] - fold_sums[group, inner]
    return lookup, _features(sums_outside_fold, counts[group], prior)


def _features(sums: np.ndarray, counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    means = (sums[:, 1:] + SMOOTHING * prior) / (sums[:, :1] + SMOOTHING)
    return np.column_stack([means, counts]).astype(np.float32)


def recurs(trained: np.ndarray, held: np.ndarray) -> bool:
    """Say whether held-out rows find their groups' keys about as often as training rows do.

    Under a random split they do: a new row has a known key as often as a training row shares its
    key with another. A date's groups do not recur in later rows, nor an entity's in new entities.
    A model would learn to trust their means, and then get none.
    """
    keys, counts = np.unique(trained, return_counts=True)
    expected_share = counts[counts > 1].sum() / len(trained)
    known_share = np.mean(places_among(keys, held) < len(keys))
    chance = 2 * np.sqrt(expected_share * (1 - expected_share) / len(held))
    return bool(known_share + chance + 1 / len(held) >= LEAST_RECURRENCE * expected_share)
