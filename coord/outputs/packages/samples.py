"""Rows to check a package on: a study's own as a user would give them, and some awkward ones."""

import datetime
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from coord.data.columns import Column
from coord.data.encoding import Encoding
from coord.data.meanings import Meaning
from coord.portable import instants
from coord.storage import Matrix

Columns = dict[str, np.ndarray]

MOST_ROWS = 500
AWKWARD_ROWS = 8  # One awkward cell is tried in this many rows, since few rows depend on it.
TERMS_IN_A_TEXT = 9
_DAYS_OF_2011_TO_2030 = 15_000, 22_000
UNSEEN = {"text": "a category that train lacks", "number": -123456.5}
_NUMBERS = 0.0, -1.5, 1e300, -np.inf
# A leap day, a time that rounds up to the next year, and one before 1970.
_DATES = "2024-02-29", "2023-12-31T23:59:59.700000", "1969-07-20 20:17"
_DATES_IN_ZONES = "2024-03-31T01:30:00Z", "2024-07-01T00:30:00+05:30", "2024-11-03T23:30:00-08:00"


def decoded(encoding: Encoding, rows: Matrix) -> Columns:
    """Turn rows back into cells. Two more rows have only gaps, and unseen categories."""
    rows = rows.take(slice(None, None, 1 + len(rows.y) // MOST_ROWS))
    columns = {}
    for column, values in zip(encoding.features, rows.x.T, strict=True):
        if column.name not in columns:
            columns[column.name] = np.array(_cells(encoding, column, values), dtype=object)
    margins = () if rows.margin is None else np.atleast_2d(rows.margin.T)
    for name, values in zip(encoding.margin, margins, strict=True):
        columns[name] = np.array([*values, *values[:1], *values[:1]], dtype=object)
    return columns


def count_rows(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def awkward(encoding: Encoding, columns: Columns) -> Iterator[tuple[str, Any, Columns]]:
    """Yield a column's name, an awkward cell, and a few rows that have it there.

    Columns that are read alike are tried once, so that a wide table takes little longer.
    """
    few_rows = {name: cells[:AWKWARD_ROWS] for name, cells in columns.items()}
    tried = set()
    for column in encoding.features:
        meaning = encoding.meanings.get(column.name)
        way_of_reading = column.cells, column.categories is None, column.matching, meaning
        if way_of_reading in tried or column.part:
            continue
        tried.add(way_of_reading)
        for cell in _awkward_cells(column):
            cells = np.full(count_rows(few_rows), cell, dtype=object)
            yield column.name, cell, few_rows | {column.name: cells}


def _cells(encoding: Encoding, column: Column, values: np.ndarray) -> list[Any]:
    """Return a cell for each value of a feature, then a gap, and then an unseen category."""
    if column.name in encoding.texts:
        terms = encoding.texts[column.name].terms
        drawn = np.random.default_rng(0).choice(terms, (len(values), TERMS_IN_A_TEXT))
        return [*map(" ".join, drawn), None, UNSEEN["text"]]
    if column.part:  # The date itself is no feature, so any will do.
        values = np.random.default_rng(0).uniform(*_DAYS_OF_2011_TO_2030, len(values))
    meaning = encoding.meanings.get(column.name, Meaning())
    cells = [None if np.isnan(value) else _cell(column, meaning, value) for value in values]
    unseen = cells[0] if column.categories is None else UNSEEN.get(column.cells)
    return [*cells, None, unseen]


def _awkward_cells(column: Column) -> tuple[Any, ...]:
    if column.cells == "number":
        return _NUMBERS
    if column.cells == "date":
        return *_DATES, *_DATES_IN_ZONES
    if column.cells == "text" and column.categories:
        name = column.categories[-1]
        return name.upper(), name.swapcase(), f" {name}\u00a0", f"0{name}", "N/A"
    return ()


def _cell(column: Column, meaning: Meaning, value: float) -> Any:
    if column.categories is not None:
        name = column.categories[int(value)]
        if column.cells == "boolean":
            return name.lower() == "true"
        return float(name) if column.cells == "number" else name
    value = float(value + column.origin)
    if column.cells == "date":
        zone = datetime.UTC if meaning.zone else None
        start = datetime.datetime(1970, 1, 1, tzinfo=zone)
        return str(start + datetime.timedelta(seconds=round(value * instants.DAY)))
    if column.cells == "time":
        return (datetime.datetime.min + datetime.timedelta(hours=value)).time()
    if column.cells == "duration":
        return datetime.timedelta(seconds=value)
    if meaning.needs_unit:
        number = value * 100 if meaning.unit == "%" else value
        return f"{number:f} {meaning.unit}".replace(".", meaning.decimal or ".", 1)
    return bool(value) if column.cells == "boolean" else value


def as_table(columns: Columns) -> pa.Table:
    return pa.table({name: pa.array(cells.tolist()) for name, cells in columns.items()})
