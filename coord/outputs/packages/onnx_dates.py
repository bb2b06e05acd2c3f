"""Dates as ONNX operators: from text to days since 1970, and to the parts that repeat."""

import datetime
from functools import cache

import numpy as np
import pyarrow as pa

from coord.data.columns import Column
from coord.data.encoding import Encoding
from coord.data.readers import dates
from coord.outputs.packages.onnx_graph import DOUBLE, Graph, Value
from coord.portable import instants, values

DAY = 86_400.0  # In seconds.
ZONE_YEARS = 1900, 2100  # A graph knows a zone's changes of clock between these years.
_DATE = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_TIME = r"[T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?"
_OFFSET = r"(Z|[-+](0\d|1[0-4]):[0-5]\d)"
_MARCH_0000 = 719_468.0  # Days before 1970. From March, a leap day is the last of its year.


class Dates:
    """One input of dates. Text that is neither a gap nor a date in ISO's spelling is an error."""

    def __init__(self, g: Graph, name: str, encoding: Encoding) -> None:
        self._g, self._name = g, name
        self._calendars: dict[str | None, dict[str, Value]] = {}
        marks = [*encoding.missing, *encoding.missing_in.get(name, ())]
        pattern, example = _spelling(name, encoding)
        is_gap = g.among(Value(name), sorted({*values.MISSING, "NaT", "None", *marks}))
        is_readable = g("Or", is_gap, g.matches(Value(name), pattern))
        text = g("Where", g("And", is_readable, g("Not", is_gap)), Value(name), "1970-01-01")
        ticks, is_real = _microseconds(g, text)
        problem = f"column {name!r} holds text that is no date like {example}"
        self._ticks = g.required(ticks, g("And", is_readable, is_real), problem)
        for mark in _marked_microseconds(marks):
            is_gap = g("Or", is_gap, g("Equal", self._ticks, mark))
        self._is_gap = is_gap

    def feature(self, column: Column) -> Value:
        g = self._g
        if not column.part:
            return g("Where", self._is_gap, np.nan, g("Div", self._ticks, DAY * 1e6))
        if column.zone not in self._calendars:
            seconds = g("Round", g("Div", self._ticks, 1e6))
            if column.zone:
                seconds = self._on_clock(g("Where", self._is_gap, 0.0, seconds), column.zone)
            self._calendars[column.zone] = _calendar(g, seconds)
        return g("Where", self._is_gap, np.nan, self._calendars[column.zone][column.part])

    def _on_clock(self, seconds: Value, zone: str) -> Value:
        g = self._g
        moments, offsets = _changes_of_clock(zone)
        if len(moments) == 1:
            return g("Add", seconds, float(offsets[0]))
        first, last = map(_new_year, ZONE_YEARS)
        is_known = g("And", g("GreaterOrEqual", seconds, first), g("Less", seconds, last))
        problem = f"column {self._name!r} holds a date outside the years {ZONE_YEARS}"
        seconds = g.required(seconds, is_known, problem)
        has_passed = g("Cast", g("GreaterOrEqual", seconds, moments[None, :]), to=DOUBLE)
        steps = np.diff(offsets, prepend=0)
        return g("Add", seconds, g("MatMul", has_passed, steps[:, None]))


def _spelling(name: str, encoding: Encoding) -> tuple[str, str]:
    """Return a pattern for the dates that `predict` takes in this column, and an example."""
    meaning = encoding.meanings.get(name)
    zone = meaning.zone if meaning else None
    if zone not in (None, "UTC"):
        return f"{_DATE}{_TIME}{_OFFSET}", "2024-12-31T18:00:00+01:00"
    if zone is None and encoding.is_strict:
        return f"{_DATE}({_TIME})?", "2024-12-31 or 2024-12-31T18:00:00"
    return f"{_DATE}({_TIME}{_OFFSET}?)?", "2024-12-31 or 2024-12-31T18:00:00Z"


def _marked_microseconds(marks: list[str]) -> list[float]:
    stamps = dates.stamps(pa.array(marks, pa.string()))["year-first"].drop_null()
    return list(map(float, stamps.cast(pa.int64()).to_pylist()))


