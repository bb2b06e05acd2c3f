"""Where data, checkpoints and models live: a folder or an fsspec URL."""

import io
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import fsspec

from coord.errors import CoordError, InputError, redacted
from coord.storage import hashes

# No part may start with a dot, so no key leads out of the store.
_KEY = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)
REMOVE_TRIES = 10


class StoreError(CoordError):
    """The store is full or out of reach. The same call may work later."""


class NotStored(CoordError):
    """The store works, and has nothing under this key."""


class Damaged(NotStored):
    """What is under this key is not what was written."""


def is_key(text: str) -> bool:
    return _KEY.fullmatch(text) is not None


class Store:
    def __init__(self, url: str) -> None:
        self.name = redacted(url)
        try:
            self._files, self._root = fsspec.url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(
                f"COORD_STORE: cannot use {self.name}: {redacted(str(error))}. "
                "Name a folder, or install the protocol's package (s3fs for S3)."
            ) from None
        self.is_local = "file" in self._files.protocol

    def path(self, key: str) -> str:
        if not is_key(key):
            raise CoordError(f"{key!r} is not a key of the store.")
        return f"{self._root.rstrip('/')}/{key}"

    def url(self, key: str) -> str:
        return self.path(key) if self.is_local else self._files.unstrip_protocol(self.path(key))

    def exists(self, key: str) -> bool:
        with self._explained("read", key):
            return bool(self._files.isfile(self.path(key)))

    def read(self, key: str) -> bytes:
        with self._explained("read", key):
            content = bytes(self._files.cat_file(self.path(key)))
        if not hashes.fits(key, content):
            raise Damaged(
                f"{key} in the store {self.name} is damaged: it does not have its hash. "
                "Restore it from a copy, or submit the study with another search.seed."
            )
        return content

    @contextmanager
    def open(self, key: str) -> Iterator[IO[bytes]]:
        """Open a file that fetches only the ranges that are read."""
        with (
            self._explained("read", key),
            self._files.open(self.path(key), cache_type="none") as file,
        ):
            yield file

    def write(self, key: str, content: bytes) -> None:
        """Store the content, so that a reader sees all of it or none."""
        with self._explained("write", key):
            if self.is_local:
                write_atomically(Path(self.path(key)), content)
            else:
                self._files.pipe_file(self.path(key), content)

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        """Give a file to store as `write` does. In a folder, it is never in memory whole."""
        if self.is_local:
            with self._explained("write", key), replacing(Path(self.path(key))) as file:
                yield file
        else:
            buffer = io.BytesIO()
            yield buffer
            self.write(key, buffer.getvalue())

    def sizes(self, folder: str) -> dict[str, int]:
        """Return the bytes under each key in a folder, at any depth."""
        with self._explained("list", folder):
            root = self.path(folder)
            files = self._files.find(root, detail=True)
        sizes = {folder + path.removeprefix(root): file["size"] for path, file in files.items()}
        return {key: size for key, size in sorted(sizes.items()) if is_key(key)}

    def remove(self, key: str) -> None:
        """Remove a file, or a folder and all in it."""
        with suppress(NotStored), self._explained("remove", key):
            # A job that is stopping may add a file meanwhile, or take one away.
            for tries_left in reversed(range(REMOVE_TRIES)):
                try:
                    self._files.rm(self.path(key), recursive=True)
                    # s3fs says nothing when the bucket refuses to delete.
                    if not self.is_local and self._files.exists(self.path(key)):
                        raise PermissionError("it is still there")
                    return
                except OSError:
                    if not self._files.exists(self.path(key)):
                        return
                    if not tries_left:
                        raise

    @contextmanager
    def _explained(self, verb: str, key: str) -> Iterator[None]:
        """Turn a protocol's error into NotStored or StoreError."""
        try:
            yield
        except CoordError:
            raise
        except Exception as error:  # Each protocol has its own errors.
            if isinstance(error, FileNotFoundError) and verb != "write":
                raise NotStored(
                    f"The store {self.name} has no {key}. "
                    "Give the client, the coordinator and every worker the same COORD_STORE."
                ) from None
            raise StoreError(
                f"Cannot {verb} {key} in the store {self.name}: {redacted(str(error))}. "
                "Check its free space, its permissions and COORD_STORE."
            ) from None


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Give a file that takes the place of `path` only if all of it is written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:200]}.{uuid.uuid4().hex[:8]}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


@contextmanager
def output(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that a user named with --out. A pipe or a device is not replaced."""
    try:
        path = path.expanduser()
        is_special = path.exists() and not path.is_file()
        opened = path.open("wb") if is_special else replacing(path.resolve())
        with opened as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"--out: cannot write {path}: {error.strerror}. Choose another.") from None
