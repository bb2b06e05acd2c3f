"""One feature of an encoding: how it is fitted on a column, and how it encodes one."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import cell_types, conversions
from coord.data.cell_types import Cells
from coord.data.conversions import Part
from coord.data.spellings import Matching
from coord.errors import InputError, quoted
from coord.portable.categories import Lookup, Unmatched
from coord.portable.values import LARGEST
from coord.schema import Record
from coord.schema.record import if_set

LONG_COLUMN = 1000  # From so many cells on, it pays to encode only the distinct ones.
_EXACT = 2**53  # From here on, a float skips whole numbers.
_ZEROS_OR_QUOTES = r"^0+(\d+)$|^'(.*)'$"
_PERIOD_DAYS: dict[Part, int] = {"weekday": 7, "day": 31, "month": 365, "hour": 1}


class Column(Record):
    name: str
    cells: Cells
    categories: list[str] | None = None  # As train spells them. A cell's code is its index here.
    part: Part | None = if_set(None)  # Of a date.
    origin: float = if_set(0)  # Taken off each number, for a booster that has only 32 bits.
    aspect: str | None = if_set(None)  # Of free text: one of the titles that its `Text` has.
    zone: str | None = if_set(None)  # Of a date's part: the zone whose clock it is read from.
    matching: Matching | None = if_set(None)  # How a cell finds its category, if not as spelt.
    fill: float | None = if_set(None)  # The feature in place of NaN, where train had no gaps.

    @property
    def title(self) -> str:
        detail = self.part or self.aspect
        return f"{self.name} ({detail})" if detail else self.name

    @property
    def kind(self) -> str:
        if self.categories is not None:
            return "category"
        return "number" if self.part else self.cells

    @property
    def is_text_score(self) -> bool:
        """Whether it is a linear model's score of free text, and so fitted to the labels."""
        return self.aspect is not None and self.aspect.startswith("score")

    def encode(self, array: pa.ChunkedArray, first_row: int = 0) -> np.ndarray:
        """Return float64, with NaN for a missing cell or an unseen category."""
        if self.categories is not None:
            return self._codes(array)
        values = self._numbers(array, first_row)
        return values - self.origin if self.origin else values

    def unseen(self, array: pa.ChunkedArray) -> tuple[dict[Any, int], int]:
        """Count the cells that have no category, by value, and all that are not missing."""
        values, counts = pc.value_counts(self._as_given(array).drop_null()).flatten()
        is_unseen = np.isnan(self.encode(pa.chunked_array([values])))
        unseen_values = values.filter(is_unseen).to_pylist()
        unseen_counts = counts.filter(is_unseen).to_pylist()
        filled = pc.sum(counts, min_count=0).as_py()
        return dict(zip(unseen_values, unseen_counts, strict=True)), filled

    def check_unseen(self, unseen: dict[Any, int], filled: int) -> None:
        """Refuse a column that names its categories in another way than train does."""
        with self._naming_the_column():
            self._lookup.check(unseen, filled)

    def _numbers(self, array: pa.ChunkedArray, first_row: int) -> np.ndarray:
        if self.cells == "number" and pa.types.is_float64(array.type):
            numbers = np.clip(array.to_numpy(), -LARGEST, LARGEST)
            numbers[np.isnan(numbers)] = np.nan  # One kind of NaN, for the hash.
            return np.asarray(numbers)
        if self.cells == "time" and pa.types.is_time(array.type):
            return conversions.hours(array)
        if self.cells == "duration" and pa.types.is_duration(array.type):
            return conversions.seconds(array)
        numbers = conversions.numbers(self.name, cell_types.cleaned(array), self.cells, first_row)
        numbers = np.clip(numbers, -LARGEST, LARGEST)
        return conversions.part_of(numbers, self.part, self.zone) if self.part else numbers

    def _codes(self, array: pa.ChunkedArray) -> np.ndarray:
        if pa.types.is_string(array.type) and len(array) > LONG_COLUMN:
            values = pc.unique(array)
            if len(values) < len(array):
                codes = self._codes(pa.chunked_array([values]))
                return np.asarray(codes[np.asarray(pc.index_in(array, values))])
        return self._matched_codes(array) if self.matching else self._spelt_codes(array)

    def _spelt_codes(self, array: pa.ChunkedArray) -> np.ndarray:
        """Find each cell's category by its value, or for text by its spelling."""
        keys = _keys(self.name, cell_types.cleaned(array, keep=self.categories or ()), self.cells)
        known = _keys(self.name, pa.chunked_array([self.categories], pa.string()), self.cells)
        codes = pc.index_in(keys, value_set=known, skip_nulls=True)
        if self.cells == "text" and codes.null_count > keys.null_count:
            bare_known = _bare(known)
            if len(pc.unique(bare_known)) == len(bare_known):
                bare_codes = pc.index_in(_bare(keys), value_set=bare_known, skip_nulls=True)
                codes = pc.coalesce(codes, bare_codes)
        return conversions.floats(codes)

    def _matched_codes(self, array: pa.ChunkedArray) -> np.ndarray:
        """Find with Arrow the cells that are spelt as in train, and with Python the others."""
        cells = self._as_given(array)
        codes = np.full(len(cells), np.nan)
        if pa.types.is_string(cells.type):
            known = pa.array(self.categories, pa.string())
            codes = conversions.floats(pc.index_in(cells, known)).copy()
        rows = np.flatnonzero(np.isnan(codes) & np.asarray(cells.is_valid()))
        if len(rows):
            unmatched = cells.take(rows)
            values = pc.unique(unmatched)
            with self._naming_the_column():
                codes_of_values = np.array(list(map(self._lookup.code, values.to_pylist())))
            codes[rows] = codes_of_values[np.asarray(pc.index_in(unmatched, values))]
        return codes

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.categories or [], self.matching)

    def _as_given(self, array: pa.ChunkedArray) -> pa.ChunkedArray:
        """Return the cells `cleaned`, but each as the value that its user sees."""
        if pa.types.is_nested(array.type):
            raise InputError(f"column {quoted(self.name)} holds {array.type}. Write it as text.")
        if pa.types.is_float32(array.type):
            array = array.cast(pa.string()).cast(pa.float64())
        if pa.types.is_temporal(array.type):
            return array
        return cell_types.cleaned(array, keep=self.categories or ())

    @contextmanager
    def _naming_the_column(self) -> Iterator[None]:
        try:
            yield
        except Unmatched as error:
            raise InputError(f"column {quoted(self.name)} {error}.") from None


