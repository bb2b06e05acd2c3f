"""Read a user's table, whole or in batches. `columns` decides what its cells mean."""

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

Batches = Callable[[], Iterator[pa.Table]]


def name_of(source: Any) -> str:
    if isinstance(source, File):
        return source.name
    return redacted(str(source)) if isinstance(source, str | os.PathLike) else "the DataFrame"


def read(source: Any, folder: Path | None = None, request: Request | None = None) -> pa.Table:
    """The table at a path, a URL or a name such as `sklearn:digits`, or in a DataFrame."""
    request, name, began = request or Request(), name_of(source), time.monotonic()
    converter = plain.Converter(request)
    with (
        progress.step(f"Reading {name}") as step,
        _opened(source, folder or Path(), request) as batches,
    ):
        parts, size, rows = [], 0, 0
        for batch in _ahead(batches()):
            parts.append(converter.converted(batch) if len(batch) else batch)
            size, rows = size + parts[-1].nbytes, rows + len(batch)
            request.must_fit(2 * size, name)  # For the copies that are still to be made.
            step.title = f"Reading {name}" + f": {rows:,} rows" * bool(rows)
        if spoilt := converter.spoilt:
            for place, batch in enumerate(batches()):
                each = zip(batch.column_names, batch.columns, parts[place].columns, strict=True)
                parts[place] = pa.table({n: text if n in spoilt else own for n, text, own in each})
    table = _joined(list(filter(len, parts)) or parts, name, request)
    if request.kinds is None:
        table = table.drop_columns(
            [one for one in table.column_names if is_padding(one, table[one])]
        )
    survey = Survey(name, request)
    survey.add_converted(converter.has_point)
    survey.add(table)
    survey.decide()
    table = survey.respelt(table)
    for column in survey.may_count_dates(table):
        if survey.add_counts(column, counts.witnesses(table[column])):
            dates = survey.respelt(table.select([column]))[column]
            table = table.set_column(table.column_names.index(column), column, dates)
    log.debug("Read %s, %d by %d, in %.2f s.", name, *table.shape, time.monotonic() - began)
    return table


def _ahead(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """The next batch is parsed while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(next, batches, None)
        while (batch := pending.result()) is not None:
            pending = pool.submit(next, batches, None)
            yield batch


def stream(source: Any, request: Request) -> Iterator[pa.Table]:
    """The rows of `read`, a few at a time. It goes over a file twice: first for its spelling."""
    request.streams, survey = True, Survey(name_of(source), request)
    with _opened(source, Path(), request) as batches:
        names: dict[str, None] = {}
        for batch in batches():
            survey.add(batch)
            names |= dict.fromkeys(batch.column_names)
        survey.decide()
        for batch in batches():
            yield survey.respelt(filled(batch, list(names), request))


def first_batch(source: Any, request: Request) -> pa.Table | None:
    """Return a table's first rows as its file has them, without reading the rest."""
    request.streams = True
    with _opened(source, Path(), request) as batches:
        return next(batches(), None)


@contextmanager
def _opened(source: Any, folder: Path, request: Request) -> Iterator[Batches]:
    name = name_of(source)
    if isinstance(source, str) and named_sets.is_named(source):
        source, request.own_label = named_sets.load(source)
    if isinstance(source, File):
        yield lambda: _of_files([source], request)
        return
    if not isinstance(source, str | os.PathLike):
        table = frames.table(source, request)
        if not request.streams:
            hash_frame(table, request)
        table = border.crossed(table, name, request)
        yield lambda: iter([table])
        return
    with files.found(os.fspath(source), folder) as found:
        yield lambda: _of_files(found, request)
        for file in () if request.streams else found:  # Once it has not been refused as too large.
            request.digest.update(file.digest())


def hash_frame(table: pa.Table, request: Request) -> None:
    sink = SimpleNamespace(write=request.digest.update, closed=False)
    with pa.ipc.new_stream(pa.PythonFile(sink, "w"), table.schema) as writer:
        writer.write_table(table)


def _of_files(found: list[File], request: Request) -> Iterator[pa.Table]:
    first: set[str] = set()
    for file in found:
        names, rows = set[str](), 0
        ends = query_ends(file) if file.queries and not request.streams else None
        for batch in formats.batches(file, request):
            batch = border.with_partition(batch, file.partition)
            if ends is not None:
                request.own_group = QUERY
                queries = pa.array(ends.searchsorted(rows + np.arange(len(batch)), "right"))
                if QUERY not in batch.column_names:
                    batch = batch.append_column(QUERY, queries)
            batch = border.crossed(batch, file.name, request)
            names, rows = names | set(batch.column_names), rows + len(batch)
            yield batch
        if ends is not None and rows != ends[-1]:
            raise InputError(
                f"{file.name} has {rows:,} rows, and its .query file lists {ends[-1]:,}. Fix one."
            )
        first = first or names
        if not request.is_sparse:
            check_alike(file.name, names, found[0].name, first)


def check_alike(name: str, columns: set[str], first_name: str, first: set[str]) -> None:
    if columns != first:
        raise InputError(
            f"{name} and {first_name} differ in the columns {listed(sorted(columns ^ first))}. "
            "Give every file the same."
        )


def query_ends(file: File) -> np.ndarray:
    assert file.queries
    words = file.queries.read_text("utf-8-sig", errors="replace").split()
    if not words or not all(word.isdecimal() and len(word) < 10 for word in words):
        raise InputError(f"{file.name}: its .query file must hold each query's rows, one a line.")
    return np.cumsum(list(map(int, words)))


def filled(batch: pa.Table, names: list[str], request: Request) -> pa.Table:
    """JSON and LIBSVM name a column only in the rows that have a value for it."""
    if request.is_sparse:
        numbered = {name for name in (*names, *(request.kinds or ())) if name.isdecimal()}
        names = [name for name in names if not name.isdecimal()] + sorted(numbered, key=int)
    if names == batch.column_names:
        return batch
    present = set(batch.column_names)
    absent = pa.repeat(0.0, len(batch)) if request.is_sparse else pa.nulls(len(batch))
    return pa.table([batch[name] if name in present else absent for name in names], names=names)


def _joined(parts: list[pa.Table], name: str, request: Request) -> pa.Table:
    names = list(dict.fromkeys(column for part in parts for column in part.column_names))
    parts = [filled(part, names, request) for part in parts]
    try:
        return pa.concat_tables(parts, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"the files of {name} disagree: {error}. Save them alike.") from None


def is_padding(name: str, cells: pa.ChunkedArray) -> bool:
    if not layout.is_unnamed(name) or not pa.types.is_string(cells.type):
        return False
    return bool(pc.all(pc.match_substring_regex(cells, layout.NOTHING), min_count=0).as_py())


def from_frame(frame: Any) -> pa.Table:
    request = Request()
    return border.crossed(frames.table(frame, request), name_of(frame), request)
