"""Hold a typed column to what train's cells meant: convert it if that is certain, or refuse it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import columns
from coord.data.meanings import Meaning
from coord.data.readers import amounts, counts
from coord.data.readers.request import Request
from coord.data.readers.zones import Times
from coord.errors import InputError, quoted
from coord.portable import categories


def conformed(name: str, cells: pa.ChunkedArray, request: Request) -> pa.ChunkedArray:
    """Return the column as train has it. `Survey` does the same for amounts and dates in text."""
    meaning = request.meaning_of(name)
    if meaning is None or pa.types.is_nested(cells.type):
        return cells
    if request.kinds is None:
        return _dates(name, cells, meaning, True) if meaning.count else cells
    kind = request.kinds.get(name)
    if kind == "boolean":
        return _booleans(name, cells)
    if columns.is_text(cells) or kind not in ("number", "date", "time"):
        return cells
    if kind == "date":
        return _dates(name, cells, meaning, name in request.with_hours)
    is_number = _is_numeric(cells.type) or pa.types.is_boolean(cells.type)
    fits = pa.types.is_time(cells.type) if kind == "time" else is_number
    if not fits and columns.gaps(cells) < len(cells):
        raise InputError(
            f"column {quoted(name)} holds {cells.type}, and in train each cell is a {kind}. "
            "Write it as train does."
        )
    if meaning.needs_unit and fits:
        for row in np.flatnonzero(np.nan_to_num(counts.numbers_of(cells)))[:1]:
            raise amounts.refusal(name, cells[row].as_py(), "", meaning)
    return cells


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def _dates(name: str, cells: pa.ChunkedArray, meaning: Meaning, has_hours: bool) -> pa.ChunkedArray:
    kind = cells.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        times = Times.of_typed(name, cells.combine_chunks())
    elif _is_numeric(kind):
        numbers = counts.numbers_of(cells)
        times = Times.of_numbers(numbers, meaning.count)
        for row in np.flatnonzero(np.asarray(times.stamps.is_null()) & ~np.isnan(numbers))[:1]:
            raise InputError(
                f"column {quoted(name)} holds {quoted(cells[row].as_py())}, and in train each cell "
                "is a date. Write it like 2024-12-31, or leave it empty."
            )
    else:
        return cells  # Encoding it will say what is wrong.
    stamps = times.like_train(name, cells, meaning, has_hours)
    return pa.chunked_array([stamps.cast(pa.timestamp("us", meaning.zone))])


def _booleans(name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_boolean(cells.type):
        return cells
    cells = columns.cleaned(cells)
    values = pc.unique(cells.drop_null())
    truths = []
    for value in values.to_pylist():
        truths.append(categories.truth(value))
        if truths[-1] is None:
            raise InputError(
                f"column {quoted(name)}: {quoted(value)} is not a boolean, as in train. Write true "
                "or false, or leave the cell empty."
            )
    return pa.chunked_array([pa.array(truths, pa.bool_())]).take(pc.index_in(cells, values))
