"""Counts and target means, by group.

A group is a combination of the values of one to three columns.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coord.storage import Matrix

SMOOTHING = 5  # A group's mean is shrunk toward the table's, as if by this many rows.
MOST_CLASSES = 6  # Only the commonest get a target mean.
LEAST_RECURRENCE = 0.6  # New rows must find their group this often, as a share of how rows do.


class Codes:
    """Each row's place among the values that a column has in training."""

    def __init__(self, levels: Mapping[int, np.ndarray], x: np.ndarray) -> None:
        self._levels, self._x = levels, x
        self._codes: dict[int, np.ndarray] = {}

    def keys(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        """A number for each row's group."""
        keys = self._of(columns[0])
        for column in columns[1:]:
            keys = keys * (len(self._levels[column]) + 2) + self._of(column)
        return keys

    def _of(self, column: int) -> np.ndarray:
        if column not in self._codes:
            values = self._x[:, column]
            self._codes[column] = _places(self._levels[column], values) + np.isnan(values)
        return self._codes[column]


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
    """Fit a lookup, and give the features of `rows` with it.

    A row's means come from the rows outside its `inner` fold, so its own label enters them only
    through the mean of all labels. Its count knows no label, and is the one that a new row gets:
    a count of fewer rows would put every new row above the range that the trees were grown on.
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

    counts = np.bincount(group, weight > 0, len(keys) + 1)

    def features(totals: np.ndarray, count: np.ndarray) -> np.ndarray:
        means = (totals[:, 1:] + SMOOTHING * prior) / (totals[:, :1] + SMOOTHING)
        return np.column_stack([means, count]).astype(np.float32)

    outside = features(whole[group] - sums[group, inner], counts[group])
    return Lookup(np.array(columns), keys, features(whole, counts)), outside


def recurs(trained: np.ndarray, held: np.ndarray) -> bool:
    """Say whether held-out rows find their groups' keys about as often as training rows do.

    Under a random split they do: a new row has a known key as often as a training row shares its
    key with another. A date's groups do not recur in later rows, nor an entity's in new entities.
    A model would learn to trust their means, and then get none.
    """
    keys, counts = np.unique(trained, return_counts=True)
    shared = counts[counts > 1].sum() / len(trained)
    found = np.mean(_places(keys, held) < len(keys))
    chance = 2 * np.sqrt(shared * (1 - shared) / len(held))
    return bool(found + chance + 1 / len(held) >= LEAST_RECURRENCE * shared)