def _microseconds(g: Graph, text: Value) -> tuple[Value, Value]:
    """Read ISO dates as microseconds since 1970 in UTC. Also say which are in the calendar."""
    text = g.split(text, "Z", 1)[0]
    # A piece that a cell may lack is put at its end, where a split finds it only if it must.
    first, second = g.split(g.concatenated(text, " 00:00"), " ", 2)
    date, time = g.split(g.concatenated(first, "T", second), "T", 2)
    time, ahead = g.split(g.concatenated(time, "+00:00"), "+", 2)
    time, behind = g.split(g.concatenated(time, "-00:00"), "-", 2)
    clock = g("Add", g("Sub", _seconds(g, time), _seconds(g, ahead)), _seconds(g, behind))
    year, month, day = (g("Cast", one, to=DOUBLE) for one in g.split(date, "-", 3))
    days = _days(g, year, month, day)
    next_month = _days(g, year, g("Add", month, 1.0), 1.0)
    ticks = g("Add", g("Mul", days, DAY * 1e6), g("Round", g("Mul", clock, 1e6)))
    return ticks, g("Less", days, next_month)


def _seconds(g: Graph, time: Value) -> Value:
    """Read H:M or H:M:S."""
    pieces = g.split(g.concatenated(time, ":00"), ":", 3)
    hours, minutes, seconds = (g("Cast", one, to=DOUBLE) for one in pieces)
    return g("Add", g("Add", g("Mul", hours, 3600.0), g("Mul", minutes, 60.0)), seconds)


def _days(g: Graph, year: Value, month: Value, day: Value | float) -> Value:
    """Count the days since 1970. Month 13 is the next January."""
    since_march = g("Sub", month, 3.0)
    years = g("Add", year, _floored(g, since_march, 12.0))
    in_year = g("Add", _days_of_months(g, _rest(g, since_march, 12.0)), day)
    return g("Sub", g("Add", _days_of_years(g, years), in_year), _MARCH_0000 + 1)


def _calendar(g: Graph, seconds: Value) -> dict[str, Value]:
    """Return each part of the times that are so many seconds after 1970 began."""
    days = _floored(g, seconds, DAY)
    count = g("Add", days, _MARCH_0000)
    # The mean year gives the right year or, with two days to spare, the next one.
    years = _floored(g, g("Add", count, 2.0), 365.2425)
    is_too_late = g("Greater", _days_of_years(g, years), count)
    years = g("Where", is_too_late, g("Sub", years, 1.0), years)
    in_year = g("Sub", count, _days_of_years(g, years))
    months = _floored(g, g("Add", g("Mul", in_year, 5.0), 2.0), 153.0)
    return {
        "weekday": _rest(g, g("Add", days, 3.0), 7.0),
        "day": g("Add", g("Sub", in_year, _days_of_months(g, months)), 1.0),
        "month": g("Add", _rest(g, g("Add", months, 2.0), 12.0), 1.0),
        "hour": g("Div", _rest(g, seconds, DAY), 3600.0),
    }


def _days_of_years(g: Graph, years: Value) -> Value:
    leaps = g("Sub", _floored(g, years, 4.0), _floored(g, years, 100.0))
    leaps = g("Add", leaps, _floored(g, years, 400.0))
    return g("Add", g("Mul", years, 365.0), leaps)


def _days_of_months(g: Graph, months: Value) -> Value:
    """Count the days in so many months from March, where each five have 153."""
    return _floored(g, g("Add", g("Mul", months, 153.0), 2.0), 5.0)


def _floored(g: Graph, value: Value, by: float) -> Value:
    return g("Floor", g("Div", value, by))


def _rest(g: Graph, value: Value, by: float) -> Value:
    return g("Sub", value, g("Mul", _floored(g, value, by), by))


def _new_year(year: int) -> float:
    return datetime.datetime(year, 1, 1, tzinfo=datetime.UTC).timestamp()


@cache
def _changes_of_clock(zone: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the seconds at which a zone's offset changes, and its offset from each of them."""
    first, last = map(_new_year, ZONE_YEARS)
    days = np.arange(first, last, DAY)
    daily = instants.offsets(days, zone)
    places = np.flatnonzero(np.diff(daily))
    before, after = days[places], days[places + 1]
    while (after - before > 1).any():
        middle = (before + after) // 2
        is_early = instants.offsets(middle, zone) == daily[places]
        before, after = np.where(is_early, middle, before), np.where(is_early, after, middle)
    return np.append(days[0], after), np.append(daily[0], daily[places + 1]).astype(np.float64)
