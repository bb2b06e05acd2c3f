"""Some rows of the training table as numbers, before any of its columns is encoded."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import columns, times
from coord.data.columns import Cells, Column
from coord.data.inspection import names
from coord.errors import InputError

FEWEST_ROWS, USUAL_ROWS = 500, 10_000
USUAL_CELLS, MOST_CELLS = 500_000, 10_000_000
LEAST_SHARE = 0.01  # Of a long table, or the sample would hold no two rows of one customer.
MOST_CLASSES = 10


def places(rows: int, width: int) -> np.ndarray:
    """The rows to sample, in the table's order."""
    usual = min(USUAL_ROWS, USUAL_CELLS // width)
    of_a_long_table = min(int(LEAST_SHARE * rows), MOST_CELLS // width)
    size = max(FEWEST_ROWS, usual, of_a_long_table)
    if size >= rows:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


@dataclass(frozen=True, eq=False)
class Series:
    """One column of the sample."""

    name: str
    cells: Cells
    values: np.ndarray  # A text has a number of its own. NaN is a missing cell.
    texts: pa.Array | None = None  # The distinct ones, by their numbers.

    @cached_property
    def levels(self) -> np.ndarray:
        """Each cell's rank among the distinct values, or -1 if it is missing."""
        is_known = ~np.isnan(self.values)
        found = np.full(len(self.values), -1)
        found[is_known] = np.unique(self.values[is_known], return_inverse=True)[1]
        return found

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many rows have each distinct value."""
        return np.unique(self.known, return_counts=True)[1]

    @cached_property
    def known(self) -> np.ndarray:
        return np.asarray(self.values[~np.isnan(self.values)])

    @cached_property
    def is_whole(self) -> bool:
        return self.cells == "number" and not (self.known % 1).any()

    @cached_property
    def as_times(self) -> np.ndarray | None:
        """Its values as points or parts of time, if they can be read so."""
        if self.texts is None:
            return self.values if self.cells in ("number", "date") else None
        by_level = times.of_text(pa.chunked_array([self.texts]))
        return None if by_level is None else np.append(by_level, np.nan)[self.levels]

    def mostly_matches(self, pattern: str) -> bool:
        if self.texts is None or not len(self.texts):
            return False
        return bool(pc.mean(pc.match_substring_regex(self.texts[:200], pattern)).as_py() > 0.9)


@dataclass(frozen=True)
class Sample:
    series: dict[str, Series]
    y: np.ndarray
    has_classes: bool
    table_rows: int

    @classmethod
    def of(cls, table: pa.Table, y: np.ndarray, has_classes: bool, table_rows: int) -> "Sample":
        """A column that cannot be read is passed over: it is dropped, or encoding will name it."""
        found = {}
        for name, array in zip(table.column_names, table.columns, strict=True):
            try:
                found[name] = _series(name, array)
            except InputError:
                continue
        return cls(found, y, has_classes, table_rows)

    def __len__(self) -> int:
        return len(self.y)

    def among(self, wanted: Collection[str]) -> list[Series]:
        return [self.series[name] for name in dict.fromkeys(wanted) if name in self.series]

    def companions(self, series: Series) -> float:
        """How many other rows of the whole table share a row's value, on average."""
        sizes = series.sizes
        in_sample = float(sizes @ (sizes - 1)) / max(1, sizes.sum())
        return in_sample * self.table_rows / len(self)

    @cached_property
    def targets(self) -> np.ndarray:
        """The label as centred columns: one for each common class, or a number without outliers."""
        if self.has_classes:
            counts = np.bincount(self.y.astype(np.intp))
            commonest = np.argsort(-counts, kind="stable")[: MOST_CLASSES if len(counts) > 2 else 1]
            found = (self.y[:, None] == commonest).astype(float)
        else:
            low, high = np.quantile(self.y, [0.005, 0.995])
            found = (np.clip(self.y, low, high) if low < high else self.y)[:, None]
        return np.asarray(found - found.mean(axis=0))


def _series(name: str, array: pa.ChunkedArray) -> Series:
    cells = columns.cells_of(name, array)
    if cells != "text":
        return Series(name, cells, Column(name=name, cells=cells).encode(array))
    if not names.is_of_a_key(name) and times.of_text(array) is None:
        columns.check_text(name, array)  # Numbers with a stray word must not pass for a key.
    cleaned = columns.cleaned(array).cast(pa.string())
    texts = pc.unique(cleaned.drop_null())
    codes = pc.index_in(cleaned, texts).cast(pa.float64())
    return Series(name, cells, np.asarray(codes.to_numpy(), dtype=float), texts)
