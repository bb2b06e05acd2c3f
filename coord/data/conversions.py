"""Turn cells into floats: dates into days, times of day into hours and durations into seconds."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import cell_types
from coord.data.cell_types import Cells
from coord.errors import InputError, quoted
from coord.portable import instants

Part = Literal["weekday", "day", "month", "hour"]  # Of a date.

HOUR = 3600
DAY = 86_400
MICROSECONDS = 1e6
_EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday, and Monday is 0.
_DURATION = r"(?P<days>\S+) days(?: \+?(?P<h>..):(?P<m>..):(?P<s>.+))?"
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def floats(array: pa.ChunkedArray) -> np.ndarray:
    """Cast the cells, with NaN for null."""
    return np.asarray(array.cast(pa.float64(), safe=False).to_numpy(), dtype=np.float64)


def numbers(name: str, array: pa.ChunkedArray, cells: Cells, first_row: int = 0) -> np.ndarray:
    """Convert a cleaned column that holds such `cells` in train. Refuse any other cell."""
    if array.null_count == len(array):
        return np.full(len(array), np.nan)
    if pa.types.is_string(array.type):
        _check_spelling(name, array, cells, first_row)
    elif cell_types.is_date(array.type) != (cells == "date") or cells == "duration":
        raise InputError(
            f"column {quoted(name)} holds {array.type}, and in train each cell is a "
            f"{cells}. Write it as train does."
        )
    try:
        return _converted(array, cells)
    except pa.ArrowException as error:
        raise InputError(
            f"column {quoted(name)} is not a {cells}: {error}. Correct its cells."
        ) from None


def days(dates: pa.ChunkedArray) -> np.ndarray:
    """Return the days since 1970."""
    microseconds = floats(dates.cast(pa.timestamp("us"), safe=False).cast(pa.int64()))
    return microseconds / (DAY * MICROSECONDS)


def hours(times: pa.ChunkedArray) -> np.ndarray:
    """Return the hours since midnight of typed times."""
    microseconds = floats(times.cast(pa.time64("us"), safe=False).cast(pa.int64()))
    return microseconds / (HOUR * MICROSECONDS)


def seconds(durations: pa.ChunkedArray) -> np.ndarray:
    """Return the seconds of typed durations, to a microsecond."""
    ticks = np.asarray(durations.cast(pa.int64()).fill_null(0))
    per_second = _TICKS_PER_SECOND[durations.type.unit]
    whole, rest = np.divmod(ticks, per_second)
    return np.where(durations.is_null(), np.nan, np.round(whole + rest / per_second, 6))


def part_of(days: np.ndarray, part: Part, zone: str | None) -> np.ndarray:
    """Return one part of each date, by the clock of that zone."""
    is_known = ~np.isnan(days)
    seconds = np.round(np.where(is_known, days, 0) * DAY).astype(np.int64)
    if zone:
        seconds += instants.offsets(seconds, zone)
    whole_days = seconds // DAY
    dates = whole_days.astype("datetime64[D]")
    values: np.ndarray
    if part == "weekday":
        values = (whole_days + _EPOCH_WEEKDAY) % 7
    elif part == "day":
        values = (dates - dates.astype("datetime64[M]")).astype(np.int64) + 1
    elif part == "month":
        values = dates.astype("datetime64[M]").astype(np.int64) % 12 + 1
    else:
        values = seconds % DAY / HOUR
    return np.where(is_known, values, np.nan)


def _check_spelling(name: str, texts: pa.ChunkedArray, cells: Cells, first_row: int) -> None:
    row = pc.index(cell_types.matches(texts, cells), False).as_py()
    if row >= 0:
        raise InputError(
            f"column {quoted(name)}, row {first_row + row + 1}: "
            f"{quoted(texts[row].as_py())} is not a {cells}, as in train. Correct the "
            "cell, or leave it empty."
        )


def _converted(array: pa.ChunkedArray, cells: Cells) -> np.ndarray:
    is_spelt = pa.types.is_string(array.type)
    if cells == "date":
        return days(array)
    if cells == "duration":
        return _seconds_of_text(array)
    if cells == "time" and is_spelt:
        stamps = pc.binary_join_element_wise("1970-01-01", array, " ").cast("timestamp[us]")
        return floats(stamps.cast(pa.int64())) / (HOUR * MICROSECONDS)
    if cells == "boolean" and is_spelt:
        return floats(array.cast(pa.bool_()))
    return floats(array)


def _seconds_of_text(durations: pa.ChunkedArray) -> np.ndarray:
    fields = pc.extract_regex(durations, _DURATION)

    def field(name: str) -> np.ndarray:
        return floats(pc.replace_substring_regex(pc.struct_field(fields, name), "^$", "0"))

    return np.round(DAY * field("days") + HOUR * field("h") + 60 * field("m") + field("s"), 6)
