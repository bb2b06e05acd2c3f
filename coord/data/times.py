"""A row's time, from one column or from several, such as its year, month and day."""

import datetime
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import columns
from coord.data.readers import dates

BASE = 1000  # Each part after the first is below it.
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_PERIODS = [
    re.compile(rf"{_YEAR}[-/. ]?(?P<unit>[qwm]?)(?P<number>\d\d?)"),
    re.compile(rf"(?P<unit>[qwm]?)(?P<number>\d\d?)[-/. ]{_YEAR}"),
    re.compile(rf"(?P<unit>)(?P<number>[a-z]{{3,9}})\.?[-/ ]?{_YEAR}"),
    re.compile(rf"{_YEAR}[-/ ](?P<unit>)(?P<number>[a-z]{{3,9}})"),
]


def of_text(array: pa.ChunkedArray) -> np.ndarray | None:
    """Return days since 1970 for dates and periods, and 1 to 12 for the names of months.

    Periods are such as `2024-03`, `Mar 2024`, `2024Q1` and `2024-W09`. It returns None for any
    other text.
    """
    cells = columns.cleaned(array).cast(pa.string())
    distinct = pc.unique(cells.drop_null())
    if not len(distinct):
        return None
    for read in _as_months, _as_periods, _as_dates:
        # One cell is enough to rule most columns out.
        if read(distinct[:1]) is not None and (values := read(distinct)) is not None:
            places = pc.index_in(cells, distinct).fill_null(len(distinct))
            return np.append(values, np.nan)[np.asarray(places)]
    return None


def _as_months(texts: pa.Array) -> np.ndarray | None:
    numbers = np.array([_month(text.lower()) for text in texts.to_pylist()], dtype=float)
    return numbers if numbers.all() else None


def _month(name: str) -> int:
    """Return 0 if it names none."""
    for number, month in enumerate(dates.MONTHS.split(), 1):
        if len(name) >= 3 and month.startswith(name):
            return number
    return 0


def _as_periods(texts: pa.Array) -> np.ndarray | None:
    days = np.array([_first_day(text.lower()) for text in texts.to_pylist()])
    return None if np.isnan(days).any() else days


def _first_day(text: str) -> float:
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _PERIODS)), None)
    if not match:
        return np.nan
    number = int(match["number"]) if match["number"].isdigit() else _month(match["number"])
    month, day = number, 0
    if match["unit"] == "q":
        month = 3 * number - 2
    elif match["unit"] == "w" and number <= 53:
        month, day = 1, 7 * (number - 1)
    if not 1 <= month <= 12:
        return np.nan
    return (datetime.date(int(match["year"]), month, 1) - datetime.date(1970, 1, 1)).days + day


def _as_dates(texts: pa.Array) -> np.ndarray | None:
    """The reader leaves a dropped column's dates as they are written."""
    if len(re.findall(r"\d+", texts[0].as_py())) < 2:  # Trying every spelling takes milliseconds.
        return None
    fitting = [one for one in dates.stamps(texts).values() if not one.null_count]
    is_certain = len(texts) == 1 or all(one.equals(fitting[0]) for one in fitting)
    if not fitting or not is_certain:
        return None
    return np.asarray(fitting[0].cast(pa.timestamp("us")).cast(pa.int64())) / 86_400e6


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """One number that sorts as the parts do, the coarsest first."""
    found = parts[0]
    for part in parts[1:]:
        found = found * BASE + part
    return found


def spelt(time: float, parts: int, is_date: bool) -> str | float:
    if parts > 1:
        coarser, finest = divmod(round(time), BASE)
        start = spelt(coarser, parts - 1, False) if parts > 2 else coarser
        return f"{start}-{finest:02}"
    if not is_date:
        return float(time)
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=round(time * 86_400))
    return str(moment).removesuffix(" 00:00:00")
