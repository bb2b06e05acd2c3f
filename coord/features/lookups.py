"""Statistics by group: counts, target means, and a column's distance from its group's mean.

A group is a combination of the values of one to three columns.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coord.storage import Matrix
from coord.storage.matrices import LARGEST

SMOOTHING = 5  # A group's mean is shrunk toward the table's, as if by this many rows.
MOST_CLASSES = 6  # Only the commonest get a target mean.
TARGET = -1


class Codes:
    """Each row's place among the values that a column has in training."""

    def __init__(self, levels: Mapping[int, np.ndarray], x: np.ndarray) -> None:
        self._codes, self._sizes = {}, {column: len(known) + 2 for column, known in levels.items()}
        for column, known in levels.items():
            self._codes[column] = _places(known, x[:, column]) + np.isnan(x[:, column])

    def keys(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        """A number for each row's group."""
        keys = self._codes[columns[0]]
        for column in columns[1:]:
            keys = keys * self._sizes[column] + self._codes[column]
        return keys


def levels(x: np.ndarray, columns: set[int]) -> dict[int, np.ndarray]:
    return {column: np.unique(x[~np.isnan(x[:, column]), column]) for column in sorted(columns)}


def _places(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """One past the last for a value that is not among the `known`."""
    places = np.searchsorted(known, values)
    is_known = np.append(known, 0)[places] == values
    return np.where(is_known, places, len(known))


@dataclass(frozen=True)
class Lookup:
    about: np.ndarray  # The column that is averaged, or TARGET, and then the group's columns.
    keys: np.ndarray
    values: np.ndarray  # A row for each key, and a last one for a group that is new.

    def apply(self, x: np.ndarray, codes: Codes) -> np.ndarray:
        found = self.values[_places(self.keys, codes.keys(self.about[1:]))]
        return found if self.about[0] == TARGET else x[:, self.about[:1]] - found


def targets(rows: Matrix, classes: int) -> np.ndarray:
    if classes <= 2:
        return rows.y[:, None]
    commonest = np.argsort(-np.bincount(rows.y.astype(np.intp)), kind="stable")[:MOST_CLASSES]
    return np.asarray(rows.y[:, None] == commonest, dtype=np.float64)


def fit(
    about: Sequence[int], rows: Matrix, codes: Codes, target: np.ndarray, inner: np.ndarray
) -> tuple[Lookup, np.ndarray]:
    """With the features of `rows`, each from the rows outside its `inner` fold.

    A row's own label therefore enters its features only through the mean of all labels.
    """
    keys, group = np.unique(codes.keys(about[1:]), return_inverse=True)
    weight = np.ones(len(group)) if rows.weight is None else rows.weight / rows.weight.mean()
    if about[0] != TARGET:
        target = rows.x[:, about[:1]]
        is_known = np.abs(target) < LARGEST
        target, weight = np.where(is_known, target, 0), weight * is_known[:, 0]
    folds = int(inner.max()) + 1
    cell, shape = group * folds + inner, (len(keys) + 1, folds)
    sums = np.stack(
        [np.bincount(cell, w, shape[0] * folds) for w in (weight, *(weight * target.T))], axis=1
    ).reshape(*shape, -1)
    whole = sums.sum(axis=1)
    # One prior for all folds: a prior that differed would tell the booster of each row's fold.
    prior = whole[:, 1:].sum(axis=0) / max(whole[:, 0].sum(), 1e-9)

    def statistics(own: np.ndarray) -> np.ndarray:
        count = own[:, :1]
        means = (own[:, 1:] + SMOOTHING * prior) / (count + SMOOTHING)
        return np.hstack([means, count] if about[0] == TARGET else [means]).astype(np.float32)

    outside = statistics(whole[group] - sums[group, inner])
    lookup = Lookup(np.array(about), keys, statistics(whole))
    return lookup, outside if about[0] == TARGET else rows.x[:, about[:1]] - outside
