"""Rows to check a package on: a study's own as a user would give them, and some awkward ones."""

import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from coord.data.columns import Column
from coord.data.encoding import Encoding
from coord.storage import Matrix

MOST_ROWS = 500
UNSEEN = {"text": "a category that train lacks", "number": -123456.5}


def decoded(encoding: Encoding, rows: Matrix) -> dict[str, np.ndarray]:
    """The last two rows have nothing but missing cells, and unseen categories."""
    rows = rows.take(slice(None, None, 1 + len(rows.y) // MOST_ROWS))
    found = {}
    for column, values in zip(encoding.features, rows.x.T, strict=True):
        if column.name not in found and (text := encoding.texts.get(column.name)):
            drawn = np.random.default_rng(0).choice(text.terms, (len(values), 9))
            found[column.name] = np.array([*map(" ".join, drawn), None, UNSEEN["text"]], object)
        elif column.name not in found:
            cells = [None if np.isnan(value) else _cell(column, value) for value in values]
            last = UNSEEN.get(column.cells) if column.categories is not None else cells[0]
            found[column.name] = np.array([*cells, None, last], dtype=object)
    margins = () if rows.margin is None else np.atleast_2d(rows.margin.T)
    for name, values in zip(encoding.margin, margins, strict=True):
        found[name] = np.array([*values, *values[:1], *values[:1]], dtype=object)
    return found


def _cell(column: Column, value: float) -> Any:
    if column.categories is not None:
        name = column.categories[int(value)]
        as_typed = {"number": float, "boolean": lambda text: text.lower() == "true"}
        return as_typed.get(column.cells, str)(name)
    value = float(value + column.origin)
    if column.cells == "date":
        return str(
            datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=round(value * 86_400))
        )
    if column.cells == "time":
        return (datetime.datetime.min + datetime.timedelta(hours=value)).time()
    if column.cells == "duration":
        return datetime.timedelta(seconds=value)
    return bool(value) if column.cells == "boolean" else value


def as_table(columns: dict[str, np.ndarray]) -> pa.Table:
    return pa.table({name: pa.array(cells.tolist()) for name, cells in columns.items()})
