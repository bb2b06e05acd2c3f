"""Tell a file's format by its content, and read it in batches."""

import datetime
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from coord.base import limits
from coord.data.readers import delimited, layout, text
from coord.data.readers.files import File
from coord.data.readers.request import Request
from coord.errors import CoordError, InputError, listed, quoted, suggest

Batches = Iterator[pa.Table]

BATCH_CELLS = 1_000_000
MEMORY_PER_CELL = 32
LABEL, QID = "label", "qid"  # LIBSVM's columns, beside the numbered ones.

_LIBSVM = re.compile(r"[-+.\deE]+(\s+(qid|\d+):[-+.\w]+)*\s*(#.*)?")


def batches(file: File, request: Request) -> Batches:
    with explained(file.name):
        yield from _batches(file, request)


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except (CoordError, MemoryError):
        raise
    except Exception as error:  # Each format and codec has its own errors for a damaged file.
        raise InputError(
            f"cannot read {name}: {error}. Save it again as Parquet, or as CSV."
        ) from None


def _batches(file: File, request: Request) -> Batches:
    magic, inside = file.magic, {member.filename for member in file.zipped}
    if magic.startswith(b"PAR1"):
        return _parquet(file, request)
    if magic.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
        return _feather(file, request)
    if magic.startswith(b"\xd0\xcf\x11\xe0") or inside & {"[Content_Types].xml", "content.xml"}:
        return _excel(file, request)
    codec = text.encoding(file, request)
    head = next(text.pieces(file, codec), "")
    if re.match(r'\s*(\[\s*)?\{\s*"', head):
        return _json(file, codec, head.lstrip().startswith("["), request)
    if is_libsvm(head):
        return _libsvm(file, codec, request)
    return delimited.batches(file, codec, head, request)


def is_libsvm(head: str) -> bool:
    lines = [line.strip() for line in head.splitlines()[:20] if line.strip()[:1] not in "#"]
    return any(":" in line for line in lines) and all(map(_LIBSVM.fullmatch, lines))


def wanted_columns(names: list[str], request: Request) -> list[str]:
    names = [name for name in names if not name.startswith("__index_level")]
    return [name for name in names if request.kinds is None or request.name_for(name)] or names


def _parquet(file: File, request: Request) -> Batches:
    from pyarrow import parquet

    with parquet.ParquetFile(file.path, buffer_size=1 << 16, pre_buffer=False) as source:
        names = wanted_columns(source.schema_arrow.names, request)
        request.must_fit(source.metadata.num_rows * len(names) * MEMORY_PER_CELL, file.name)
        yield source.read_row_groups([], names)
        for batch in source.iter_batches(max(1, BATCH_CELLS // len(names)), None, names, False):
            yield pa.table(batch)


def _feather(file: File, request: Request) -> Batches:
    with pa.OSFile(str(file.path)) as source:
        if file.magic.startswith(b"ARROW1"):
            reader = pa.ipc.open_file(source)
            parts = map(reader.get_batch, range(reader.num_record_batches))
        else:
            parts = reader = pa.ipc.open_stream(source)
        names = wanted_columns(reader.schema.names, request)
        yield reader.schema.empty_table().select(names)
        for batch in parts:
            yield pa.table(batch).select(names)


def _cell(value: Any) -> str:
    """As a CSV would spell it."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, datetime.timedelta):
        return repr(value.total_seconds())
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def _cells(values: list[Any], names: list[str], request: Request) -> list[str]:
    """Return a row as text. A fraction gets the decimal mark that its column had in train."""
    if not request.is_strict or request.kinds is None:
        return list(map(_cell, values))
    return [
        request.spelt(request.name_for(name) or name, value)
        if isinstance(value, float) and not value.is_integer()
        else _cell(value)
        for name, value in zip(names, values, strict=True)
    ]


def _excel(file: File, request: Request) -> Batches:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    request.must_fit(3 * sum(member.file_size for member in file.zipped), file.name)
    with file.path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    shown = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
    sheets = [name for name in shown if book.get_sheet_by_name(name).height]
    wanted = request.given.sheet or request.learnt.sheet
    if wanted in book.sheet_names:
        sheets = [str(wanted)]
    elif request.given.sheet and (len(sheets) > 1 or request.kinds is None):
        raise InputError(
            f"{file.name} has no sheet {quoted(wanted)}. {suggest(str(wanted), book.sheet_names)}"
        )
    if len(sheets) > 1:
        raise InputError(f"{file.name} has the sheets {listed(sheets)}. Name one in data.sheet.")
    cells = book.get_sheet_by_name(sheets[0]).to_python() if sheets else []
    head = [list(map(_cell, row)) for row in cells[: layout.SAMPLE_ROWS]]
    skipped, names = layout.find(head, len(head[0]) if head else 0, file.name, request)
    rows = [_cells(row, names, request) for row in cells[skipped:]]
    yield layout.BlankRows(request).dropped(layout.table(rows, names))


def _json(file: File, codec: str, is_list: bool, request: Request) -> Batches:
    """JSON Lines, or one list of objects."""
    number = 0
    pieces = text.pieces(file, codec)
    for piece in ["".join(pieces)] if is_list else pieces:
        records: list[Any] = []
        for line in [piece] if is_list else io.StringIO(piece):
            number += 1
            try:
                found = json.loads(line, parse_int=str) if line.strip() else []
            except (ValueError, RecursionError):
                found = None
            records += found if isinstance(found, list) else [found]
            if records and not isinstance(records[-1], dict):
                raise InputError(f"{file.name}, line {number}, is no JSON object. Fix it.")
        names = list(dict.fromkeys(name for record in records for name in record))
        request.must_fit(len(names) * len(records) * MEMORY_PER_CELL, file.name)
        names = wanted_columns(names, request)
        rows = [_cells(list(map(one.get, names)), names, request) for one in records]
        yield layout.table(rows, names)


def lines(piece: str) -> io.BytesIO:
    """scikit-learn's parser knows only one line ending."""
    return io.BytesIO(piece.replace("\r", "\n").encode())


def _libsvm(file: File, codec: str, request: Request) -> Batches:
    """Features keep their numbers as names, so it does not matter whether those start at 0."""
    from sklearn.datasets import load_svmlight_file as load

    request.own_label, request.is_sparse = LABEL, True
    for piece in text.pieces(file, codec):
        x, y, queries = load(lines(piece), zero_based=True, query_id=True)
        used = np.unique(x.indices).tolist()
        places = [p for p in used if request.kinds is None or str(p) in request.kinds]
        if len(places) > limits.COLUMNS:
            raise InputError(f"{file.name} has over {limits.COLUMNS:,} columns. Keep fewer.")
        request.must_fit(len(places) * len(y) * MEMORY_PER_CELL, file.name)
        request.own_group = QID if len(queries) else request.own_group
        x, step = x[:, places], max(1, BATCH_CELLS // max(1, len(places)))
        for start in range(0, len(y), step):
            rows = slice(start, start + step)
            head = {LABEL: y[rows]} | ({QID: queries[rows]} if len(queries) else {})
            yield pa.table(head | dict(zip(map(str, places), x[rows].toarray().T, strict=True)))
