"""Times in a zone, and dates that are written as numbers."""

import datetime
import re
import zoneinfo
from functools import cache
from typing import Any

import numpy as np

DAY = 86_400  # Seconds.
UTC = "UTC"
SERIAL_1970, SERIAL_1990, SERIAL_2040, SERIAL_2100 = 25_569, 32_874, 51_136, 73_051
OPEN_ENDS = 2_958_465, 99_991_231  # The last day of 9999, which databases write for "never".
# The ticks in a second, for each kind of Unix time. From 2e9 seconds on, it could be yyyymmddhh.
UNIX_TICKS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
UNIX_1990, UNIX_2033, UNIX_2100 = 631_152_000, 2e9, 4_102_444_800
# Text that may count days or seconds. In "45,321" or "45.321", the mark may part thousands.
COUNTED = r"^(\d{1,19}(\.0)?|\d{5,19}[.,]\d+)$"

_OFFSET = re.compile(r"([-+])(\d\d):?(\d\d)")
_FIRST, _LAST = -62_135_000_000, 253_402_000_000  # The seconds that Python's dates can hold.


def as_datetime(value: Any, spelling: re.Pattern[str]) -> Any:
    """Return a date, a time of NumPy's, or text in that ISO `spelling`, as a datetime."""
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    if isinstance(value, str) and spelling.fullmatch(value):
        return datetime.datetime.fromisoformat(value)
    if isinstance(value, datetime.datetime):
        return value
    return datetime.datetime.combine(value, datetime.time())


@cache
def zone_named(name: str) -> datetime.tzinfo:
    """Return the zone for an offset such as "+09:00", or for an IANA name."""
    found = _OFFSET.fullmatch(name)
    if not found:
        return datetime.timezone.utc if name == UTC else zoneinfo.ZoneInfo(name)  # noqa: UP017
    ahead = datetime.timedelta(hours=int(found[2]), minutes=int(found[3]))
    return datetime.timezone(-ahead if found[1] == "-" else ahead)


def offset(seconds: int, zone: str) -> int:
    """Return by how many seconds the zone's clock is ahead of UTC at that Unix time."""
    at = datetime.datetime.fromtimestamp(min(_LAST, max(_FIRST, seconds)), zone_named(zone))
    return int((at.utcoffset() or datetime.timedelta()).total_seconds())


def offsets(seconds: np.ndarray, zone: str) -> np.ndarray:
    """Return the `offset` of each. Only a day on which the clocks change needs a closer look."""
    days, places = np.unique(seconds // DAY, return_inverse=True)
    starts = np.array([offset(day * DAY, zone) for day in days.tolist()], dtype=np.int64)
    ends = np.array([offset((day + 1) * DAY, zone) for day in days.tolist()], dtype=np.int64)
    found = starts[places]
    changing = np.flatnonzero((starts != ends)[places])
    found[changing] = [offset(one, zone) for one in seconds[changing].tolist()]
    return np.asarray(found)


def counted(numbers: np.ndarray, count: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the microseconds since 1970 that each number stands for, and which are Unix times.

    The ways to write a date as a number have ranges far apart, so each number shows its own. The
    one that train used, `count`, has a wider range. A number in none gives NaN.
    """
    first, end = (0, 190_000) if count == "serial" else (SERIAL_1990, SERIAL_2100)
    is_serial = (numbers >= first) & (numbers < end) | (numbers == OPEN_ENDS[0])
    ticks = calendar_days(numbers) * DAY * 1e6
    ticks[is_serial] = np.round((numbers[is_serial] - SERIAL_1970) * DAY) * 1e6
    is_unix = np.zeros(len(numbers), dtype=bool)
    for name, per_second in UNIX_TICKS.items():
        low, high = (1e8, UNIX_2100) if name == count else (UNIX_1990, UNIX_2033)
        fits = (numbers >= low * per_second) & (numbers < high * per_second)
        ticks[fits] = np.round(numbers[fits] * (1e6 / per_second))
        is_unix |= fits
    return ticks, is_unix


def calendar_days(numbers: np.ndarray) -> np.ndarray:
    """Return the days since 1970 of numbers like 20240131, and NaN for any other."""
    fits = (numbers >= 19_000_101) & (numbers < 21_010_000) | (numbers == OPEN_ENDS[1])
    fits &= numbers == np.floor(numbers)
    digits = np.where(fits, numbers, 19_700_101).astype(np.int64)
    year, month, day = digits // 10_000, digits // 100 % 100, digits % 100
    first = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    date = first.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    fits &= (month >= 1) & (month <= 12) & (date.astype("datetime64[M]") == first)
    return np.where(fits, date.astype(np.int64), np.nan)
