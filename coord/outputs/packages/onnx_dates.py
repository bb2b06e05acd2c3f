"""Dates as ONNX operators: from text to days since 1970, and to the parts that repeat."""

import datetime
from functools import cache

import numpy as np
import pyarrow as pa

from coord.data.columns import Column
from coord.data.encoding import Encoding
from coord.data.readers import dates
from coord.outputs.packages.onnx_graph import DOUBLE, Graph, Value
from coord.portable import cells, instants

DAY = 86_400.0  # In seconds.
HOUR = 3600.0
ZONE_YEARS = 1900, 2100  # A graph knows a zone's changes of clock between these years.
_DATE = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_TIME = r"[T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?"
_OFFSET = r"(Z|[-+](0\d|1[0-4]):[0-5]\d)"
_MEAN_YEAR = 365.2425  # Days.
_WEEKDAY_OF_1970 = 3.0  # It began on a Thursday.
_MARCH_0000 = 719_468.0  # Days before 1970. From March, a leap day is the last of its year.


class Dates:
    """One input of dates. Text that is neither a gap nor a date in ISO's spelling is an error."""

    def __init__(self, graph: Graph, name: str, encoding: Encoding) -> None:
        self._graph = graph
        self._name = name
        self._calendars: dict[str | None, dict[str, Value]] = {}
        marks = [*encoding.missing, *encoding.missing_in.get(name, ())]
        pattern, example = _spelling(name, encoding)
        is_gap = graph.among(Value(name), sorted({*cells.MISSING, "NaT", "None", *marks}))
        is_readable = graph("Or", is_gap, graph.matches(Value(name), pattern))
        is_date = graph("And", is_readable, graph("Not", is_gap))
        text = graph("Where", is_date, Value(name), "1970-01-01")
        ticks, is_real = _microseconds(graph, text)
        problem = f"column {name!r} holds text that is no date like {example}"
        self._ticks = graph.required(ticks, graph("And", is_readable, is_real), problem)
        for mark in _marked_microseconds(marks):
            is_gap = graph("Or", is_gap, graph("Equal", self._ticks, mark))
        self._is_gap = is_gap

    def feature(self, column: Column) -> Value:
        graph = self._graph
        if not column.part:
            return graph("Where", self._is_gap, np.nan, graph("Div", self._ticks, DAY * 1e6))
        if column.zone not in self._calendars:
            seconds = graph("Round", graph("Div", self._ticks, 1e6))
            if column.zone:
                seconds = self._on_clock(graph("Where", self._is_gap, 0.0, seconds), column.zone)
            self._calendars[column.zone] = _calendar(graph, seconds)
        return graph("Where", self._is_gap, np.nan, self._calendars[column.zone][column.part])

    def _on_clock(self, seconds: Value, zone: str) -> Value:
        graph = self._graph
        moments, offsets = _changes_of_clock(zone)
        if len(moments) == 1:
            return graph("Add", seconds, float(offsets[0]))
        first, last = map(_new_year, ZONE_YEARS)
        is_known = graph(
            "And", graph("GreaterOrEqual", seconds, first), graph("Less", seconds, last)
        )
        problem = f"column {self._name!r} holds a date outside the years {ZONE_YEARS}"
        seconds = graph.required(seconds, is_known, problem)
        has_passed = graph("Cast", graph("GreaterOrEqual", seconds, moments[None, :]), to=DOUBLE)
        steps = np.diff(offsets, prepend=0)
        return graph("Add", seconds, graph("MatMul", has_passed, steps[:, None]))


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


def _microseconds(graph: Graph, text: Value) -> tuple[Value, Value]:
    """Read ISO dates as microseconds since 1970 in UTC. Also say which are in the calendar."""
    text = graph.split(text, "Z", 1)[0]
    # A piece that a cell may lack is put at its end, where a split finds it only if it must.
    first, second = graph.split(graph.concatenated(text, " 00:00"), " ", 2)
    date, time = graph.split(graph.concatenated(first, "T", second), "T", 2)
    time, ahead = graph.split(graph.concatenated(time, "+00:00"), "+", 2)
    time, behind = graph.split(graph.concatenated(time, "-00:00"), "-", 2)
    clock = graph("Sub", _seconds(graph, time), _seconds(graph, ahead))
    clock = graph("Add", clock, _seconds(graph, behind))
    year, month, day = _numbers(graph, date, "-")
    days = _days(graph, year, month, day)
    next_month = _days(graph, year, graph("Add", month, 1.0), 1.0)
    clock_ticks = graph("Round", graph("Mul", clock, 1e6))
    ticks = graph("Add", graph("Mul", days, DAY * 1e6), clock_ticks)
    return ticks, graph("Less", days, next_month)


