"""Fit the features of a dense table, from its cells or from only its distinct ones."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from coord.data import (
    cell_types,
    columns,
    copies,
    free_text,
    magnitudes,
    monotone,
    spellings,
    stacking,
)
from coord.data.cell_types import Cells
from coord.data.columns import Column
from coord.data.encoding import Encoding
from coord.data.free_text import FittedText
from coord.data.loading.context import Context
from coord.data.loading.source import Decisions
from coord.data.meanings import Meaning
from coord.errors import InputError, quoted
from coord.portable.instants import UTC
from coord.schema import Note
from coord.storage import Matrix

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


def fit_texts(
    context: Context,
    decisions: Decisions,
    train: pa.Table,
    cells: pa.Table,
    names: list[str],
    fold: np.ndarray | None,
) -> dict[str, FittedText]:
    """Fit those columns of free text. `cells` is train, or what a preprocessor made of it."""
    classes = len(decisions.encoding.label.categories or ())
    texts = {}
    for name in names:
        groups = decisions.roles.groups(train)
        units = np.arange(len(train)) if groups is None else groups
        parting = stacking.Parting(fold, bool(decisions.roles.time), units)
        text = free_text.fit(cells[name], decisions.encoding.labels(train), classes, parting)
        if text:
            texts[name] = text
            context.notes.append(Note(f"{quoted(name)} is read as free text."))
        elif name in context.data.text:
            raise InputError(f"no word repeats in {quoted(name)}. Take it out of data.text.")
    return texts


def with_features(
    context: Context,
    encoding: Encoding,
    train: Columns,
    kinds: dict[str, Cells],
    texts: dict[str, FittedText],
) -> Encoding:
    """Return the encoding with the features of those columns. Those of free text come last."""
    plain_kinds = {name: kind for name, kind in kinds.items() if name not in texts}
    fitted = _features(context, train, plain_kinds)
    for name, text in texts.items():
        fitted += [Column(name=name, cells="text", aspect=title) for title in text.text.titles]
    by_column = {name: text.text for name, text in texts.items()}
    return encoding.model_copy(update={"features": fitted, "texts": by_column})


def fingerprints(encoding: Encoding, rows: Matrix) -> np.ndarray:
    """Hash the rows without their texts' scores, in which two copies of a row differ."""
    is_compared = [not column.is_text_score for column in encoding.features]
    if not all(is_compared):
        rows = replace(rows, x=rows.x[:, is_compared].round(9))
    return copies.fingerprints(rows)


def _features(context: Context, train: Columns, kinds: dict[str, Cells]) -> list[Column]:
    """The parts of dates come last, so that the table's own columns keep their places."""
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
