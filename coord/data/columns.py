"""What one column holds, and how its cells become numbers."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from coord.data.spellings import Matching
from coord.errors import InputError, quoted
from coord.portable import instants
from coord.portable.categories import Lookup, Unmatched
from coord.portable.values import MISSING
from coord.schema import Note, Record
from coord.schema.record import if_set
from coord.storage.matrices import LARGEST

Cells = Literal["number", "boolean", "date", "time", "duration", "text"]
Part = Literal["weekday", "day", "month", "hour"]

_PATTERNS: dict[Cells, str] = {
    "number": r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$",
    "boolean": r"(?i)^(true|false)$",
    "date": r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?$",
    "time": r"^\d\d:\d\d:\d\d\.\d{6}$",  # As `reading` respells one.
    "duration": r"^-?\d{1,5} days( \+?\d\d:[0-5]\d:[0-5]\d(\.\d{1,9})?)?$",  # As pandas writes one.
}
_DURATION = r"(?P<days>\S+) days(?: \+?(?P<h>..):(?P<m>..):(?P<s>.+))?"
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_EXACT = 2**53  # From here on, a float skips whole numbers.
_CODE = r"^0\d+$"
_WRAPPED = r"^0+(\d+)$|^'(.*)'$"
_LOCAL_NUMBER = r"^[-+]?\d+([.,]\d+)*$"
# Signs, units and currencies around digits, and dates in any spelling.
_DISGUISED = r"^([^\pL\d]*\d[^\pL]*(\s?\pL{1,5})?|[^\pL]*\pL{3,9}[^\pL]+\d{2,4})$"


class Column(Record):
    name: str
    cells: Cells
    categories: list[str] | None = None  # As train spells them. A cell's code is its index here.
    # Of a date. Left out while it is None, so that the hash of an encoding without it is as it was.
    part: Part | None = Field(None, exclude_if=lambda part: part is None)
    origin: float = if_set(0)  # Taken off each number, for a booster that has only 32 bits.
    aspect: str | None = if_set(None)  # Of free text: one of the titles that its `Text` has.
    zone: str | None = if_set(None)  # Of a date's part: the zone whose clock it is read from.
    matching: Matching | None = if_set(None)  # How a cell finds its category, if not as spelt.
    fill: float | None = if_set(None)  # The feature in place of NaN, where train had no gaps.

    @property
    def title(self) -> str:
        return f"{self.name} ({part})" if (part := self.part or self.aspect) else self.name

    @property
    def kind(self) -> str:
        return "category" if self.categories is not None else "number" if self.part else self.cells

    def encode(self, array: pa.ChunkedArray, first_row: int = 0) -> np.ndarray:
        """Float64, with NaN for a missing cell or an unseen category."""
        values = self._values(array, first_row)
        return values - self.origin if self.origin else values

    def _values(self, array: pa.ChunkedArray, first_row: int) -> np.ndarray:
        if self.cells == "number" and self.categories is None and pa.types.is_float64(array.type):
            numbers = np.clip(array.to_numpy(), -LARGEST, LARGEST)
            numbers[np.isnan(numbers)] = np.nan  # One kind of NaN, for the hash.
            return np.asarray(numbers)
        if self.cells == "time" and pa.types.is_time(array.type):
            return _floats(array.cast(pa.time64("us"), safe=False).cast(pa.int64())) / 3600e6
        if self.cells == "duration" and pa.types.is_duration(array.type):
            whole, rest = np.divmod(_ticks(array), per_second := _TICKS[array.type.unit])
            return np.where(array.is_null(), np.nan, np.round(whole + rest / per_second, 6))
        is_coded = self.cells == "text" or self.categories is not None
        if is_coded and pa.types.is_string(array.type) and len(array) > 1000:
            cells = pc.unique(array)  # Each distinct cell is cleaned and looked up once.
            if len(cells) < len(array):
                codes = self.encode(pa.chunked_array([cells]))
                return np.asarray(codes[np.asarray(pc.index_in(array, cells))])
        if self.matching:
            return self._matched(array)
        array = cleaned(array, keep=self.categories or ())
        if self.categories is None:
            numbers = np.clip(self._numbers(array, first_row), -LARGEST, LARGEST)
            return _part_of(numbers, self.part, self.zone) if self.part else numbers
        keys, known = map(self._keys, (array, pa.chunked_array([self.categories], pa.string())))
        codes = pc.index_in(keys, value_set=known, skip_nulls=True)
        if self.cells == "text" and codes.null_count > keys.null_count:
            bare, known = map(_bare, (keys, known))
            if len(pc.unique(known)) == len(known):
                codes = pc.coalesce(codes, pc.index_in(bare, value_set=known, skip_nulls=True))
        return _floats(codes)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.categories or [], self.matching)

    def _matched(self, array: pa.ChunkedArray) -> np.ndarray:
        """Arrow finds the cells that are spelt as in train, and Python looks at the others."""
        cells = self._as_given(array)
        codes = np.full(len(cells), np.nan)
        if pa.types.is_string(cells.type):
            codes = _floats(pc.index_in(cells, pa.array(self.categories, pa.string()))).copy()
        rows = np.flatnonzero(np.isnan(codes) & np.asarray(cells.is_valid()))
        if len(rows):
            others = pc.unique(cells.take(rows))
            with self._explained():
                found = np.array([self._lookup.code(value) for value in others.to_pylist()])
            codes[rows] = found[np.asarray(pc.index_in(cells.take(rows), others))]
        return codes

    def _as_given(self, array: pa.ChunkedArray) -> pa.ChunkedArray:
        """Return its cells `cleaned`, but each as the value that its user sees."""
        if pa.types.is_nested(array.type):
            raise InputError(f"column {quoted(self.name)} holds {array.type}. Write it as text.")
        if pa.types.is_float32(array.type):
            array = array.cast(pa.string()).cast(pa.float64())
        if pa.types.is_temporal(array.type):
            return array
        return cleaned(array, keep=self.categories or ())

    def unseen(self, array: pa.ChunkedArray) -> tuple[dict[Any, int], int]:
        """Count its cells that have no category, by value, and all that are not missing."""
        values, counts = pc.value_counts(self._as_given(array).drop_null()).flatten()
        is_unseen = np.isnan(self.encode(pa.chunked_array([values])))
        pairs = values.filter(is_unseen).to_pylist(), counts.filter(is_unseen).to_pylist()
        return dict(zip(*pairs, strict=True)), pc.sum(counts, min_count=0).as_py()

    def check_unseen(self, unseen: dict[Any, int], filled: int) -> None:
        """Refuse a column that names its categories in another way than train does."""
        with self._explained():
            self._lookup.check(unseen, filled)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Unmatched as error:
            raise InputError(f"column {quoted(self.name)} {error}.") from None

    def _keys(self, array: pa.ChunkedArray) -> pa.ChunkedArray:
        """One key for every spelling of a value, so that 1, "1" and "1.0" are one category."""
        if self.cells == "text":
            return array.cast(pa.string())
        if pa.types.is_string(array.type):
            array = pc.if_else(_matches(array, _PATTERNS[self.cells]), array, None)
        return pa.chunked_array([pa.array(self._numbers(array) + 0.0, from_pandas=True)])

    def _numbers(self, array: pa.ChunkedArray, first_row: int = 0) -> np.ndarray:
        is_stamp = pa.types.is_timestamp(array.type) or pa.types.is_date(array.type)
        is_typed = not pa.types.is_string(array.type) and array.null_count < len(array)
        if is_typed and (is_stamp != (self.cells == "date") or self.cells == "duration"):
            raise InputError(
                f"column {quoted(self.name)} holds {array.type}, and in train each cell is a "
                f"{self.cells}. Write it as train does."
            )
        if array.null_count == len(array):
            return np.full(len(array), np.nan)
        if pa.types.is_string(array.type):
            row = pc.index(_matches(array, _PATTERNS[self.cells]), False).as_py()
            if row >= 0:
                raise InputError(
                    f"column {quoted(self.name)}, row {first_row + row + 1}: "
                    f"{quoted(array[row].as_py())} is not a {self.cells}, as in train. Correct the "
                    "cell, or leave it empty."
                )
        try:
            if self.cells == "date":
                ticks = array.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
                return _floats(ticks) / 86_400e6
            if self.cells == "time" and pa.types.is_string(array.type):
                days = pc.binary_join_element_wise("1970-01-01", array, " ").cast("timestamp[us]")
                return _floats(days.cast(pa.int64())) / 3600e6
            if self.cells == "duration":
                return _seconds(array)
            if self.cells == "boolean" and pa.types.is_string(array.type):
                array = array.cast(pa.bool_())
            return _floats(array)
        except pa.ArrowException as error:
            raise InputError(
                f"column {quoted(self.name)} is not a {self.cells}: {error}. Correct its cells."
            ) from None


def _bare(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Excel and pandas take a code's leading zeros off, and readers differ on single quotes.

    Text that was pasted may have no-break spaces, or accents apart from their letters.
    """
    spaced = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFD"), r"\p{Zs}+", " ")
    return pc.replace_substring_regex(spaced, _WRAPPED, r"\1\2")


