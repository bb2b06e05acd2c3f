"""Fit the features of a dense table, from its cells or from only its distinct ones."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from coord.data import cell_types, columns, magnitudes, monotone, spellings
from coord.data.cell_types import Cells
from coord.data.columns import Column
from coord.data.encoding import Encoding
from coord.data.loading.context import Context
from coord.data.meanings import Meaning
from coord.errors import quoted
from coord.portable.instants import UTC
from coord.schema import Note

MOST_INPUT_CATEGORIES = 100
ROWS_PER_INPUT_CATEGORY = 10  # At least.

Columns: TypeAlias = pa.Table | Mapping[str, pa.ChunkedArray]


def cell_kinds(
    context: Context, table: Columns, names: list[str], rows: dict[str, np.ndarray] | None = None
) -> dict[str, Cells]:
    """Say what each of those columns holds, and refuse text that is nearly all numbers.

    If a column has only its distinct cells, `rows` has the first row of each.
    """
    kinds = {name: cell_types.cells_of(name, table[name]) for name in names}
    declared = {*context.data.categorical, *context.data.text}
    for name in names:
        if kinds[name] == "text" and name not in declared:
            note = cell_types.check_text(name, table[name], rows.get(name) if rows else None)
            if note:
                context.notes.append(note)
    return kinds


def features(context: Context, train: Columns, kinds: dict[str, Cells]) -> list[Column]:
    """Fit the features of those columns.

    The parts of dates come last, so that the table's own columns keep their places.
    """
    constrained = monotone.columns(context.study.spec, list(kinds))
    categorical = context.categorical
    fitted = []
    date_parts = []
    for name, kind in kinds.items():
        column = columns.fit(name, train[name], kind, name in categorical)
        fitted.append(with_one_spelling(context, column))
        if name not in constrained:  # A date's weekday and month would fall as it rises.
            zone = context.request.meanings.get(name, Meaning()).zone
            date_parts += columns.date_parts(column, train[name], None if zone == UTC else zone)
    return fitted + date_parts


def preprocessor_inputs(context: Context, train: pa.Table, kinds: dict[str, Cells]) -> list[Column]:
    """Fit a preprocessor's columns. Only a few repeated categories are stored with one."""
    most_categories = min(MOST_INPUT_CATEGORIES, len(train) / ROWS_PER_INPUT_CATEGORY)
    inputs = []
    for name, kind in kinds.items():
        column = Column(name=name, cells=kind)
        if kind == "text":
            fitted = columns.fit(name, train[name], kind, as_category=True)
            if len(fitted.categories or ()) <= most_categories:
                column = with_one_spelling(context, fitted)
        inputs.append(column)
    return inputs


def with_one_spelling(
    context: Context, column: Column, counts: dict[str, float] | None = None
) -> Column:
    """Merge the categories that differ only in case, unless data.keep names the column."""
    if column.cells != "text" or column.categories is None:
        return column
    if column.name in context.data.keep:
        return column.model_copy(update={"matching": "same case"})
    merged = spellings.merged(column.categories, counts)
    note = merged.note(column.name)
    if note and note not in context.notes:
        context.notes.append(note)
    return column.model_copy(update={"categories": merged.names, "matching": merged.matching})


def count_from_origins(context: Context, encoding: Encoding, x: np.ndarray) -> Encoding:
    """Give an origin to each feature whose values 32 bits would merge. It changes `x` too."""
    fitted = list(encoding.features)
    numeric = [
        place
        for place, column in enumerate(fitted)
        if column.categories is None and not column.aspect
    ]
    for place, origin in magnitudes.origins(x, numeric).items():
        fitted[place] = fitted[place].model_copy(update={"origin": origin})
        x[:, place] -= origin
        context.notes.append(Note(f"{quoted(fitted[place].title)} counts from {origin!r}."))
    return encoding.model_copy(update={"features": fitted})