def fit(
    name: str, array: pa.ChunkedArray, cells: Cells, as_category: bool, keep: Collection[str] = ()
) -> Column:
    """Fit a column's feature. `keep` has the spellings of a gap that are categories here."""
    if cells in ("time", "duration") or (cells != "text" and not as_category):
        return Column(name=name, cells=cells)
    values = pa.chunked_array([cell_types.distinct(array, keep)])
    if cells == "number" and _differ_only_as_text(values):
        cells = "text"
    keys = _keys(name, values, cells).to_pylist()
    if not pa.types.is_boolean(values.type):  # A boolean is spelt as Python spells it.
        values = values.cast(pa.string())
    spellings = dict(zip(keys, map(str, values.to_pylist()), strict=True))
    return Column(name=name, cells=cells, categories=[spellings[key] for key in sorted(spellings)])


def date_parts(column: Column, array: pa.ChunkedArray, zone: str | None = None) -> list[Column]:
    """Return features for what repeats in a date, which trees cannot find.

    A part is a feature only if it varies, and train spans its whole period.
    """
    if column.cells != "date" or column.categories is not None:
        return []
    days = column.encode(array)
    days = np.unique(days[~np.isnan(days)])
    if not len(days):
        return []
    return [
        Column(name=column.name, cells="date", part=part, zone=zone)
        for part, period in _PERIOD_DAYS.items()
        if np.ptp(days) > period and np.ptp(conversions.part_of(days, part, zone))
    ]


def finite(name: str, array: pa.ChunkedArray, first_row: int = 0) -> np.ndarray:
    """Encode a column that must have a number in every row."""
    cells = cell_types.cells_of(name, array)
    if cells not in ("boolean", "duration"):
        cells = "number"
    numbers = Column(name=name, cells=cells).encode(array, first_row)
    count = np.count_nonzero(~(np.abs(numbers) < LARGEST))
    if count:
        raise InputError(
            f"column {quoted(name)} is missing or infinite in {count:,} row(s). Give each a number."
        )
    return numbers


def _keys(name: str, array: pa.ChunkedArray, cells: Cells) -> pa.ChunkedArray:
    """Return one key for every spelling of a value, so that 1, "1" and "1.0" are one category."""
    if cells == "text":
        return array.cast(pa.string())
    if pa.types.is_string(array.type):
        array = pc.if_else(cell_types.matches(array, cells), array, None)
    numbers = conversions.numbers(name, array, cells) + 0.0  # So that -0 is 0.
    return pa.chunked_array([pa.array(numbers, from_pandas=True)])


def _bare(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Take off what other programs change in a text.

    Excel and pandas take a code's leading zeros off, and readers differ on single quotes.
    Text that was pasted may have no-break spaces, or accents apart from their letters.
    """
    spaced = pc.replace_substring_regex(pc.utf8_normalize(texts, "NFD"), r"\p{Zs}+", " ")
    return pc.replace_substring_regex(spaced, _ZEROS_OR_QUOTES, r"\1\2")


def _differ_only_as_text(values: pa.ChunkedArray) -> bool:
    """Say whether floats would confuse these codes, as 1.1 with 1.10. 1 and 1.0 are the same."""
    if pa.types.is_floating(values.type):
        return False
    texts = pc.unique(pc.replace_substring_regex(values.cast(pa.string()), r"^(-?\d+)\.0$", r"\1"))
    numbers = conversions.floats(texts)
    return len(np.unique(numbers)) < len(texts) or bool((np.abs(numbers) >= _EXACT).any())
