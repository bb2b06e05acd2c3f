"""A model's encoding as ONNX operators. A cell gets `predict`'s features, or the run fails."""

import re

import numpy as np

from coord.data import columns
from coord.data.columns import Column
from coord.data.encoding import Encoding
from coord.data.meanings import Meaning
from coord.outputs.packages import onnx_categories
from coord.outputs.packages.onnx_dates import Dates
from coord.outputs.packages.onnx_graph import DOUBLE, Graph, Value
from coord.portable import values
from coord.storage.matrices import LARGEST


def takes_text(encoding: Encoding) -> dict[str, bool]:
    """Say for each input whether it is a string. The others are doubles."""
    found = {}
    for column in encoding.features:
        meaning = encoding.meanings.get(column.name, Meaning())
        found[column.name] = column.cells in ("text", "date") or meaning.needs_unit
    return found | dict.fromkeys(encoding.margin, False)


def encoded(g: Graph, encoding: Encoding) -> Value:
    """Join the features. Each input is named as its column is, and has the shape [rows, 1]."""
    names = dict.fromkeys(column.name for column in encoding.features if column.cells == "date")
    dates = {name: Dates(g, name, encoding) for name in names}
    found = []
    for column in encoding.features:
        marks = [*encoding.missing, *encoding.missing_in.get(column.name, ())]
        if column.cells == "text":
            value = onnx_categories.codes(g, column, marks)
        elif column.cells == "date":
            value = _coded(g, column, dates[column.name].feature(column))
        else:
            meaning = encoding.meanings.get(column.name, Meaning())
            value = _coded(g, column, _number(g, column, meaning, marks))
        if column.origin:
            value = g("Sub", value, column.origin)
        if column.fill is not None:
            value = g("Where", g("IsNaN", value), column.fill, value)
        found.append(value)
    return g.joined(found)


def margin(g: Graph, encoding: Encoding) -> Value | None:
    if not encoding.margin:
        return None
    found = g.joined(list(map(Value, encoding.margin)))
    return g.required(found, g("Less", g("Abs", found), LARGEST), "a margin is missing or infinite")


def _number(g: Graph, column: Column, meaning: Meaning, marks: list[str]) -> Value:
    value = Value(column.name)
    if meaning.needs_unit:
        value = _amount(g, column.name, meaning, marks)
    if column.cells == "boolean":
        is_truth = g("Or", g("IsNaN", value), g.among(value, [0.0, 1.0]))
        value = g.required(value, is_truth, f"column {column.name!r} holds more than 0, 1 and NaN")
    if column.cells == "number":
        for mark in filter(columns.is_number, marks):
            value = g("Where", g("Equal", value, float(mark)), np.nan, value)
    return g.clipped(value, -LARGEST, LARGEST)


def _amount(g: Graph, name: str, meaning: Meaning, marks: list[str]) -> Value:
    """Read text like "12.5%", for a column in which a bare number could mean two things."""
    point = meaning.decimal or "."
    is_gap = g.among(Value(name), sorted({*values.MISSING, *marks}))
    is_amount = g.matches(Value(name), rf"-?\d+([{point}]\d+)? ?{re.escape(meaning.unit)}")
    text = g("Where", is_amount, Value(name), "0")
    digits = g.split(g.split(text, meaning.unit, 1)[0], " ", 1)[0]
    whole, fraction = g.split(g.concatenated(digits, f"{point}0"), point, 2)
    power = "e-2" if meaning.unit == "%" else "e0"
    number = g("Cast", g.concatenated(whole, ".", fraction, power), to=DOUBLE)
    problem = f"column {name!r} holds text that is no amount like 12{point}5 {meaning.unit}"
    return g.required(g("Where", is_gap, np.nan, number), g("Or", is_gap, is_amount), problem)


def _coded(g: Graph, column: Column, value: Value) -> Value:
    """Replace a value by its code, if the column's values are categories."""
    if column.categories is None:
        return value
    read = values.step({"name": column.name, "cells": column.cells}, ())
    keys = np.array(list(map(read, column.categories)))
    return g.looked_up(value, keys, np.arange(len(keys), dtype=np.float64), np.nan)
