"""Look up counts and target means by group.

A group is a combination of the values of a few columns. A column's `levels` are the sorted values
that it had in training. `~column` stands for a number that is cut into bins, and its `levels` are
the edges between those.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

EXTRA_CODES = 2  # After a column's levels: an unseen value or the top bin, and then a gap.
MOST_LISTED_KEYS = 2**16


def in_table(columns: np.ndarray | int) -> np.ndarray:
    """Return the table's columns behind those of a group, which may be cut into bins."""
    return np.maximum(columns, np.invert(columns))


def places_among(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return each value's place among the sorted `known`, or one past the last if it is new."""
    places = np.searchsorted(known, values)
    is_known = np.append(known, 0)[places] == values
    return np.where(is_known, places, len(known))


class Codes:
    """Each row's place among the levels of a column, worked out once for all lookups."""

    def __init__(self, levels: Mapping[int, np.ndarray], x: np.ndarray) -> None:
        self._levels = levels
        self._x = x
        self._codes: dict[int, np.ndarray] = {}

    def keys(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return a number for each row's group."""
        keys = self._of(columns[0])
        for column in columns[1:]:
            keys = keys * (len(self._levels[column]) + EXTRA_CODES) + self._of(column)
        return keys

    def _of(self, column: int) -> np.ndarray:
        if column not in self._codes:
            values = self._x[:, in_table(column)]
            levels = self._levels[column]
            codes = np.searchsorted(levels, values) if column < 0 else places_among(levels, values)
            codes[np.isnan(values)] = len(levels) + 1
            self._codes[column] = codes
        return self._codes[column]


@dataclass(frozen=True)
class Lookup:
    columns: np.ndarray
    keys: np.ndarray
    values: np.ndarray  # A row for each key, and a last one for a group that is new.

    def apply(self, codes: Codes) -> np.ndarray:
        keys = codes.keys(self.columns)
        if self._places_by_key is None:
            return self.values.take(places_among(self.keys, keys), axis=0)
        return self.values.take(self._places_by_key.take(keys, mode="clip"), axis=0)

    @cached_property
    def _places_by_key(self) -> np.ndarray | None:
        """Each key's place, if they are few enough to list. The last is for any higher key."""
        count = self.keys.max(initial=0) + 2
        if count > MOST_LISTED_KEYS:
            return None
        places = np.full(count, len(self.keys), np.uint16)
        places[self.keys] = np.arange(len(self.keys))
        return places


@dataclass(frozen=True)
class _Index:
    """A lookup whose keys are in a dict."""

    columns: list[int]
    row_by_key: dict[int, int]
    values: np.ndarray


class OneRow:
    """Several lookups, in plain Python. For one row, NumPy's calls would be most of the time."""

    def __init__(self, levels: Mapping[int, np.ndarray], lookups: Sequence[Lookup]) -> None:
        self._code_by_value = {
            column: _numbered(known) for column, known in levels.items() if column >= 0
        }
        self._edges = {column: edges.tolist() for column, edges in levels.items() if column < 0}
        self._code_counts = {column: len(known) + EXTRA_CODES for column, known in levels.items()}
        self._indexes = [
            _Index(lookup.columns.tolist(), _numbered(lookup.keys), lookup.values)
            for lookup in lookups
        ]

    def __call__(self, row: list[float]) -> np.ndarray:
        codes = {}
        for column, code_by_value in self._code_by_value.items():
            code = code_by_value.get(row[column])
            if code is None:
                unseen = len(code_by_value)
                code = unseen + 1 if math.isnan(row[column]) else unseen
            codes[column] = code
        for column, edges in self._edges.items():
            value = row[~column]
            codes[column] = len(edges) + 1 if math.isnan(value) else bisect_left(edges, value)
        features = []
        for index in self._indexes:
            key = 0
            for column in index.columns:
                key = key * self._code_counts[column] + codes[column]
            features.append(index.values[index.row_by_key.get(key, -1)])
        return np.concatenate(features)[None]


def _numbered(values: np.ndarray) -> dict:
    return {value: place for place, value in enumerate(values.tolist())}
