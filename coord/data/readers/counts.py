"""Find the columns of numbers that are dates: serial days, 20240131, or Unix times.

Taking a column for dates keeps its order, so trees lose nothing by it. A name that does not speak
of time still asks more of the numbers, because dates also have a say in the split.
"""

import re

import numpy as np
import pyarrow as pa

from coord.data.meanings import Count
from coord.portable import instants
from coord.portable.instants import SERIAL_1990, SERIAL_2040, SERIAL_2100

FEWEST_UNNAMED = 20  # Distinct values.
HEAD_ROWS = 1000
SERIAL_1950 = 18_264

_DATE = re.compile(
    r"date(?<!update)(?<!candidate)(?<!validate)|datum|fecha|дата|日付|日期"
    r"|\b(dt|dob|birth|birthday|timestamp|ts|epoch|unixtime|unix)\b"
)
_TIME = re.compile(
    r"\b(time|day|week|month|period|when|at|on|since|until|due|start|end|from|expiry|deadline|"
    r"stamp|sent|sold|paid|born|seen|update|login|signup|data|dia|día|jour|tag|zeit|\w{3,}ed)\b"
)
_OTHER = re.compile(
    r"\b(id|key|no|nr|num|number|code|zip|zipcode|postcode|postal|plz|fips|sku|row|index|phone|"
    r"port|price|cost|pay|salary|wage|wages|income|earnings|revenue|sales|amount|total|value|"
    r"balance|budget|fee|tuition|loan|usd|eur|gbp|count|population|pop|miles|mileage|km|odometer|"
    r"weight|area|size|bytes|score|speed|duration|elapsed|latency|x|y|easting|northing)\b"
)
_WORDING: dict[Count, str] = {"serial": "a spreadsheet's dates", "yyyymmdd": "dates like 20240131"}


def wording(count: Count) -> str:
    return _WORDING.get(count, f"Unix times in {count}")


def numbers_of(cells: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def is_worth_a_look(name: str, cells: pa.ChunkedArray) -> bool:
    """Tell by its first cells whether a column could hold dates."""
    if not (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
        return False
    words = _words(name)
    if _DATE.search(words) or _TIME.search(words):
        return True
    first = cells[0].as_py() if len(cells) else None
    if first is not None and first < SERIAL_1990:  # As nearly all are, and this is quick.
        return False
    numbers = numbers_of(cells[:HEAD_ROWS])
    numbers = numbers[~np.isnan(numbers) & ~np.isin(numbers, instants.OPEN_ENDS)]
    return not np.isnan(instants.counted(numbers, None)[0]).any()


def witnesses(cells: pa.ChunkedArray) -> np.ndarray:
    """Return a few of its numbers, of which `count_of` says what it would of them all."""
    numbers = numbers_of(cells)
    numbers = np.unique(numbers[~np.isnan(numbers)])
    numbers = numbers[~np.isin(numbers, instants.OPEN_ENDS)]
    with np.errstate(invalid="ignore"):
        odd = numbers % 1 != 0, numbers % 10 != 0, np.isnan(instants.calendar_days(numbers))
    firsts = [numbers[mask][:1] for mask in odd]
    return np.concatenate([numbers[:FEWEST_UNNAMED], numbers[-1:], *firsts])


def count_of(name: str, numbers: np.ndarray, is_time: bool) -> Count | None:
    """Return how a column counts its dates, if it does. `is_time` if it is data.time."""
    numbers, words = np.unique(numbers), _words(name)
    is_date = is_time or bool(_DATE.search(words))
    if not len(numbers) or name.isdecimal() or (not is_date and _OTHER.search(words)):
        return None
    is_named = is_date or bool(_TIME.search(words))
    if not is_named and len(numbers) < FEWEST_UNNAMED:
        return None
    low, high = numbers[0], numbers[-1]
    if not np.isnan(instants.calendar_days(numbers)).any():
        return "yyyymmdd"
    if _DATE.search(words) and low >= 0 and SERIAL_1990 <= high < SERIAL_2100:
        return "serial"
    if low >= SERIAL_1950 and SERIAL_1990 <= high < SERIAL_2040:
        # Money is rounder than days are.
        is_like_days = not (numbers % 1).any() and bool((numbers % 10).any())
        signs = [is_named, is_like_days, bool(low >= SERIAL_1990)]
        return "serial" if signs.count(True) >= 2 else None
    for count in ("seconds", "milliseconds", "microseconds", "nanoseconds") if is_named else ():
        ticks = instants.UNIX_TICKS[count]
        if low >= instants.UNIX_1990 * ticks and high < instants.UNIX_2033 * ticks:
            return count
    return None


def _words(name: str) -> str:
    """Return the name in lower case, with a space between its words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", name).lower()