def _numbers(graph: Graph, text: Value, delimiter: str) -> list[Value]:
    """Return the first three numbers of a date or a time."""
    return [graph("Cast", piece, to=DOUBLE) for piece in graph.split(text, delimiter, 3)]


def _seconds(graph: Graph, time: Value) -> Value:
    """Read H:M or H:M:S."""
    hours, minutes, seconds = _numbers(graph, graph.concatenated(time, ":00"), ":")
    return graph.folded("Add", [graph("Mul", hours, HOUR), graph("Mul", minutes, 60.0), seconds])


def _days(graph: Graph, year: Value, month: Value, day: Value | float) -> Value:
    """Count the days since 1970. Month 13 is the next January."""
    since_march = graph("Sub", month, 3.0)
    years = graph("Add", year, _floored(graph, since_march, 12.0))
    in_year = graph("Add", _days_of_months(graph, _rest(graph, since_march, 12.0)), day)
    return graph("Sub", graph("Add", _days_of_years(graph, years), in_year), _MARCH_0000 + 1)


def _calendar(graph: Graph, seconds: Value) -> dict[str, Value]:
    """Return each part of the times that are so many seconds after 1970 began."""
    days = _floored(graph, seconds, DAY)
    since_march_0000 = graph("Add", days, _MARCH_0000)
    # The mean year gives the right year or, with two days to spare, the next one.
    years = _floored(graph, graph("Add", since_march_0000, 2.0), _MEAN_YEAR)
    is_too_late = graph("Greater", _days_of_years(graph, years), since_march_0000)
    years = graph("Where", is_too_late, graph("Sub", years, 1.0), years)
    in_year = graph("Sub", since_march_0000, _days_of_years(graph, years))
    # This undoes `_days_of_months`.
    since_march = _floored(graph, graph("Add", graph("Mul", in_year, 5.0), 2.0), 153.0)
    in_month = graph("Sub", in_year, _days_of_months(graph, since_march))
    since_january = _rest(graph, graph("Add", since_march, 2.0), 12.0)
    return {
        "weekday": _rest(graph, graph("Add", days, _WEEKDAY_OF_1970), 7.0),
        "day": graph("Add", in_month, 1.0),
        "month": graph("Add", since_january, 1.0),
        "hour": graph("Div", _rest(graph, seconds, DAY), HOUR),
    }


def _days_of_years(graph: Graph, years: Value) -> Value:
    leaps = graph("Sub", _floored(graph, years, 4.0), _floored(graph, years, 100.0))
    leaps = graph("Add", leaps, _floored(graph, years, 400.0))
    return graph("Add", graph("Mul", years, 365.0), leaps)


def _days_of_months(graph: Graph, months: Value) -> Value:
    """Count the days in so many months from March, where each five have 153."""
    return _floored(graph, graph("Add", graph("Mul", months, 153.0), 2.0), 5.0)


def _floored(graph: Graph, value: Value, by: float) -> Value:
    return graph("Floor", graph("Div", value, by))


def _rest(graph: Graph, value: Value, by: float) -> Value:
    return graph("Sub", value, graph("Mul", _floored(graph, value, by), by))


def _new_year(year: int) -> float:
    return datetime.datetime(year, 1, 1, tzinfo=datetime.UTC).timestamp()


@cache
def _changes_of_clock(zone: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the seconds at which a zone's offset changes, and its offset from each of them."""
    first, last = map(_new_year, ZONE_YEARS)
    days = np.arange(first, last, DAY)
    daily = instants.offsets(days, zone)
    places = np.flatnonzero(np.diff(daily))
    # Each change lies between these two, which close in on it.
    before = days[places]
    after = days[places + 1]
    while (after - before > 1).any():
        middle = (before + after) // 2
        is_early = instants.offsets(middle, zone) == daily[places]
        before = np.where(is_early, middle, before)
        after = np.where(is_early, after, middle)
    moments = np.append(days[0], after)
    offsets = np.append(daily[0], daily[places + 1])
    return moments, offsets.astype(np.float64)
