"""A model's encoding, and its members' generated features, as ONNX operators."""

import numpy as np

from coord.data import columns
from coord.data.columns import Column
from coord.data.encoding import Encoding
from coord.features.expansion import Expansion
from coord.features.linear import Linear
from coord.features.network import Network
from coord.outputs.packages.onnx_graph import DOUBLE, WHOLE, Graph, Value
from coord.portable import values
from coord.storage.matrices import LARGEST

_ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?"


def is_text(column: Column) -> bool:
    return column.cells in ("text", "date")


def encoded(g: Graph, encoding: Encoding) -> Value:
    """Each input is named as its column is, and has the shape [rows, 1]."""
    found, dates = [], dict[str, dict[str | None, Value]]()
    for column in encoding.features:
        value = Value(column.name)
        marks = [*encoding.missing, *encoding.missing_in.get(column.name, ())]
        if column.cells == "date":
            dates[column.name] = dates.get(column.name) or _date(g, value, marks)
            value = dates[column.name][column.part]
        elif column.cells != "text":
            value = g.clipped(value, -LARGEST, LARGEST)
            for mark in filter(columns.is_number, marks) if column.cells == "number" else ():
                value = g("Where", g("Equal", value, float(mark)), np.nan, value)
        if (names := column.categories) is not None:
            read = values.step({"name": column.name, "cells": column.cells}, ())
            keys = names if column.cells == "text" else list(map(read, names))
            value = _places(g, value, np.array(keys), np.arange(len(keys) * 1.0), np.nan)
        found.append(g("Sub", value, column.origin) if column.origin else value)
    return g.joined(found)


def _places(g: Graph, value: Value, keys: np.ndarray, found: np.ndarray, default: float) -> Value:
    if not len(keys):
        return g("Expand", np.array(default), g("Shape", value))
    return g.looked_up(value, keys, found, default)


def _date(g: Graph, text: Value, marks: list[str]) -> dict[str | None, Value]:
    """Days since 1970, and their parts. Text that is neither a date nor missing is an error."""

    def pieces(whole: Value, count: int, **delimiter: str) -> list[Value]:
        found = g.several(2, "StringSplit", whole, **delimiter)[0]
        return [g("Gather", found, at, axis=2) for at in range(count)]

    def floored(value: Value, by: float) -> Value:
        return g("Floor", g("Div", value, by))

    def rest(value: Value, by: float) -> Value:
        return g("Sub", value, g("Mul", floored(value, by), by))

    gaps = sorted({*values.MISSING, "NaT", "None", *marks})
    is_gap = g("Equal", g.looked_up(text, gaps, np.ones(len(gaps), np.int64), 0), 1)
    checked = g("Where", g("RegexFullMatch", text, pattern=_ISO_DATE), text, "not-a-date")
    first, second = pieces(
        g("StringConcat", g("Where", is_gap, "1970-01-01", checked), "T"), 2, delimiter="T"
    )
    spaced = g("StringConcat", g("StringConcat", first, " "), g("StringConcat", second, " 00:00"))
    date, time = pieces(spaced, 2)
    digits = pieces(date, 3, delimiter="-") + pieces(
        g("StringConcat", time, ":00"), 3, delimiter=":"
    )
    year, month, day, hour, minute, second = (g("Cast", one, to=DOUBLE) for one in digits)
    # Counted from March, so that a leap day is the last of its year.
    years, months = (
        g("Add", year, floored(g("Sub", month, 3.0), 12.0)),
        rest(g("Sub", month, 3.0), 12.0),
    )
    leaps = g("Add", g("Sub", floored(years, 4.0), floored(years, 100.0)), floored(years, 400.0))
    within = g("Add", floored(g("Add", g("Mul", months, 153.0), 2.0), 5.0), day)
    days = g("Sub", g("Add", g("Add", g("Mul", years, 365.0), leaps), within), 719_469.0)
    clock = g("Add", g("Add", g("Mul", hour, 3600.0), g("Mul", minute, 60.0)), second)
    ticks = g("Add", g("Mul", days, 86_400e6), g("Round", g("Mul", clock, 1e6)))
    found: dict[str | None, Value] = {None: g("Div", ticks, 86_400e6), "day": day, "month": month}
    found |= {
        "weekday": rest(g("Add", days, 3.0), 7.0),
        "hour": g("Div", g("Round", clock), 3600.0),
    }
    return {part: g("Where", is_gap, np.nan, value) for part, value in found.items()}


def expanded(g: Graph, x: Value, expansion: Expansion) -> tuple[Value, Value | None]:
    """A member's columns, and the scores that it starts from."""
    parts = [g.columns(x, expansion.kept)]
    for operation, left, right in expansion.formulas:
        name = ("Add", "Sub", "Mul", "Div")[operation]
        value = g(name, g.columns(x, left), g.columns(x, right))
        parts.append(g("Where", g("Less", g("Abs", value), LARGEST), value, np.nan))
    codes = {}
    for column, known in expansion.levels.items():
        value = g.columns(x, column)
        places = _places(g, value, known, np.arange(len(known)), len(known))
        codes[column] = g("Add", places, g("Cast", g("IsNaN", value), to=WHOLE))
    for lookup in expansion.lookups:
        key = codes[lookup.columns[0]]
        for column in lookup.columns[1:]:
            key = g("Add", g("Mul", key, len(expansion.levels[column]) + 2), codes[column])
        place = g.looked_up(key, lookup.keys, np.arange(len(lookup.keys)), len(lookup.keys))
        parts.append(g("Cast", g("GatherND", lookup.values, place), to=DOUBLE))
    own = g.joined(parts + [_linear(g, x, one) for one in expansion.projections])
    if isinstance(start := expansion.start, Network):
        return own, _network(g, own, start)
    return own, _linear(g, own, start) if start else None


def _network(g: Graph, x: Value, model: Network) -> Value:
    value = _linear(g, x, model.first)
    for weights in model.hidden, model.output.reshape(len(model.output), -1):
        value = g("Add", g("MatMul", g("Max", value, 0.0), weights[:-1]), weights[-1])
    return value


def _linear(g: Graph, x: Value, model: Linear) -> Value:
    low, high, mean, deviation = model.scales
    parts = []
    if len(model.numbers):
        scaled = g(
            "Div", g("Sub", g.clipped(g.columns(x, model.numbers), low, high), mean), deviation
        )
        parts.append(g("Where", g("IsNaN", scaled), 0.0, scaled))
    if len(model.indicators):
        is_it = g("Equal", g.columns(x, model.indicators[:, 0]), model.indicators[:, 1] * 1.0)
        parts.append(g("Cast", is_it, to=DOUBLE))
    parts.append(g("Expand", 1.0, g("Shape", g.columns(x, 0))))
    return g("MatMul", g.joined(parts), model.weights.reshape(len(model.weights), -1))
