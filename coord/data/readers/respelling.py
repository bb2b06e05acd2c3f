"""Convert one column, once its spelling is chosen, and blank the values in data.missing."""

import pyarrow as pa
import pyarrow.compute as pc

from coord.data import cell_types
from coord.data.readers import conforming, dates, plain
from coord.data.readers.readings import GAP, KIND_OF_SPELLING, TYPE_OF_KIND, Readings, Rules
from coord.data.readers.request import Request
from coord.portable.values import MISSING


def of_typed(name: str, cells: pa.ChunkedArray, request: Request) -> pa.ChunkedArray:
    """Return a column that needs no respelling, held to what train's cells meant."""
    blanked = _blanked(name, cells, request)
    conformed = conforming.conformed(name, blanked, request)
    if conformed is blanked:
        return conformed
    return _blanked(name, conformed, request)  # data.missing may list a date that was a number.


def of_text(
    name: str, cells: pa.ChunkedArray, spelling: str, has_strays: bool, request: Request
) -> pa.ChunkedArray:
    """Return a column of text as numbers, dates or times, or else as text in one spelling.

    `has_strays` says that some cell, in any batch, does not fit the spelling. The column then
    stays text in every batch, as it would if they were one.
    """
    kind = KIND_OF_SPELLING[spelling]
    wants_text = kind != "time" and (not request.typed or name == request.label)
    stays_text = wants_text or has_strays
    if spelling == "." and not stays_text:
        numbers = plain.numbers(cells)
        if numbers is not None:
            return of_typed(name, numbers, request)

    written, values = distinct_cells(name, cells, request)
    meaning = request.meaning_of(name)
    meant = _meant(name, values, spelling, request)
    if stays_text:
        meant = _as_text(meant, values, spelling)
    elif kind == "date" and meaning:
        meant = meant.cast(pa.timestamp("us", meaning.zone))
    else:
        meant = meant.cast(TYPE_OF_KIND[kind])
    respelt = pa.chunked_array([_blanked(name, meant, request)])
    if kind == "number" and meaning and meaning.count:
        respelt = conforming.conformed(name, respelt, request)
    return respelt.take(pc.index_in(cells.cast(pa.string()), written))


def distinct_cells(
    name: str, cells: pa.ChunkedArray, request: Request
) -> tuple[pa.Array, pa.Array]:
    """Return the distinct cells as written, and each without padding or null if it is missing."""
    written = pc.unique(cells.cast(pa.string()))
    return written, _blanked(name, cell_types.cleaned(written), request)


def _meant(name: str, values: pa.Array, spelling: str, request: Request) -> pa.Array:
    """Return what the values mean in that spelling, in train's unit or on its clock."""
    readings = Readings(values, Rules.of(name, request))
    kind = KIND_OF_SPELLING[spelling]
    meaning = request.meaning_of(name)
    if meaning and kind == "date":
        has_hours = name in request.with_hours
        return readings.times(spelling).on_trains_clock(name, values, meaning, has_hours)
    meant = readings.in_spelling(spelling)
    if meaning and kind == "number":
        return readings.amounts.in_unit(meant, name, meaning)
    return meant


def _as_text(meant: pa.Array, values: pa.Array, spelling: str) -> pa.Array:
    """Return what the values mean, as text. One that is already spelt so keeps its very digits."""
    text = meant.cast(pa.string())
    if spelling != ",":  # Beside decimal commas, 1.234 only looks like a plain number.
        is_plain = cell_types.matches(values, KIND_OF_SPELLING[spelling])
        text = pc.if_else(is_plain, values, text)
    text = pc.coalesce(text, values)  # What fits no spelling stays, for an error to name.
    return pc.if_else(pc.match_substring_regex(values, GAP), None, text)


def _blanked(name: str, cells: pa.ChunkedArray, request: Request) -> pa.ChunkedArray:
    """Return the cells with null for the values in data.missing."""
    marks = [*request.missing, *request.missing_in.get(name, ())]
    if not marks:
        return cells
    if pa.types.is_timestamp(cells.type):
        stamps = dates.stamps(pa.array(marks))["year-first"].drop_null()
        is_marked = pc.is_in(cells.cast(stamps.type, safe=False), stamps)
        return pc.if_else(is_marked, None, cells)
    if pa.types.is_temporal(cells.type):
        return cells

    if not pa.types.is_floating(cells.type):  # Widening 250.1 would change its digits.
        cells = cell_types.cleaned(cells, keep=MISSING)
    if pa.types.is_boolean(cells.type):
        return cells
    numbers = pa.array([float(mark) for mark in marks if cell_types.is_number(mark)], pa.float64())
    if pa.types.is_string(cells.type):
        as_numbers = pc.if_else(cell_types.matches(cells, "number"), cells, None).cast(pa.float64())
        is_marked = pc.or_(pc.is_in(cells, pa.array(marks)), pc.is_in(as_numbers, numbers))
        return pc.if_else(is_marked, None, cells)
    try:
        is_marked = pc.is_in(cells.cast(pa.float64(), safe=False), numbers)
        return pc.if_else(is_marked, None, cells)
    except pa.ArrowException:  # Lists, structs and bytes hold no numbers.
        return cells
