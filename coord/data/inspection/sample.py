"""Some rows of the training table as numbers, before any of its columns is encoded."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import cell_types, copies, times
from coord.data.cell_types import Cells
from coord.data.columns import Column
from coord.data.inspection import names
from coord.errors import InputError

FEWEST_ROWS = 500
USUAL_ROWS = 10_000
USUAL_CELLS = 500_000
MOST_CELLS = 10_000_000
LEAST_SHARE = 0.01  # Of a long table, or the sample would hold no two rows of one customer.

MOST_CLASSES = 10
OUTLIER_QUANTILES = (0.005, 0.995)
TEXTS_MATCHED = 200
MOSTLY = 0.9


def places(rows: int, width: int) -> np.ndarray:
    """Return the rows to sample from a table of this size, in the table's order."""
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
    values: np.ndarray  # For text, each cell's place in `texts`. NaN is a missing cell.
    texts: pa.Array | None = None  # The distinct ones.

    @cached_property
    def known(self) -> np.ndarray:
        """The values that are not missing."""
        return np.asarray(self.values[~np.isnan(self.values)])

    @cached_property
    def levels(self) -> np.ndarray:
        """Each cell's rank among the distinct values, or -1 if it is missing."""
        _, ranks = np.unique(self.known, return_inverse=True)
        levels = np.full(len(self.values), -1)
        levels[~np.isnan(self.values)] = ranks
        return levels

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many rows have each distinct value."""
        _, counts = np.unique(self.known, return_counts=True)
        return counts

    @property
    def distinct(self) -> int:
        """How many different values there are."""
        return len(self.sizes)

    @cached_property
    def is_whole(self) -> bool:
        return self.cells == "number" and not (self.known % 1).any()

    @cached_property
    def as_times(self) -> np.ndarray | None:
        """The values as points or parts of time, if they can be read so."""
        if self.texts is None:
            return self.values if self.cells in ("number", "date") else None
        time_of_level = times.of_text(pa.chunked_array([self.texts]))
        if time_of_level is None:
            return None
        return np.where(self.levels < 0, np.nan, time_of_level[self.levels])

    def mostly_matches(self, pattern: str) -> bool:
        if self.texts is None or not len(self.texts):
            return False
        matches = pc.match_substring_regex(self.texts[:TEXTS_MATCHED], pattern)
        return bool(pc.mean(matches).as_py() > MOSTLY)


@dataclass(frozen=True)
class Sample:
    series: dict[str, Series]
    y: np.ndarray
    has_classes: bool
    table_rows: int  # Of the whole table.

    @classmethod
    def of(cls, table: pa.Table, y: np.ndarray, has_classes: bool, table_rows: int) -> "Sample":
        """Return the sampled rows as numbers.

        A column that cannot be read is passed over: it is dropped, or encoding will name it.
        """
        series = {}
        for name, array in zip(table.column_names, table.columns, strict=True):
            with suppress(InputError):
                series[name] = _read_series(name, array)
        return cls(series, y, has_classes, table_rows)

    def __len__(self) -> int:
        return len(self.y)

    def among(self, wanted: Collection[str]) -> list[Series]:
        """Return those of the wanted columns that the sample has, each once."""
        return [self.series[name] for name in dict.fromkeys(wanted) if name in self.series]

    def companions(self, series: Series) -> float:
        """Return how many other rows of the whole table share a row's value, on average."""
        sizes = series.sizes
        in_sample = float(sizes @ (sizes - 1)) / max(1, sizes.sum())
        return in_sample * self.table_rows / len(self)

    def has_copies(self, features: list[str]) -> bool:
        """Tell whether more rows agree in all of these columns than chance would explain."""
        compared = self.among(features)
        if not compared:
            return False
        prints = copies.of_columns(series.values for series in compared)
        if len(np.unique(prints)) == len(prints):
            return False
        chance = 1.0  # That two rows agree in every feature, if the features are independent.
        for series in compared:
            sizes = np.bincount(series.levels + 1)
            chance *= float(sizes @ sizes) / len(self) ** 2
        return copies.are_present(prints, chance, self.targets)

    @cached_property
    def targets(self) -> np.ndarray:
        """The label as centred columns: one for each common class, or a number without outliers."""
        if self.has_classes:
            class_sizes = np.bincount(self.y.astype(np.intp))
            wanted = MOST_CLASSES if len(class_sizes) > 2 else 1
            commonest = np.argsort(-class_sizes, kind="stable")[:wanted]
            targets = (self.y[:, None] == commonest).astype(float)
        else:
            low, high = np.quantile(self.y, OUTLIER_QUANTILES)
            clipped = np.clip(self.y, low, high) if low < high else self.y
            targets = clipped[:, None]
        return np.asarray(targets - targets.mean(axis=0))


def _read_series(name: str, array: pa.ChunkedArray) -> Series:
    cells = cell_types.cells_of(name, array)
    if cells != "text":
        return Series(name, cells, Column(name=name, cells=cells).encode(array))
    cleaned = cell_types.cleaned(array).cast(pa.string())
    texts = pc.unique(cleaned.drop_null())
    codes = pc.index_in(cleaned, texts).cast(pa.float64())
    series = Series(name, cells, np.asarray(codes.to_numpy(), dtype=float), texts)
    if not names.is_of_a_key(name) and series.as_times is None:
        cell_types.check_text(name, array)  # Numbers with a stray word must not pass for a key.
    return series
