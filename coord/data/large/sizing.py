"""Estimate a table's size from the start of its files, and say whether it is large."""

import io
import re
from typing import IO, Any, NamedTuple

from coord.base import environment, memory
from coord.data.large.sources import Source
from coord.data.readers import files, formats
from coord.data.readers.request import MEMORY_PER_CELL

LARGE_CELLS = 40_000_000
FEWEST_CELLS = 5_000_000  # No lack of memory makes a smaller table large.
PARTS = 10  # In a table of LARGE_CELLS. A sample is as large as one.
MOST_SAMPLED_ROWS = 150_000
WIDEST = 800  # With more columns, a sample shrinks no more.
FILES_LOOKED_AT = 3
HEAD_BYTES = 1 << 18
MOST_UNPACKED = 32 << 20  # To see how much a compressed file grows.
ARROW_BYTES_PER_CELL = 6
SPLIT_BYTES_PER_ROW = 15
STORED_BYTES_PER_CELL = 4  # At least.
_SEPARATORS = b",", b";", b"\t", b"|", b" "
_SPREADSHEETS = b"PK", b"\xd0\xcf"


class Shape(NamedTuple):
    rows: float
    columns: int


def part_cells() -> int:
    """Return a part's cells. They decide the samples, so free memory has no say in them."""
    return max(1, int(environment.number("COORD_LARGE_CELLS", LARGE_CELLS)) // PARTS)


def sample_rows(cells: int, columns: int) -> int:
    return max(1, min(MOST_SAMPLED_ROWS, cells // min(columns, WIDEST)))


def is_large(table: Shape) -> bool:
    """Say whether in memory it would take over 1.3 GB, or over half of what is free."""
    if table.rows <= 2 * sample_rows(part_cells(), table.columns):
        return False
    cells = table.rows * table.columns
    if cells > PARTS * part_cells():
        return True
    return cells > FEWEST_CELLS and cells * MEMORY_PER_CELL > memory.available() / 2


def are_large(sources: list[Source]) -> bool:
    return is_large(shape(sources))


def is_large_ray_dataset(dataset: Any) -> bool:
    """Say whether it is large, without counting more rows than that takes."""
    columns = max(1, len(dataset.columns() or ()))
    enough = 1 + PARTS * part_cells() // min(columns, WIDEST)
    return is_large(Shape(dataset.limit(enough).count(), columns))


def require_room_to_split(rows: float) -> None:
    fix = "Use a sample of its rows, or a larger machine."
    memory.require(SPLIT_BYTES_PER_ROW * rows, f"splitting about {rows:,.0f} rows", fix)


def shape(sources: list[Source]) -> Shape:
    """Estimate a table's shape from its largest files."""
    size = sum(source.size for source in sources)
    if not size:
        return Shape(0, 1)
    largest = sorted(sources, key=lambda source: -source.size)[:FILES_LOOKED_AT]
    rows, columns = zip(*map(_shape_of_file, largest), strict=True)
    size_looked_at = sum(source.size for source in largest)
    return Shape(sum(rows) * size / size_looked_at, max(1, *columns))


def _shape_of_file(source: Source) -> Shape:
    """Estimate a file's shape. It gets no rows if it cannot be read in batches."""
    from pyarrow import ipc, parquet

    with formats.explained(source.name), source.open() as file:
        head = file.read(HEAD_BYTES)
        if head.startswith(b"PAR1"):
            metadata = parquet.read_metadata(file)
            return Shape(metadata.num_rows, metadata.num_columns)
        if head.startswith(b"ARROW1"):
            reader = ipc.open_file(file)
            columns = len(reader.schema)
            rows = source.size / ARROW_BYTES_PER_CELL / columns
            return Shape(rows if reader.num_record_batches else 0, columns)
        is_json_list = re.match(rb"\s*\[", head)
        if head.startswith(_SPREADSHEETS) or is_json_list:
            return Shape(0, 1)
        codec = files.codec_of(head)
        if codec:
            file.seek(0)
            return _shape_of_compressed(file, codec(file), source.size)
        return _shape_of_text(head, source.size)


def _shape_of_compressed(file: IO[bytes], text: IO[bytes], size: int) -> Shape:
    head = text.read(HEAD_BYTES)
    more_bytes = 0
    while file.tell() < HEAD_BYTES and more_bytes < MOST_UNPACKED:
        block = text.read(HEAD_BYTES)
        if not block:
            break
        more_bytes += len(block)
    unpacked_size = size * (len(head) + more_bytes) // file.tell()
    return _shape_of_text(head, unpacked_size)


def _shape_of_text(head: bytes, size: int) -> Shape:
    lines = max(1, len(io.BytesIO(head).readlines()))
    separators = max(head.count(separator) for separator in _SEPARATORS)
    return Shape(lines * size / max(1, len(head)), 1 + round(separators / lines))
