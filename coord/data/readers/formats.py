"""Tell a file's format by its content, and read it in batches."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from coord.data.readers import delimited, libsvm, records, text
from coord.data.readers.files import File
from coord.data.readers.request import BATCH_CELLS, MEMORY_PER_CELL, Request
from coord.errors import CoordError, InputError

_PARQUET_MAGIC = b"PAR1"
_ARROW_FILE_MAGIC = b"ARROW1"
_ARROW_STREAM_MAGIC = b"\xff\xff\xff\xff"
_XLS_MAGIC = b"\xd0\xcf\x11\xe0"
_WORKBOOK_MEMBERS = frozenset({"[Content_Types].xml", "content.xml"})  # Of .xlsx, and of .ods.
_JSON_START = re.compile(
    r"""
    \s* (?P<list> \[ \s* )?    # Perhaps a list,
    \{ \s* "                   # and then an object's first key.
    """,
    re.VERBOSE,
)


def batches(file: File, request: Request) -> Iterator[pa.Table]:
    """Yield the file's rows, with their cells as the file has them."""
    with explained(file.name):
        yield from _batches(file, request)


@contextmanager
def explained(file_name: str) -> Iterator[None]:
    """Turn a library's complaint about a damaged file into an InputError."""
    try:
        yield
    except (CoordError, MemoryError):
        raise
    except Exception as error:  # Each format and codec has its own errors for a damaged file.
        raise InputError(
            f"cannot read {file_name}: {error}. Save it again as Parquet, or as CSV."
        ) from None


def _batches(file: File, request: Request) -> Iterator[pa.Table]:
    magic = file.magic
    if magic.startswith(_PARQUET_MAGIC):
        return _parquet_batches(file, request)
    if magic.startswith((_ARROW_FILE_MAGIC, _ARROW_STREAM_MAGIC)):
        return _feather_batches(file, request)
    zipped = {member.filename for member in file.zip_members}
    if magic.startswith(_XLS_MAGIC) or zipped & _WORKBOOK_MEMBERS:
        return records.workbook_batches(file, request)

    codec = text.encoding(file, request)
    head = next(text.pieces(file, codec), "")
    json_start = _JSON_START.match(head)
    if json_start:
        return records.json_batches(file, codec, request, is_list=bool(json_start["list"]))
    if libsvm.is_libsvm(head):
        return libsvm.dense_batches(file, codec, request)
    return delimited.batches(file, codec, head, request)


def _parquet_batches(file: File, request: Request) -> Iterator[pa.Table]:
    from pyarrow import parquet

    with parquet.ParquetFile(file.path, buffer_size=1 << 16, pre_buffer=False) as reader:
        names = request.wanted_columns(reader.schema_arrow.names)
        request.must_fit(reader.metadata.num_rows * len(names) * MEMORY_PER_CELL, file.name)
        yield reader.read_row_groups([], names)  # So that a file without rows shows its columns.
        batch_rows = max(1, BATCH_CELLS // len(names))
        for batch in reader.iter_batches(batch_rows, columns=names, use_threads=False):
            yield pa.table(batch)


def _feather_batches(file: File, request: Request) -> Iterator[pa.Table]:
    with pa.OSFile(str(file.path)) as stream:
        if file.magic.startswith(_ARROW_FILE_MAGIC):
            reader = pa.ipc.open_file(stream)
            record_batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            reader = pa.ipc.open_stream(stream)
            record_batches = reader
        names = request.wanted_columns(reader.schema.names)
        yield reader.schema.empty_table().select(names)
        for batch in record_batches:
            yield pa.table(batch).select(names)