def fit(
    name: str, array: pa.ChunkedArray, cells: Cells, as_category: bool, keep: Collection[str] = ()
) -> Column:
    """`keep` has the spellings of a missing cell that are categories here."""
    if cells in ("time", "duration") or (cells != "text" and not as_category):
        return Column(name=name, cells=cells)
    values = pa.chunked_array([_distinct(array, keep)])
    if cells == "number" and _differ_only_as_text(values):
        cells = "text"
    column = Column(name=name, cells=cells)
    is_typed_boolean = pa.types.is_boolean(values.type)
    names = (values if is_typed_boolean else values.cast(pa.string())).to_pylist()
    spellings = dict(zip(column._keys(values).to_pylist(), map(str, names), strict=True))
    return Column(name=name, cells=cells, categories=[spellings[key] for key in sorted(spellings)])


def _differ_only_as_text(values: pa.ChunkedArray) -> bool:
    """Whether floats would confuse these codes, as 1.1 with 1.10. Only 1 and 1.0 are the same."""
    if pa.types.is_floating(values.type):
        return False
    texts = pc.unique(pc.replace_substring_regex(values.cast(pa.string()), r"^(-?\d+)\.0$", r"\1"))
    numbers = _floats(texts)
    return len(np.unique(numbers)) < len(texts) or bool((np.abs(numbers) >= _EXACT).any())


