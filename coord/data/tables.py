"""Read a user's table, whole or in batches. `cell_types` decides what its cells mean."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.base import progress
from coord.data.readers import border, counts, files, formats, frames, layout, named_sets, plain
from coord.data.readers.files import File
from coord.data.readers.request import Request
from coord.data.readers.spelling import Survey
from coord.errors import InputError, listed, redacted

log = logging.getLogger(__name__)

QUERY = "query"  # The column that a .query file adds.
MOST_QUERY_DIGITS = 9

ReadBatches = Callable[[], Iterator[pa.Table]]  # Each call goes over the table from its start.


def name_of(source: Any) -> str:
    """Return what a message calls a table."""
    if isinstance(source, File):
        return source.name
    if isinstance(source, str | os.PathLike):
        return redacted(str(source))
    return "the DataFrame"


def read(source: Any, folder: Path | None = None, request: Request | None = None) -> pa.Table:
    """Read the table at a path, a URL or a name such as `sklearn:digits`, or in a DataFrame."""
    request = request or Request()
    name = name_of(source)
    began = time.monotonic()
    converter = plain.Converter(request)
    with (
        progress.step(f"Reading {name}") as step,
        _opened(source, folder or Path(), request) as read_batches,
    ):
        batches = []
        size = rows = 0
        for batch in _read_ahead(read_batches()):
            batches.append(converter.converted(batch) if len(batch) else batch)
            size += batches[-1].nbytes
            request.must_fit(2 * size, name)  # For the copies that are still to be made.
            rows += len(batch)
            if rows:
                step.title = f"Reading {name}: {rows:,} rows"
        if converter.spoilt:
            _restore_text(batches, read_batches(), converter.spoilt)
    table = _joined(batches, name, request)
    if request.kinds is None:
        padding = [column for column in table.column_names if is_padding(column, table[column])]
        table = table.drop_columns(padding)
    survey = Survey(name, request)
    survey.add_converted(converter.has_point)
    table = _respelt(table, survey)
    log.debug("Read %s, %d by %d, in %.2f s.", name, *table.shape, time.monotonic() - began)
    return table


def stream(source: Any, request: Request) -> Iterator[pa.Table]:
    """Yield the rows of `read`, a few at a time. It goes over a file twice: first for spelling."""
    request.streams = True
    survey = Survey(name_of(source), request)
    with _opened(source, Path(), request) as read_batches:
        names: dict[str, None] = {}
        for batch in read_batches():
            survey.add(batch)
            names |= dict.fromkeys(batch.column_names)
        survey.decide()
        for batch in read_batches():
            yield survey.respelt(filled(batch, list(names), request))


def first_batch(source: Any, request: Request) -> pa.Table | None:
    """Return a table's first rows as its file has them, without reading the rest."""
    request.streams = True
    with _opened(source, Path(), request) as read_batches:
        return next(read_batches(), None)


def from_frame(frame: Any) -> pa.Table:
    """Convert a DataFrame, with coord's names and types but with its cells as they are."""
    request = Request()
    return border.crossed(frames.table(frame, request), name_of(frame), request)


def hash_frame(table: pa.Table, request: Request) -> None:
    """Add a DataFrame's content to the request's digest."""
    sink = SimpleNamespace(write=request.digest.update, closed=False)
    with pa.ipc.new_stream(pa.PythonFile(sink, "w"), table.schema) as writer:
        writer.write_table(table)


def check_alike(name: str, columns: set[str], first_name: str, first_columns: set[str]) -> None:
    """Refuse a file whose columns are not those of the table's first file."""
    if columns != first_columns:
        raise InputError(
            f"{name} and {first_name} differ in the columns "
            f"{listed(sorted(columns ^ first_columns))}. Give every file the same."
        )


def query_ends(file: File) -> np.ndarray:
    """Return the row at which each query ends, from the .query file beside a table."""
    assert file.queries
    sizes = file.queries.read_text("utf-8-sig", errors="replace").split()
    if not sizes or not all(size.isdecimal() and len(size) <= MOST_QUERY_DIGITS for size in sizes):
        raise InputError(f"{file.name}: its .query file must hold each query's rows, one a line.")
    return np.cumsum(list(map(int, sizes)))


