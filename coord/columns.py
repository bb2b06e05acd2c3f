"""What one column holds, and how its cells become numbers."""

import re
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.errors import InputError, quoted
from coord.record import Record

Cells = Literal["number", "boolean", "date", "text"]

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "?")

_PATTERNS: dict[Cells, str] = {
    "number": r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$",
    "boolean": r"(?i)^(true|false)$",
    "date": r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?$",
}
_CODE = r"^0\d+$"
_LOCAL_NUMBER = r"^[-+]?\d+([.,]\d+)*$"
# Signs, units and currencies around digits, and dates in any spelling.
_DISGUISED = r"^([^\pL\d]*\d[^\pL]*(\s?\pL{1,5})?|[^\pL]*\pL{3,9}[^\pL]+\d{2,4})$"
_LARGEST = float(np.finfo(np.float32).max)  # XGBoost refuses anything larger.


class Column(Record):
    name: str
    cells: Cells
    categories: list[str] | None = None  # As train spells them. A cell's code is its index here.

    def encode(self, array: pa.ChunkedArray) -> np.ndarray:
        """Float64, with NaN for a missing cell or an unseen category."""
        array = cleaned(array)
        if self.categories is None:
            return np.clip(self._numbers(array), -_LARGEST, _LARGEST)
        known = pa.chunked_array([self.categories], pa.string())
        codes = pc.index_in(self._keys(array), value_set=self._keys(known), skip_nulls=True)
        return _floats(codes)

    def _keys(self, array: pa.ChunkedArray) -> pa.ChunkedArray:
        """One key for every spelling of a value, so that 1, "1" and "1.0" are one category."""
        if self.cells == "text":
            return array.cast(pa.string())
        if pa.types.is_string(array.type):
            array = pc.if_else(_matches(array, _PATTERNS[self.cells]), array, None)
        return pa.chunked_array([pa.array(self._numbers(array) + 0.0, from_pandas=True)])

    def _numbers(self, array: pa.ChunkedArray) -> np.ndarray:
        if pa.types.is_string(array.type):
            row = pc.index(_matches(array, _PATTERNS[self.cells]), False).as_py()
            if row >= 0:
                raise InputError(
                    f"column {quoted(self.name)}, row {row + 1}: {quoted(array[row].as_py())} is "
                    f"not a {self.cells}, as in train. Correct the cell, or leave it empty."
                )
        try:
            if self.cells == "date":
                ticks = array.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
                return _floats(ticks) / 86_400e6
            if self.cells == "boolean" and pa.types.is_string(array.type):
                array = array.cast(pa.bool_())
            return _floats(array)
        except pa.ArrowException as error:
            raise InputError(
                f"column {quoted(self.name)} is not a {self.cells}: {error}. Correct its cells."
            ) from None


def fit(name: str, array: pa.ChunkedArray, cells: Cells, as_category: bool) -> Column:
    column = Column(name=name, cells=cells)
    if cells != "text" and not as_category:
        return column
    values = pa.chunked_array([pc.unique(cleaned(array).drop_null())])
    is_typed_boolean = pa.types.is_boolean(values.type)
    names = (values if is_typed_boolean else values.cast(pa.string())).to_pylist()
    spellings = dict(zip(column._keys(values).to_pylist(), map(str, names), strict=True))
    return Column(name=name, cells=cells, categories=[spellings[key] for key in sorted(spellings)])


def is_number(text: str) -> bool:
    return re.match(_PATTERNS["number"], text) is not None


def cells_of(name: str, array: pa.ChunkedArray) -> Cells:
    array = cleaned(array)
    kind = array.type
    if pa.types.is_boolean(kind):
        return "boolean"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "date"
    if pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        raise InputError(f"column {quoted(name)} holds {kind}. Flatten it, or add it to data.drop.")
    if not pa.types.is_string(kind):
        return "number"
    values = pc.unique(array.drop_null())
    if pc.any(_matches(values, _CODE)).as_py():
        return "text"
    for cells, pattern in _PATTERNS.items():
        if pc.all(_matches(values, pattern), min_count=0).as_py():
            return cells
    return "text"


def check_text(name: str, array: pa.ChunkedArray) -> str | None:
    """A text column that is nearly all numbers would train, badly, as categories.

    It is refused. If its numbers are disguised it may well hold codes, and a warning is returned.
    """
    array = cleaned(array)
    values = pc.unique(array.drop_null())
    if len(values) < 20:
        return None
    is_numeric = pc.or_(_matches(values, _PATTERNS["number"]), _matches(values, _LOCAL_NUMBER))
    if _nearly_all(is_numeric) and not pc.any(_matches(values, _CODE)).as_py():
        row = pc.index(_matches(array, _PATTERNS["number"]), False).as_py()
        raise InputError(
            f"column {quoted(name)} looks numeric, but row {row + 1} holds "
            f"{quoted(array[row].as_py())}. Write numbers like 1234.5 and leave missing cells "
            "empty, or add the column to data.categorical."
        )
    if not _nearly_all(_matches(values, _DISGUISED)):
        return None
    return (
        f"Column {quoted(name)} is read as categories, but has cells like "
        f"{quoted(values[0].as_py())}. "
        "Write numbers like -1234.5 and dates like 2024-12-31, or add it to data.categorical."
    )


def _nearly_all(mask: pa.ChunkedArray) -> bool:
    return bool(pc.mean(mask).as_py() >= 0.95)


def cleaned(array: pa.ChunkedArray) -> pa.ChunkedArray:
    """Plain strings without padding, and null for every spelling of a missing cell."""
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    kind = array.type
    if pa.types.is_floating(kind):
        array = array.cast(pa.float64())
        return pc.if_else(pc.is_nan(array), None, array)
    if pa.types.is_time(kind) or pa.types.is_duration(kind):
        return array.cast(pa.int32() if pa.types.is_time32(kind) else pa.int64())
    if kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
        text = pc.utf8_trim_whitespace(array.cast(pa.string()))
        return pc.if_else(pc.is_in(text, value_set=pa.array(MISSING)), None, text)
    return array


def _matches(array: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(array, pattern)


def _floats(array: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(array.cast(pa.float64(), safe=False).to_numpy(), dtype=np.float64)
