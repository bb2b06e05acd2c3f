"""Counts and target means, by group.

A group is a combination of the values of one to three columns.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coord.storage import Matrix

SMOOTHING = 5  # A group's mean is shrunk toward the table's, as if by this many rows.
MOST_CLASSES = 6  # Only the commonest get a target mean.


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
    columns: np.ndarray
    keys: np.ndarray
    values: np.ndarray  # A row for each key, and a last one for a group that is new.

    def apply(self, codes: Codes) -> np.ndarray:
        return np.asarray(self.values[_places(self.keys, codes.keys(self.columns))])


class OneRow:
    """Several lookups, in plain Python. For one row, NumPy's calls would be most of the time."""

    def __init__(self, levels: Mapping[int, np.ndarray], lookups: Sequence[Lookup]) -> None:
        self._places = {
            c: {v: i for i, v in enumerate(known.tolist())} for c, known in levels.items()
        }
        self._sizes = {column: len(known) + 2 for column, known in levels.items()}
        self._values, self._lookups, first = np.concatenate([one.values for one in lookups]), [], 0
        for one in lookups:
            rows = {key: first + place for place, key in enumerate(one.keys.tolist())}
            self._lookups.append((one.columns.tolist(), rows, first + len(rows)))
            first += len(one.values)

    def __call__(self, row: list[float]) -> np.ndarray:
        codes = {c: p.get(row[c], len(p) + (row[c] != row[c])) for c, p in self._places.items()}
        found = []
        for columns, rows, unseen in self._lookups:
            key = 0
            for column in columns:
                key = key * self._sizes[column] + codes[column]
            found.append(rows.get(key, unseen))
        return np.asarray(self._values.take(found, axis=0).reshape(1, -1))


def targets(rows: Matrix, classes: int) -> np.ndarray:
    if classes <= 2:
        return rows.y[:, None]
    commonest = np.argsort(-np.bincount(rows.y.astype(np.intp)), kind="stable")[:MOST_CLASSES]
    return np.asarray(rows.y[:, None] == commonest, dtype=np.float64)


def fit(
    columns: Sequence[int], rows: Matrix, codes: Codes, target: np.ndarray, inner: np.ndarray
) -> tuple[Lookup, np.ndarray]:
    """With the features of `rows`, each from the rows outside its `inner` fold.

    A row's own label therefore enters its features only through the mean of all labels.
    """
    keys, group = np.unique(codes.keys(columns), return_inverse=True)
    weight = np.ones(len(group)) if rows.weight is None else rows.weight / rows.weight.mean()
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
        return np.hstack([means, count]).astype(np.float32)

    outside = statistics(whole[group] - sums[group, inner])
    return Lookup(np.array(columns), keys, statistics(whole)), outside