def filled(batch: pa.Table, names: list[str], request: Request) -> pa.Table:
    """Give a batch all those columns. JSON and LIBSVM name one only where it has a value."""
    if request.is_sparse:
        numbered = {name for name in (*names, *(request.kinds or ())) if name.isdecimal()}
        names = [name for name in names if not name.isdecimal()] + sorted(numbered, key=int)
    if names == batch.column_names:
        return batch
    present = set(batch.column_names)
    absent = pa.repeat(0.0, len(batch)) if request.is_sparse else pa.nulls(len(batch))
    return pa.table([batch[name] if name in present else absent for name in names], names=names)


def is_padding(name: str, cells: pa.ChunkedArray) -> bool:
    """Say whether a column has no name and no content, as after a line's last separator."""
    if not layout.is_unnamed(name) or not pa.types.is_string(cells.type):
        return False
    return bool(pc.all(pc.match_substring_regex(cells, layout.NOTHING), min_count=0).as_py())


@contextmanager
def _opened(source: Any, folder: Path, request: Request) -> Iterator[ReadBatches]:
    name = name_of(source)
    if isinstance(source, str) and named_sets.is_named(source):
        source, request.own_label = named_sets.load(source)
    if isinstance(source, File):
        yield lambda: _batches_of_files([source], request)
    elif isinstance(source, str | os.PathLike):
        with files.found(os.fspath(source), folder) as table_files:
            yield lambda: _batches_of_files(table_files, request)
            if not request.streams:  # Only now, when it has not been refused as too large.
                for file in table_files:
                    request.digest.update(file.digest())
    else:
        table = frames.table(source, request)
        if not request.streams:
            hash_frame(table, request)
        table = border.crossed(table, name, request)
        yield lambda: iter([table])


def _batches_of_files(table_files: list[File], request: Request) -> Iterator[pa.Table]:
    first_names: set[str] = set()
    for file in table_files:
        names = set()
        for batch in _batches_of_file(file, request):
            names.update(batch.column_names)
            yield batch
        first_names = first_names or names
        if not request.is_sparse:
            check_alike(file.name, names, table_files[0].name, first_names)


def _batches_of_file(file: File, request: Request) -> Iterator[pa.Table]:
    ends = query_ends(file) if file.queries and not request.streams else None
    rows = 0
    for batch in formats.batches(file, request):
        batch = border.with_partition(batch, file.partition)
        if ends is not None:
            request.own_group = QUERY
            if QUERY not in batch.column_names:
                queries = ends.searchsorted(rows + np.arange(len(batch)), "right")
                batch = batch.append_column(QUERY, pa.array(queries))
        batch = border.crossed(batch, file.name, request)
        rows += len(batch)
        yield batch
    if ends is not None and rows != ends[-1]:
        raise InputError(
            f"{file.name} has {rows:,} rows, and its .query file lists {ends[-1]:,}. Fix one."
        )


def _read_ahead(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Parse the next batch in a thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(next, batches, None).result()
        while batch is not None:
            following = pool.submit(next, batches, None)
            yield batch
            batch = following.result()


def _restore_text(
    converted: list[pa.Table], originals: Iterator[pa.Table], spoilt: set[str]
) -> None:
    """Put back the text of the columns that turned out not to be plain numbers in every batch."""
    for place, original in enumerate(originals):
        columns = dict(zip(original.column_names, converted[place].columns, strict=True))
        for name in spoilt.intersection(columns):
            columns[name] = original[name]
        converted[place] = pa.table(columns)


def _joined(batches: list[pa.Table], name: str, request: Request) -> pa.Table:
    batches = [batch for batch in batches if len(batch)] or batches
    names = list(dict.fromkeys(column for batch in batches for column in batch.column_names))
    batches = [filled(batch, names, request) for batch in batches]
    try:
        return pa.concat_tables(batches, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"the files of {name} disagree: {error}. Save them alike.") from None


def _respelt(table: pa.Table, survey: Survey) -> pa.Table:
    """Settle how the table spells numbers and dates, and which of its numbers are dates."""
    survey.add(table)
    survey.decide()
    table = survey.respelt(table)
    for name in survey.may_count_dates(table):
        holds_dates = survey.add_counts(name, counts.witnesses(table[name]))
        if holds_dates:
            dates = survey.respelt(table.select([name]))[name]
            table = table.set_column(table.column_names.index(name), name, dates)
    return table
