"""A table's files as a client sees them, without reading their rows."""

import hashlib
import io
import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import fsspec

from coord.base import environment, memory
from coord.data.readers import files, formats, layout
from coord.data.readers.request import Request
from coord.errors import CoordError, redacted
from coord.schema import Record
from coord.schema.spec import NAMED_SETS

LARGE_CELLS = 40_000_000
FEWEST_CELLS = 5_000_000  # No lack of memory makes a smaller table large.
PARTS = 10  # In a table of LARGE_CELLS. A sample is as large as one.
MOST_SAMPLED, WIDEST = 150_000, 800  # Rows; and the columns beyond which a sample shrinks no more.
END_BYTES, HEAD_BYTES, LOOKED_AT = 4096, 1 << 18, 3
COPIED_AT_ONCE = 8 << 20
MOST_UNPACKED = 32 << 20  # To see how much a compressed file grows.
SPLIT_BYTES, STORED_BYTES = 15, 4  # For a row, and at least for a cell.


class Unsuited(CoordError):
    """The pool cannot take this table, for this reason. The client may be able to."""


class Source(Record):
    name: str
    url: str
    partition: dict[str, str] = {}
    size: int
    changed: str = ""
    ends: str = ""  # The hash of its first and last bytes, which only its reader can know.

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        """On a worker, if it is the file that the client saw."""
        try:
            file = _open(self.url)
            is_same = file.seek(0, os.SEEK_END) == self.size and _ends(file, self.size) == self.ends
        except FileNotFoundError:
            is_same = False
        except Exception as error:  # Each protocol has its own errors.
            raise Unsuited(f"a worker cannot read {self.name} ({redacted(str(error))})") from None
        if not is_same:
            raise Unsuited(
                f"a worker does not find {self.name} as it is here (it must be on S3 or in a "
                "folder that all share, and must not change)"
            )
        with file:
            yield file

    @contextmanager
    def on_disk(self) -> Iterator[files.File]:
        """As the readers take it. A remote one is copied."""
        with self.opened() as stream, ExitStack() as stack:
            path = Path(self.url)
            if "://" in self.url:
                copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="coord-"))
                shutil.copyfileobj(stream, copy, COPIED_AT_ONCE)
                copy.flush()
                path = Path(copy.name)
            yield files.File(self.name, path, self.partition)

    def stamped(self) -> "Source":
        with files.reaching(self.name), _open(self.url) as file:
            return self.model_copy(update={"ends": _ends(file, self.size)})


def _open(url: str) -> IO[bytes]:
    system, path = fsspec.url_to_fs(url, use_listings_cache=False)
    file: IO[bytes] = system.open(path, cache_type="none")
    return file


def _ends(file: IO[bytes], size: int) -> str:
    file.seek(0)
    first = file.read(END_BYTES)
    file.seek(max(0, size - END_BYTES))
    digest = hashlib.sha256(first + file.read(END_BYTES)).hexdigest()
    file.seek(0)
    return digest


def listed(source: str, folder: Path) -> list[Source] | None:
    """None unless they are files that a worker could open too."""
    if source.startswith((*NAMED_SETS, "http")) or redacted(source) != source:
        return None
    if "://" in source:
        with files.reaching(source):
            system, paths = files.remote_paths(source)
            each = ((system.unstrip_protocol(p), system.info(p), *v) for p, v in paths.items())
            return [_source(name, url, keys, about) for url, about, name, keys in each]
    path = folder / Path(source).expanduser()
    if path.exists() and not (path.is_file() or path.is_dir()):
        return None
    with files.found(source, folder) as found:
        if any(one.queries for one in found):
            return None
        stats = ((one, os.stat(one.path)) for one in found)
        about = ((one, {"size": s.st_size, "mtime": s.st_mtime_ns}) for one, s in stats)
        return [_source(one.name, str(one.path.absolute()), one.partition, s) for one, s in about]


def _source(name: str, url: str, partition: dict[str, str], about: dict[str, Any]) -> Source:
    changed = next((about[key] for key in ("ETag", "mtime", "updated") if key in about), "")
    return Source(name=name, url=url, partition=partition, size=about["size"], changed=str(changed))


def names(source: Source, request: Request) -> list[str]:
    """Of its columns."""
    request.streams = True
    with source.stamped().on_disk() as file:
        own = next(formats.batches(file, request)).column_names
    return list(dict.fromkeys([*itertools.filterfalse(layout.is_unnamed, own), *source.partition]))


def part_cells() -> int:
    """It decides how the rows are cut and sampled, so free memory has no say in it."""
    return max(1, int(environment.number("COORD_LARGE_CELLS", LARGE_CELLS)) // PARTS)


def sample_rows(cells: int, columns: int) -> int:
    return max(1, min(MOST_SAMPLED, cells // min(columns, WIDEST)))


def is_large(rows: float, columns: int) -> bool:
    """For a client: in memory it would take over 1.3 GB, or over half of what is free."""
    cells, limit = rows * columns, PARTS * part_cells()
    is_tight = cells > FEWEST_CELLS and 2 * cells * formats.MEMORY_PER_CELL > memory.available()
    return (cells > limit or is_tight) and rows > 2 * sample_rows(part_cells(), columns)


def are_large(sources: list[Source]) -> bool:
    return is_large(*shape(sources))


def shape(sources: list[Source]) -> tuple[float, int]:
    """About the table's rows and columns."""
    if not (size := sum(one.size for one in sources)):
        return 0, 1
    seen = sorted(sources, key=lambda one: -one.size)[:LOOKED_AT]
    rows, columns = zip(*map(_shape, seen), strict=True)
    return sum(rows) * size / sum(one.size for one in seen), max(1, *columns)


def require_room_to_split(rows: float) -> None:
    fix = "Use a sample of its rows, or a larger machine."
    memory.require(SPLIT_BYTES * rows, f"splitting about {rows:,.0f} rows", fix)


def _shape(source: Source) -> tuple[float, int]:
    """About its rows and columns. It has no rows if it cannot be read in batches."""
    from pyarrow import ipc, parquet

    with formats.explained(source.name), _open(source.url) as file:
        head, size = file.read(HEAD_BYTES), source.size
        if head.startswith(b"PAR1"):
            about = parquet.read_metadata(file)
            return about.num_rows, about.num_columns
        if head.startswith(b"ARROW1"):
            width = len((reader := ipc.open_file(file)).schema)
            return size / 6 / width * bool(reader.num_record_batches), width
        if head.startswith((b"PK", b"\xd0\xcf")) or re.match(rb"\s*\[", head):
            return 0, 1
        if codec := files.codec_of(head):
            file.seek(0)
            head, done = (stream := codec(file)).read(HEAD_BYTES), 0
            while (
                file.tell() < HEAD_BYTES
                and done < MOST_UNPACKED
                and (more := stream.read(HEAD_BYTES))
            ):
                done += len(more)
            size = size * (len(head) + done) // file.tell()
        lines = max(1, len(io.BytesIO(head).readlines()))
        marks = max(head.count(mark) for mark in (b",", b";", b"\t", b"|", b" "))
        return lines * size / max(1, len(head)), 1 + round(marks / lines)
