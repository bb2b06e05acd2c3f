"""Hold a typed column to what train's cells meant: convert it if that is certain, or refuse it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import cell_types, conversions
from coord.data.meanings import Meaning
from coord.data.readers import amounts
from coord.data.readers.request import Request
from coord.data.readers.zones import Times
from coord.errors import InputError, quoted
from coord.portable import categories


def conformed(name: str, cells: pa.ChunkedArray, request: Request) -> pa.ChunkedArray:
    """Return the column as train has it. `respelling` does the same for amounts and dates in text.

    If there is nothing to convert, the very same array is returned.
    """
    meaning = request.meaning_of(name)
    if meaning is None or pa.types.is_nested(cells.type):
        return cells
    if request.kinds is None:  # This is train itself, whose numbers may have turned out dates.
        return _as_dates(name, cells, meaning, has_hours=True) if meaning.count else cells
    kind = request.kinds.get(name)
    if kind == "boolean":
        return _as_booleans(name, cells)
    if cell_types.is_text(cells):
        return cells
    if kind == "date":
        return _as_dates(name, cells, meaning, has_hours=name in request.with_hours)
    if kind == "time" and not pa.types.is_time(cells.type):
        _check_is_empty(name, cells, kind)
    if kind == "number":
        if not (_is_numeric(cells.type) or pa.types.is_boolean(cells.type)):
            _check_is_empty(name, cells, kind)
        elif meaning.needs_unit:
            _check_is_zero(name, cells, meaning)
    return cells


def _is_numeric(data_type: pa.DataType) -> bool:
    return cell_types.is_numeric(data_type) or pa.types.is_decimal(data_type)


def _check_is_empty(name: str, cells: pa.ChunkedArray, kind: str) -> None:
    """Refuse a column of another type than train's, unless it has no values."""
    if cell_types.gaps(cells) < len(cells):
        raise InputError(
            f"column {quoted(name)} holds {cells.type}, and in train each cell is a {kind}. "
            "Write it as train does."
        )


def _check_is_zero(name: str, cells: pa.ChunkedArray, meaning: Meaning) -> None:
    """Refuse bare numbers in a column that needs a unit. Only 0 is the same in every unit."""
    nonzero_rows = np.flatnonzero(np.nan_to_num(conversions.floats(cells)))
    if len(nonzero_rows):
        raise amounts.wrong_unit(name, cells[nonzero_rows[0]].as_py(), "", meaning)


def _as_dates(
    name: str, cells: pa.ChunkedArray, meaning: Meaning, has_hours: bool
) -> pa.ChunkedArray:
    if cell_types.is_date(cells.type):
        times = Times.of_typed(name, cells.combine_chunks())
    elif _is_numeric(cells.type):
        numbers = conversions.floats(cells)
        times = Times.of_numbers(numbers, meaning.count)
        misfit_rows = np.flatnonzero(~times.is_filled & ~np.isnan(numbers))
        if len(misfit_rows):
            raise InputError(
                f"column {quoted(name)} holds {quoted(cells[misfit_rows[0]].as_py())}, and in "
                "train each cell is a date. Write it like 2024-12-31, or leave it empty."
            )
    else:
        return cells  # Encoding it will say what is wrong.
    stamps = times.on_trains_clock(name, cells, meaning, has_hours)
    return pa.chunked_array([stamps.cast(pa.timestamp("us", meaning.zone))])


def _as_booleans(name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_boolean(cells.type):
        return cells
    cells = cell_types.cleaned(cells)
    values = pc.unique(cells.drop_null())
    truths = []
    for value in values.to_pylist():
        truth = categories.truth(value)
        if truth is None:
            raise InputError(
                f"column {quoted(name)}: {quoted(value)} is not a boolean, as in train. Write true "
                "or false, or leave the cell empty."
            )
        truths.append(truth)
    return pa.chunked_array([pa.array(truths, pa.bool_())]).take(pc.index_in(cells, values))
