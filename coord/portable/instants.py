"""Times in a zone, and dates that are written as numbers."""

import datetime
import re
import zoneinfo
from functools import cache
from typing import Any

import numpy as np

DAY = 86_400  # Seconds.
UTC = "UTC"
EPOCH = datetime.datetime(1970, 1, 1)
MICROSECOND = datetime.timedelta(microseconds=1)

# A spreadsheet's serial number counts days from the end of 1899. These are the starts of years.
SERIAL_1970 = 25_569
SERIAL_1990 = 32_874
SERIAL_2040 = 51_136
SERIAL_2100 = 73_051
_SERIAL_2420 = 190_000

# The last day of 9999, which databases write for "never": as a serial number, and as digits.
_NEVER_SERIAL = 2_958_465
_NEVER_DIGITS = 99_991_231
OPEN_ENDS = _NEVER_SERIAL, _NEVER_DIGITS

# The ticks in a second, for each kind of Unix time.
UNIX_TICKS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_UNIX_1973 = 1e8
UNIX_1990 = 631_152_000
UNIX_2033 = 2e9  # From here on, a number could be yyyymmddhh.
UNIX_2100 = 4_102_444_800

# Text that may count days or seconds. In "45,321" or "45.321", the mark may part thousands.
COUNTED = r"^(\d{1,19}(\.0)?|\d{5,19}[.,]\d+)$"

_OFFSET = re.compile(r"(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)")
# The seconds that Python's dates can hold.
_FIRST_SECOND = -62_135_000_000
_LAST_SECOND = 253_402_000_000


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
    if name == UTC:
        return datetime.UTC
    spelt = _OFFSET.fullmatch(name)
    if not spelt:
        return zoneinfo.ZoneInfo(name)
    ahead = datetime.timedelta(hours=int(spelt["hours"]), minutes=int(spelt["minutes"]))
    return datetime.timezone(-ahead if spelt["sign"] == "-" else ahead)


def offset(seconds: int, zone: str) -> int:
    """Return by how many seconds the zone's clock is ahead of UTC at that Unix time."""
    bounded = min(_LAST_SECOND, max(_FIRST_SECOND, seconds))
    ahead = datetime.datetime.fromtimestamp(bounded, zone_named(zone)).utcoffset()
    return int(ahead.total_seconds()) if ahead else 0


def offsets(seconds: np.ndarray, zone: str) -> np.ndarray:
    """Return the `offset` of each. Only a day on which the clocks change needs a closer look."""
    days, places = np.unique(seconds // DAY, return_inverse=True)
    at_start = np.array([offset(day * DAY, zone) for day in days.tolist()], dtype=np.int64)
    at_end = np.array([offset((day + 1) * DAY, zone) for day in days.tolist()], dtype=np.int64)
    ahead = at_start[places]
    changing = np.flatnonzero((at_start != at_end)[places])
    ahead[changing] = [offset(second, zone) for second in seconds[changing].tolist()]
    return np.asarray(ahead)


def counted(numbers: np.ndarray, count: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the microseconds since 1970 that each number stands for, and which are Unix times.

    The ways to write a date as a number have ranges far apart, so each number shows its own. The
    one that train used, `count`, has a wider range. A number in none gives NaN.
    """
    ticks = calendar_days(numbers) * DAY * 1e6

    first, end = (0, _SERIAL_2420) if count == "serial" else (SERIAL_1990, SERIAL_2100)
    is_serial = _is_within(numbers, first, end) | (numbers == _NEVER_SERIAL)
    ticks[is_serial] = np.round((numbers[is_serial] - SERIAL_1970) * DAY) * 1e6

    is_unix = np.zeros(len(numbers), dtype=bool)
    for name, per_second in UNIX_TICKS.items():
        low, high = (_UNIX_1973, UNIX_2100) if name == count else (UNIX_1990, UNIX_2033)
        fits = _is_within(numbers, low * per_second, high * per_second)
        ticks[fits] = np.round(numbers[fits] * (1e6 / per_second))
        is_unix |= fits
    return ticks, is_unix


def calendar_days(numbers: np.ndarray) -> np.ndarray:
    """Return the days since 1970 of numbers like 20240131, and NaN for any other."""
    fits = _is_within(numbers, 1900_01_01, 2101_00_00) | (numbers == _NEVER_DIGITS)
    fits &= numbers == np.floor(numbers)
    digits = np.where(fits, numbers, 1970_01_01).astype(np.int64)
    year = digits // 10_000
    month = digits // 100 % 100
    day = digits % 100
    month_start = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    date = month_start.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    is_in_its_month = date.astype("datetime64[M]") == month_start
    fits &= (month >= 1) & (month <= 12) & is_in_its_month
    return np.where(fits, date.astype(np.int64), np.nan)


def _is_within(numbers: np.ndarray, first: float, end: float) -> np.ndarray:
    return (numbers >= first) & (numbers < end)
