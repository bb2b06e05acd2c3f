"""A row's time, from one column or from several, such as its year, month and day."""

import datetime
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import cell_types, conversions
from coord.data.readers import dates

BASE = 1000  # Each part after the first is below it.
MOST_WEEKS = 53
_EPOCH = datetime.datetime(1970, 1, 1)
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
    cells = cell_types.cleaned(array).cast(pa.string())
    distinct = pc.unique(cells.drop_null())
    if not len(distinct):
        return None
    for read in _as_months, _as_periods, _as_dates:
        # One cell is enough to rule most columns out.
        values = None if read(distinct[:1]) is None else read(distinct)
        if values is not None:
            places = pc.index_in(cells, distinct).fill_null(len(distinct))
            return np.append(values, np.nan)[np.asarray(places)]
    return None


def _as_months(texts: pa.Array) -> np.ndarray | None:
    numbers = np.array([_month(text.lower()) for text in texts.to_pylist()], dtype=float)
    return numbers if numbers.all() else None


def _month(name: str) -> int:
    """Return the number of the month that a name or its start stands for, or else 0."""
    for number, month in enumerate(dates.MONTH_NAMES, 1):
        if len(name) >= 3 and month.startswith(name):
            return number
    return 0


def _as_periods(texts: pa.Array) -> np.ndarray | None:
    days = np.array([_first_day(text.lower()) for text in texts.to_pylist()])
    return None if np.isnan(days).any() else days


def _first_day(text: str) -> float:
    """Return the day since 1970 on which a period begins, or NaN if the text names none."""
    matches = (pattern.fullmatch(text) for pattern in _PERIODS)
    match = next(filter(None, matches), None)
    if not match:
        return np.nan
    number = int(match["number"]) if match["number"].isdigit() else _month(match["number"])
    month = number
    days_later = 0
    if match["unit"] == "q":
        month = 3 * number - 2
    elif match["unit"] == "w" and number <= MOST_WEEKS:
        month = 1
        days_later = 7 * (number - 1)
    if not 1 <= month <= 12:
        return np.nan
    return (datetime.datetime(int(match["year"]), month, 1) - _EPOCH).days + days_later


def _as_dates(texts: pa.Array) -> np.ndarray | None:
    """Read dates whose spelling is certain. The reader leaves a dropped column's as text."""
    if len(re.findall(r"\d+", texts[0].as_py())) < 2:  # Trying every spelling takes milliseconds.
        return None
    fitting = [stamps for stamps in dates.stamps(texts).values() if not stamps.null_count]
    is_certain = len(texts) == 1 or all(stamps.equals(fitting[0]) for stamps in fitting)
    if not fitting or not is_certain:
        return None
    return conversions.days(fitting[0])


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Return one number that sorts as the parts do, the coarsest first."""
    times = parts[0]
    for part in parts[1:]:
        times = times * BASE + part
    return times


def spelt(time: float, parts: int, is_date: bool) -> str | float:
    """Return a time that was `joined` from so many parts, as a person would write it."""
    if parts > 1:
        coarser, finest = divmod(round(time), BASE)
        start = spelt(coarser, parts - 1, False) if parts > 2 else coarser
        return f"{start}-{finest:02}"
    if not is_date:
        return float(time)
    moment = _EPOCH + datetime.timedelta(seconds=round(time * conversions.DAY))
    return str(moment).removesuffix(" 00:00:00")
