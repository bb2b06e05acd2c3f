"""What a column's cells hold, judged by their type and their spelling, and which are missing."""

import re
from collections.abc import Collection
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.errors import InputError, quoted
from coord.portable.values import MISSING
from coord.schema import Note

Cells = Literal["number", "boolean", "date", "time", "duration", "text"]

FEWEST_TO_JUDGE = 20  # Distinct values, before text is taken for misspelt numbers or dates.
NEARLY_ALL = 0.95

_PATTERNS: dict[Cells, str] = {
    "number": r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$",
    "boolean": r"(?i)^(true|false)$",
    "date": r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?$",
    "time": r"^\d\d:\d\d:\d\d\.\d{6}$",  # As the readers respell one.
    "duration": r"^-?\d{1,5} days( \+?\d\d:[0-5]\d:[0-5]\d(\.\d{1,9})?)?$",  # As pandas writes one.
}
_CODE = r"^0\d+$"
_LOCAL_NUMBER = r"^[-+]?\d+([.,]\d+)*$"
# Signs, units and currencies around digits, and dates in any spelling.
_DISGUISED = r"^([^\pL\d]*\d[^\pL]*(\s?\pL{1,5})?|[^\pL]*\pL{3,9}[^\pL]+\d{2,4})$"


def cleaned(array: pa.ChunkedArray, keep: Collection[str] = ()) -> pa.ChunkedArray:
    """Return plain cells without padding, with null for each spelling of a gap but `keep`."""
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
        marks = pa.array([mark for mark in MISSING if mark == "" or mark not in keep])
        return pc.if_else(pc.is_in(text, value_set=marks), None, text)
    return array


def distinct(array: pa.ChunkedArray, keep: Collection[str] = ()) -> pa.Array:
    """Return the cleaned values, without the missing ones."""
    if pa.types.is_string(array.type):
        array = pc.unique(array)  # Cleaning is slow, so repeats go first.
    return pc.unique(cleaned(array, keep).drop_null())


def gaps(array: pa.ChunkedArray) -> int:
    """Count the missing cells."""
    if pa.types.is_floating(array.type):
        return int(np.count_nonzero(np.isnan(array.to_numpy())))
    if pa.types.is_string(array.type):
        values, counts = pc.value_counts(array).flatten()
        is_missing = cleaned(values).is_null()
        return int(pc.sum(counts.filter(is_missing), min_count=0).as_py())
    return int(cleaned(array).null_count)


def matches(array: pa.ChunkedArray, cells: Cells) -> pa.ChunkedArray:
    """Mark the cells that have the standard spelling of that type."""
    return pc.match_substring_regex(array, _PATTERNS[cells])


def are_codes(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Mark the cells that are digits with a leading zero, as a postcode may be."""
    return pc.match_substring_regex(values, _CODE)


def has_codes(values: pa.ChunkedArray) -> bool:
    return bool(pc.any(are_codes(values)).as_py())


def is_text(array: pa.ChunkedArray) -> bool:
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def is_date(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def is_number(text: str) -> bool:
    return re.match(_PATTERNS["number"], text) is not None


def cells_of(name: str, array: pa.ChunkedArray) -> Cells:
    """Say what all cells of a column hold, but for the missing ones."""
    if pa.types.is_floating(array.type):
        return "number"
    if pa.types.is_time(array.type):
        return "time"
    if pa.types.is_duration(array.type):
        return "duration"
    array = pa.chunked_array([distinct(array)]) if is_text(array) else cleaned(array)
    kind = array.type
    if pa.types.is_boolean(kind):
        return "boolean"
    if is_date(kind):
        return "date"
    if is_numeric(kind) or pa.types.is_decimal(kind):
        return "number"
    if not pa.types.is_string(kind):
        raise InputError(f"column {quoted(name)} holds {kind}. Flatten it, or add it to data.drop.")
    values = pc.unique(array.drop_null())
    if has_codes(values):
        return "text"
    for cells in _PATTERNS:
        if pc.all(matches(values, cells), min_count=0).as_py():
            return cells
    return "text"


def check_text(name: str, array: pa.ChunkedArray, rows: np.ndarray | None = None) -> Note | None:
    """Refuse text that is nearly all numbers or dates, which would train badly as categories.

    If its numbers are disguised it may well hold codes, and a note is returned.
    `rows` has the place of each cell, if they are picked from a longer column.
    """
    values = distinct(array)
    if len(values) < FEWEST_TO_JUDGE:
        return None
    is_local_number = pc.match_substring_regex(values, _LOCAL_NUMBER)
    if _nearly_all(pc.or_(matches(values, "number"), is_local_number)) and not has_codes(values):
        raise _odd_cell(name, array, rows, "number")
    if _nearly_all(matches(values, "date")):
        raise _odd_cell(name, array, rows, "date")
    if not _nearly_all(pc.match_substring_regex(values, _DISGUISED)):
        return None
    return Note(
        f"Column {quoted(name)} is read as categories: its cells, such as "
        f"{quoted(values[0].as_py())}, are no amounts or dates that coord knows."
    )


def _odd_cell(
    name: str, array: pa.ChunkedArray, rows: np.ndarray | None, usual: Cells
) -> InputError:
    place = pc.index(matches(cleaned(array), usual), False).as_py()
    row = place if rows is None else rows[place]
    looks = "numeric" if usual == "number" else "like dates"
    return InputError(
        f"column {quoted(name)} looks {looks}, but row {row + 1} holds "
        f"{quoted(array[place].as_py())}. Correct that cell, list its value in data.missing, "
        "or add the column to data.categorical."
    )


def _nearly_all(mask: pa.ChunkedArray) -> bool:
    return bool(pc.mean(mask).as_py() >= NEARLY_ALL)