def _ticks(durations: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(durations.cast(pa.int64()).fill_null(0))


def _seconds(durations: pa.ChunkedArray) -> np.ndarray:
    found = pc.extract_regex(durations, _DURATION)
    each = (pc.replace_substring_regex(pc.struct_field(found, i), "^$", "0") for i in range(4))
    days, hours, minutes, seconds = map(_floats, each)
    return np.round(86_400 * days + 3600 * hours + 60 * minutes + seconds, 6)


def parts(column: Column, array: pa.ChunkedArray, zone: str | None = None) -> list[Column]:
    """What repeats in a date, which trees cannot find. Only if train spans a whole period."""
    if column.cells != "date" or column.categories is not None:
        return []
    days = column.encode(array)
    days = np.unique(days[~np.isnan(days)])
    periods: dict[Part, int] = {"weekday": 7, "day": 31, "month": 365, "hour": 1}
    return [
        Column(name=column.name, cells="date", part=part, zone=zone)
        for part, period in periods.items()
        if len(days) and np.ptp(days) > period and np.ptp(_part_of(days, part, zone))
    ]


def _part_of(days: np.ndarray, part: Part, zone: str | None) -> np.ndarray:
    is_known = ~np.isnan(days)
    seconds = np.round(np.where(is_known, days, 0) * 86_400).astype(np.int64)
    if zone:
        seconds += instants.offsets(seconds, zone)
    date = (seconds // 86_400).astype("datetime64[D]")
    values = {
        "weekday": lambda: (seconds // 86_400 + 3) % 7,  # From Monday.
        "day": lambda: (date - date.astype("datetime64[M]")).astype(np.int64) + 1,
        "month": lambda: date.astype("datetime64[M]").astype(np.int64) % 12 + 1,
        "hour": lambda: seconds % 86_400 / 3600,
    }[part]()
    return np.where(is_known, values, np.nan)


def finite(name: str, array: pa.ChunkedArray, first_row: int = 0) -> np.ndarray:
    """A column that must have a number in every row."""
    found = cells_of(name, array)
    cells: Cells = found if found in ("boolean", "duration") else "number"
    numbers = Column(name=name, cells=cells).encode(array, first_row)
    if count := np.count_nonzero(~(np.abs(numbers) < LARGEST)):
        raise InputError(
            f"column {quoted(name)} is missing or infinite in {count:,} row(s). Give each a number."
        )
    return numbers


def matches(array: pa.ChunkedArray, cells: Cells) -> pa.ChunkedArray:
    """Which cells are spelt the one way that needs no `reading`."""
    return _matches(array, _PATTERNS[cells])


def has_codes(values: pa.ChunkedArray) -> bool:
    return bool(pc.any(are_codes(values)).as_py())


def are_codes(values: pa.ChunkedArray) -> pa.ChunkedArray:
    return _matches(values, _CODE)


def is_text(array: pa.ChunkedArray) -> bool:
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def is_number(text: str) -> bool:
    return re.match(_PATTERNS["number"], text) is not None


def cells_of(name: str, array: pa.ChunkedArray) -> Cells:
    if pa.types.is_floating(array.type):
        return "number"
    if pa.types.is_time(array.type):
        return "time"
    if pa.types.is_duration(array.type):
        return "duration"
    array = pa.chunked_array([_distinct(array)]) if is_text(array) else cleaned(array)
    kind = array.type
    if pa.types.is_boolean(kind):
        return "boolean"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "date"
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "number"
    if not pa.types.is_string(kind):
        raise InputError(f"column {quoted(name)} holds {kind}. Flatten it, or add it to data.drop.")
    values = pc.unique(array.drop_null())
    if has_codes(values):
        return "text"
    for cells, pattern in _PATTERNS.items():
        if pc.all(_matches(values, pattern), min_count=0).as_py():
            return cells
    return "text"


def check_text(name: str, array: pa.ChunkedArray, rows: np.ndarray | None = None) -> Note | None:
    """A text column that is nearly all numbers would train, badly, as categories.

    It is refused. If its numbers are disguised it may well hold codes, and a note is returned.
    `rows` has the place of each cell, if they are picked from a longer column.
    """
    values = _distinct(array)
    if len(values) < 20:
        return None
    is_numeric = pc.or_(_matches(values, _PATTERNS["number"]), _matches(values, _LOCAL_NUMBER))
    looks: list[tuple[Cells, str, bool]] = [
        ("number", "numeric", _nearly_all(is_numeric) and not has_codes(values)),
        ("date", "like dates", _nearly_all(matches(values, "date"))),
    ]
    for cells, wording, is_so in looks:
        if is_so:
            row = pc.index(matches(cleaned(array), cells), False).as_py()
            place = row if rows is None else rows[row]
            raise InputError(
                f"column {quoted(name)} looks {wording}, but row {place + 1} holds "
                f"{quoted(array[row].as_py())}. Correct that cell, list its value in data.missing, "
                "or add the column to data.categorical."
            )
    if not _nearly_all(_matches(values, _DISGUISED)):
        return None
    return Note(
        f"Column {quoted(name)} is read as categories: its cells, such as "
        f"{quoted(values[0].as_py())}, are no amounts or dates that coord knows."
    )


def _distinct(array: pa.ChunkedArray, keep: Collection[str] = ()) -> pa.Array:
    """Its values, without the missing ones. Cleaning is slow, so repeats go first."""
    cells = pc.unique(array) if pa.types.is_string(array.type) else array
    return pc.unique(cleaned(cells, keep).drop_null())


def gaps(array: pa.ChunkedArray) -> int:
    """How many of its cells are missing."""
    if pa.types.is_floating(array.type):
        return int(np.count_nonzero(np.isnan(array.to_numpy())))
    if pa.types.is_string(array.type):
        values, counts = pc.value_counts(array).flatten()
        return int(pc.sum(counts.filter(cleaned(values).is_null()), min_count=0).as_py())
    return int(cleaned(array).null_count)


def _nearly_all(mask: pa.ChunkedArray) -> bool:
    return bool(pc.mean(mask).as_py() >= 0.95)


def cleaned(array: pa.ChunkedArray, keep: Collection[str] = ()) -> pa.ChunkedArray:
    """Plain strings without padding, and null for every spelling of a missing cell but `keep`."""
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    kind = array.type
    if pa.types.is_floating(kind):
        array = array.cast(pa.float64())
        return pc.if_else(pc.is_nan(array), None, array)
    if pa.types.is_time(kind) or pa.types.is_duration(kind):
        return array.cast(pa.int32() if pa.types.is_time32(kind) else pa.int64())
    if is_text(array):
        text = pc.utf8_trim_whitespace(array.cast(pa.string()))
        marks = pa.array([gap for gap in MISSING if not gap or gap not in keep])
        return pc.if_else(pc.is_in(text, value_set=marks), None, text)
    return array


def _matches(array: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(array, pattern)


def _floats(array: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(array.cast(pa.float64(), safe=False).to_numpy(), dtype=np.float64)
