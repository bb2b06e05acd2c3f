"""Encoded rows in memory: the features, the labels and whatever else goes with each row."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Matrix:
    x: np.ndarray  # Or a CSR matrix of SciPy's.
    y: np.ndarray
    weight: np.ndarray | None = None
    margin: np.ndarray | None = None  # For several classes, a column for each.
    group: np.ndarray | None = None  # A number for each row's query. A query's rows are together.
    fold: np.ndarray | None = None  # The fold that holds each row out. -1 for none.
    # Features that are fitted to the labels, as each fold trains on them. A record for each row:
    # its field "f3" has a value of feature 3 for each fold, or NaN where `x` holds for all.
    by_fold: np.ndarray | None = None
    # Rows that share a number are alike: copies, one subject's, or those of one stretch of time.
    cluster: np.ndarray | None = None

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the fields that are set, by name."""
        return {name: array for name, array in vars(self).items() if array is not None}

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.x, np.ndarray)

    def take(self, rows: np.ndarray | slice) -> "Matrix":
        return Matrix(**{name: array[rows] for name, array in self.arrays().items()})

    def labels(self) -> "Matrix":
        """Return the rows without their features, which every subset would copy."""
        return replace(self, x=np.empty((len(self.y), 0)), by_fold=None)

    def with_dense_features(self) -> "Matrix":
        """Return the rows with the features that can be read by column. Sparse rows have none."""
        return self.labels() if self.is_sparse else self

    def as_seen_by(self, fold: int) -> "Matrix":
        """Return the rows with the features that this fold trains on."""
        if self.by_fold is None:
            return self
        x = self.x.copy()
        for name in self.by_fold.dtype.names or ():
            feature = int(name.removeprefix("f"))
            values = self.by_fold[name][:, fold]
            np.copyto(x[:, feature], values, where=~np.isnan(values))
        return replace(self, x=x, by_fold=None)

    def joined(self, other: "Matrix") -> "Matrix":
        """Return these rows and then the other's, whose queries get new numbers."""
        if self.group is not None and other.group is not None:
            other = replace(other, group=other.group + self.group.max() + 1)
        return stacked([self, other])

    @property
    def units(self) -> np.ndarray:
        """A number from 0 for each row, which it shares with the rows that must stay with it."""
        if self.group is not None:
            starts_a_query = np.diff(self.group, prepend=self.group[0]) != 0
            return np.cumsum(starts_a_query)
        if self.cluster is not None:
            return np.unique(self.cluster, return_inverse=True)[1]
        return np.arange(len(self.y))

    @property
    def query_sizes(self) -> np.ndarray | None:
        if self.group is None:
            return None
        edges = np.flatnonzero(np.diff(self.group, prepend=np.nan, append=np.nan))
        return np.diff(edges)

    @property
    def ends(self) -> np.ndarray:
        """Each feature's least value, and in a second row its greatest."""
        return np.array([np.fmin.reduce(self.x), np.fmax.reduce(self.x)])

    def digest(self) -> str:
        """Return the hash of the content, which does not depend on how it is stored."""
        content = hashlib.sha256(repr(self.x.shape).encode())
        for name, array in self.arrays().items():
            if name not in ("x", "y"):
                content.update(name.encode())
            for buffer in _buffers(array):
                content.update(np.ascontiguousarray(buffer).data)
        return content.hexdigest()


def by_fold(features: dict[int, np.ndarray]) -> np.ndarray:
    """Make `Matrix.by_fold` from each feature's values, by row and fold."""
    rows, folds = next(iter(features.values())).shape
    records = np.empty(rows, [(f"f{place}", np.float64, (folds,)) for place in features])
    for place, values in features.items():
        records[f"f{place}"] = values
    return records


def stacked(batches: Sequence[Matrix]) -> Matrix:
    """Return the rows of all the batches, in order."""
    arrays = {}
    for name in batches[0].arrays():
        arrays[name] = concatenated([getattr(batch, name) for batch in batches])
    return Matrix(**arrays)


def concatenated(arrays: Sequence[Any]) -> Any:
    """Join NumPy arrays, or CSR matrices, along their rows."""
    if isinstance(arrays[0], np.ndarray):
        return np.concatenate(arrays)
    from scipy import sparse

    return sparse.vstack(arrays, "csr")


def _buffers(array: Any) -> list[np.ndarray]:
    if isinstance(array, np.ndarray):
        return [array]
    return [array.indptr.astype(np.int64), array.indices.astype(np.int32, copy=False), array.data]
