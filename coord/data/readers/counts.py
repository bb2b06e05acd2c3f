"""Find the columns of numbers that are dates: serial days, 20240131, or Unix times.

Taking a column for dates keeps its order, so trees lose nothing by it. A name that does not speak
of time still asks more of the numbers, because dates also have a say in the split.
"""

import re

import numpy as np
import pyarrow as pa

from coord.data import cell_types, conversions
from coord.data.meanings import Count
from coord.portable import instants
from coord.portable.instants import SERIAL_1990, SERIAL_2040, SERIAL_2100

FEWEST_UNNAMED = 20  # The distinct values that a column needs if its name does not speak of time.
HEAD_ROWS = 1000
SERIAL_1950 = 18_264
UNIX_COUNTS: tuple[Count, ...] = ("seconds", "milliseconds", "microseconds", "nanoseconds")

_SAYS_DATE = re.compile(
    r"""
    date (?<!update) (?<!candidate) (?<!validate)  # Also inside a word, as in "orderdate".
    | datum | fecha | дата | 日付 | 日期
    | \b(dt|dob|birth|birthday|timestamp|ts|epoch|unixtime|unix)\b
    """,
    re.VERBOSE,
)
_SPEAKS_OF_TIME = re.compile(
    r"""\b(
    time|day|week|month|period|when|at|on|since|until|due|start|end|from|expiry|deadline
    |stamp|sent|sold|paid|born|seen|update|login|signup
    |data|dia|día|jour|tag|zeit  # In other languages.
    |\w{3,}ed  # A past participle, such as "created".
    )\b""",
    re.VERBOSE,
)
_RULES_DATES_OUT = re.compile(
    r"""\b(
    id|key|no|nr|num|number|code|zip|zipcode|postcode|postal|plz|fips|sku|row|index|phone|port
    |price|cost|pay|salary|wage|wages|income|earnings|revenue|sales|amount|total|value
    |balance|budget|fee|tuition|loan|usd|eur|gbp
    |count|population|pop|miles|mileage|km|odometer|weight|area|size|bytes|score|speed
    |duration|elapsed|latency|x|y|easting|northing
    )\b""",
    re.VERBOSE,
)
_WORD_BREAK = re.compile(
    r"""
    (?<=[a-z])(?=[A-Z])  # The hump in "orderDate".
    | [\W\d_]+           # Anything but letters.
    """,
    re.VERBOSE,
)
_WORDING: dict[Count, str] = {"serial": "a spreadsheet's dates", "yyyymmdd": "dates like 20240131"}


def wording(count: Count) -> str:
    """Return what a note calls dates that are counted in this way."""
    return _WORDING.get(count, f"Unix times in {count}")


def is_worth_a_look(name: str, cells: pa.ChunkedArray) -> bool:
    """Tell by its name and its first cells whether a column could hold dates."""
    if not cell_types.is_numeric(cells.type):
        return False
    words = _words(name)
    if _SAYS_DATE.search(words) or _SPEAKS_OF_TIME.search(words):
        return True
    first = cells[0].as_py() if len(cells) else None
    if first is not None and first < SERIAL_1990:  # As nearly all are, and this is quick.
        return False
    ticks, _ = instants.counted(_without_gaps(conversions.floats(cells[:HEAD_ROWS])), None)
    return not np.isnan(ticks).any()


def witnesses(cells: pa.ChunkedArray) -> np.ndarray:
    """Return a few of a column's numbers, of which `count_of` says what it would of them all.

    They are the smallest ones, the largest, and the first to fail each test that all must pass.
    """
    numbers = np.unique(_without_gaps(conversions.floats(cells)))
    with np.errstate(invalid="ignore"):  # An infinity has no remainder.
        fractions = numbers[numbers % 1 != 0]
        unround = numbers[numbers % 10 != 0]
        off_calendar = numbers[np.isnan(instants.calendar_days(numbers))]
    return np.concatenate(
        [numbers[:FEWEST_UNNAMED], numbers[-1:], fractions[:1], unround[:1], off_calendar[:1]]
    )


def count_of(name: str, numbers: np.ndarray, is_time: bool) -> Count | None:
    """Return how a column counts its dates, if it does. `is_time` says that it is data.time."""
    numbers = np.unique(numbers)
    if not len(numbers) or name.isdecimal():
        return None
    words = _words(name)
    says_date = bool(_SAYS_DATE.search(words))
    if _RULES_DATES_OUT.search(words) and not (is_time or says_date):
        return None
    speaks_of_time = is_time or says_date or bool(_SPEAKS_OF_TIME.search(words))
    if not speaks_of_time and len(numbers) < FEWEST_UNNAMED:
        return None

    if not np.isnan(instants.calendar_days(numbers)).any():
        return "yyyymmdd"
    if _are_serial_days(numbers, says_date, speaks_of_time):
        return "serial"
    if speaks_of_time:
        return unix_count(numbers[0], numbers[-1])
    return None


def _are_serial_days(numbers: np.ndarray, says_date: bool, speaks_of_time: bool) -> bool:
    low, high = numbers[0], numbers[-1]
    if says_date and low >= 0 and SERIAL_1990 <= high < SERIAL_2100:
        return True
    if low < SERIAL_1950 or not SERIAL_1990 <= high < SERIAL_2040:
        return False
    are_whole = not (numbers % 1).any()
    are_round = not (numbers % 10).any()  # Money is rounder than days are.
    signs = [speaks_of_time, are_whole and not are_round, bool(low >= SERIAL_1990)]
    return signs.count(True) >= 2


def unix_count(low: float, high: float, end: float = instants.UNIX_2033) -> Count | None:
    """Return the unit in which both numbers are Unix times from 1990 to `end`, if there is one."""
    for count in UNIX_COUNTS:
        per_second = instants.UNIX_TICKS[count]
        if low >= instants.UNIX_1990 * per_second and high < end * per_second:
            return count
    return None


def _without_gaps(numbers: np.ndarray) -> np.ndarray:
    """Return the numbers without NaN, and without the dates that stand for "never"."""
    return np.asarray(numbers[~np.isnan(numbers) & ~np.isin(numbers, instants.OPEN_ENDS)])


def _words(name: str) -> str:
    """Return the name in lower case, with a space between its words."""
    return _WORD_BREAK.sub(" ", name).lower()
