"""A model's encoding as ONNX operators. A cell gets `predict`'s features, or the run fails."""

import re

import numpy as np

from coord.data import cell_types
from coord.data.columns import Column
from coord.data.encoding import Encoding
from coord.data.meanings import Meaning
from coord.outputs.packages import onnx_categories
from coord.outputs.packages.onnx_dates import Dates
from coord.outputs.packages.onnx_graph import DOUBLE, STRING, Graph, Value
from coord.portable import cells
from coord.portable.limits import LARGEST


def input_types(encoding: Encoding) -> dict[str, int]:
    """Return each input's type of element, by its column's name."""
    types = {}
    for column in encoding.features:
        meaning = encoding.meanings.get(column.name, Meaning())
        is_text = column.cells in ("text", "date") or meaning.needs_unit
        types[column.name] = STRING if is_text else DOUBLE
    return types | dict.fromkeys(encoding.margin, DOUBLE)


def encoded(graph: Graph, encoding: Encoding) -> Value:
    """Join the features. Each input is named as its column is, and has the shape [rows, 1]."""
    names = dict.fromkeys(column.name for column in encoding.features if column.cells == "date")
    dates = {name: Dates(graph, name, encoding) for name in names}
    features = []
    for column in encoding.features:
        marks = [*encoding.missing, *encoding.missing_in.get(column.name, ())]
        if column.cells == "text":
            value = onnx_categories.codes(graph, column, marks)
        elif column.cells == "date":
            value = _coded(graph, column, dates[column.name].feature(column))
        else:
            meaning = encoding.meanings.get(column.name, Meaning())
            value = _coded(graph, column, _number(graph, column, meaning, marks))
        if column.origin:
            value = graph("Sub", value, column.origin)
        if column.fill is not None:
            value = graph("Where", graph("IsNaN", value), column.fill, value)
        features.append(value)
    return graph.joined(features)


def margin(graph: Graph, encoding: Encoding) -> Value | None:
    if not encoding.margin:
        return None
    margins = graph.joined([Value(name) for name in encoding.margin])
    is_finite = graph("Less", graph("Abs", margins), LARGEST)
    return graph.required(margins, is_finite, "a margin is missing or infinite")


def _number(graph: Graph, column: Column, meaning: Meaning, marks: list[str]) -> Value:
    value = Value(column.name)
    if meaning.needs_unit:
        value = _amount(graph, column.name, meaning, marks)
    if column.cells == "boolean":
        is_truth = graph("Or", graph("IsNaN", value), graph.among(value, [0.0, 1.0]))
        value = graph.required(
            value, is_truth, f"column {column.name!r} holds more than 0, 1 and NaN"
        )
    if column.cells == "number":
        for mark in filter(cell_types.is_number, marks):
            value = graph("Where", graph("Equal", value, float(mark)), np.nan, value)
    return graph.clipped(value, -LARGEST, LARGEST)


def _amount(graph: Graph, name: str, meaning: Meaning, marks: list[str]) -> Value:
    """Read text like "12.5%", for a column in which a bare number could mean two things."""
    point = meaning.decimal or "."
    given = Value(name)
    is_gap = graph.among(given, sorted({*cells.MISSING, *marks}))
    is_amount = graph.matches(given, rf"-?\d+([{point}]\d+)? ?{re.escape(meaning.unit)}")
    text = graph("Where", is_amount, given, "0")
    [before_unit] = graph.split(text, meaning.unit, 1)
    [digits] = graph.split(before_unit, " ", 1)
    whole, fraction = graph.split(graph.concatenated(digits, f"{point}0"), point, 2)
    power = "e-2" if meaning.unit == "%" else "e0"
    number = graph("Cast", graph.concatenated(whole, ".", fraction, power), to=DOUBLE)
    is_readable = graph("Or", is_gap, is_amount)
    problem = f"column {name!r} holds text that is no amount like 12{point}5 {meaning.unit}"
    return graph.required(graph("Where", is_gap, np.nan, number), is_readable, problem)


def _coded(graph: Graph, column: Column, value: Value) -> Value:
    """Replace a value by its code, if the column's values are categories."""
    if column.categories is None:
        return value
    encode = cells.plain_encoder(column.name, column.cells)
    keys = np.array([encode(name) for name in column.categories])
    return graph.looked_up(value, keys, np.arange(len(keys), dtype=np.float64), np.nan)
