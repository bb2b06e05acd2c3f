"""A table's files as a client lists them, and as a worker then opens them."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import fsspec

from coord.data.readers import files, formats, layout
from coord.data.readers.request import Request
from coord.errors import CoordError, redacted
from coord.schema import Record
from coord.schema.spec import NAMED_SETS

END_BYTES = 4096
COPIED_AT_ONCE = 8 << 20


class Unsuited(CoordError):
    """The pool cannot take this table, for this reason. The client may be able to."""


class Source(Record):
    """One file of a table."""

    name: str
    url: str
    partition: dict[str, str] = {}
    size: int
    changed: str = ""
    ends: str = ""  # The hash of its first and last bytes, which only its reader can know.

    def open(self) -> IO[bytes]:
        system, path = fsspec.url_to_fs(self.url, use_listings_cache=False)
        file: IO[bytes] = system.open(path, cache_type="none")
        return file

    def stamped(self) -> "Source":
        """Return it with its `ends`, by which a worker knows that it has the same file."""
        with files.reaching(self.name), self.open() as file:
            return self.model_copy(update={"ends": self._hash_of_ends(file)})

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        """Open it on a worker. Raise Unsuited unless it is the file that the client saw."""
        try:
            file = self.open()
            size = file.seek(0, os.SEEK_END)
            is_same = size == self.size and self._hash_of_ends(file) == self.ends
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
        """Give it as the readers take it. A remote file is copied."""
        with self.opened() as stream:
            if "://" not in self.url:
                yield files.File(self.name, Path(self.url), self.partition)
                return
            with tempfile.NamedTemporaryFile(prefix="coord-") as copy:
                shutil.copyfileobj(stream, copy, COPIED_AT_ONCE)
                copy.flush()
                yield files.File(self.name, Path(copy.name), self.partition)

    def column_names(self, request: Request) -> list[str]:
        """Return the names of its columns, without reading more than its first rows."""
        request.streams = True
        with self.stamped().on_disk() as file:
            first_batch = next(formats.batches(file, request))
        named = [name for name in first_batch.column_names if not layout.is_unnamed(name)]
        return list(dict.fromkeys([*named, *self.partition]))

    def _hash_of_ends(self, file: IO[bytes]) -> str:
        file.seek(0)
        first = file.read(END_BYTES)
        file.seek(max(0, self.size - END_BYTES))
        last = file.read(END_BYTES)
        file.seek(0)
        return hashlib.sha256(first + last).hexdigest()


def listed(table: str, folder: Path) -> list[Source] | None:
    """Return a table's files. Return None unless a worker could open them too."""
    has_secret = redacted(table) != table
    if table.startswith((*NAMED_SETS, "http")) or has_secret:
        return None
    if "://" in table:
        return _remote(table)
    path = folder / Path(table).expanduser()
    if path.exists() and not (path.is_file() or path.is_dir()):  # Such as a pipe.
        return None
    with files.found(table, folder) as local_files:
        if any(file.queries for file in local_files):
            return None
        return [_local(file) for file in local_files]


def _local(file: files.File) -> Source:
    status = os.stat(file.path)
    return Source(
        name=file.name,
        url=str(file.path.absolute()),
        partition=file.partition,
        size=status.st_size,
        changed=str(status.st_mtime_ns),
    )


def _remote(table: str) -> list[Source]:
    sources = []
    with files.reaching(table):
        system, paths = files.remote_paths(table)
        for path, (name, partition) in paths.items():
            details = system.info(path)
            source = Source(
                name=name,
                url=system.unstrip_protocol(path),
                partition=partition,
                size=details["size"],
                changed=_last_change(details),
            )
            sources.append(source)
    return sources


def _last_change(details: dict[str, Any]) -> str:
    for key in "ETag", "mtime", "updated":
        if key in details:
            return str(details[key])
    return ""
