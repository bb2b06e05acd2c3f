"""The files behind a path, a URL, a folder or a glob, each as a local file that reads twice."""

import bz2
import glob
import gzip
import hashlib
import io
import lzma
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa

from coord.errors import CoordError, InputError, redacted, suggest

_PARQUET = (".parquet", ".parq", ".pq")
_PACKED = r"\.(gz|bz2|xz|zst|zip)$"
_CODECS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda path: io.BufferedReader(pa.input_stream(path, "zstd")),
}


@dataclass(frozen=True)
class File:
    name: str
    path: Path
    partition: dict[str, str] = field(default_factory=dict)  # From folders named KEY=VALUE.
    queries: Path | None = None  # LightGBM's file of the rows in each query.

    @property
    def magic(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(8)

    @property
    def zipped(self) -> list[zipfile.ZipInfo]:
        if not self.magic.startswith(b"PK\x03\x04"):
            return []
        with zipfile.ZipFile(self.path) as archive:
            return [m for m in archive.infolist() if not m.is_dir() and "__MAC" not in m.filename]

    def digest(self) -> bytes:
        parts = [repr(self.partition)]
        for path in filter(None, (self.path, self.queries)):
            with path.open("rb") as file:
                parts.append(hashlib.file_digest(file, "sha256").hexdigest())
        return repr(parts).encode()

    def open(self) -> IO[bytes]:
        """Its content, unpacked."""
        if members := self.zipped:
            if len(members) != 1:
                raise InputError(f"{self.name} is not a single zipped table. Unpack it.")
            with zipfile.ZipFile(self.path) as archive:
                return archive.open(members[0])
        codec = codec_of(self.magic)
        return codec(str(self.path)) if codec else self.path.open("rb")


def codec_of(head: bytes) -> Any:
    """What unpacks a path or an open file that starts so, if it is packed."""
    magic = re.sub(rb"^BZh\d", b"BZh9", head[:8])
    return next((codec for start, codec in _CODECS.items() if magic.startswith(start)), None)


@contextmanager
def found(source: str, folder: Path) -> Iterator[list[File]]:
    with ExitStack() as stack:

        def copied(stream: IO[bytes]) -> Path:
            copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="coord-"))
            with stream:
                shutil.copyfileobj(stream, copy)
            copy.flush()
            return Path(copy.name)

        yield (_remote if "://" in source else _local)(source, folder, copied)


def _local(source: str, folder: Path, copied: Any) -> list[File]:
    path = folder / Path(source).expanduser()
    try:
        if path.is_dir():
            inside = _parquet_among(source, [str(p.relative_to(path)) for p in path.rglob("*")])
            return [File(os.path.join(source, n), path / n, _partition(n)) for n in inside]
        if not path.exists() and glob.has_magic(source):
            names = glob.glob(os.path.expanduser(source), root_dir=folder, recursive=True)
            names = [name for name in _in_order(names) if (folder / name).is_file()]
            if not names:
                raise InputError(f"no file matches {source}. Check it: it starts from {folder}.")
            root = re.split(r"[^/]*[*?\[]", os.path.expanduser(source))[0]
            return [File(n, folder / n, _partition(n.removeprefix(root))) for n in names]
        if not path.is_file():  # A pipe reads only once.
            return [File(source, copied(path.open("rb")))]
        path.open("rb").close()
        beside = (Path(f"{name}.query") for name in (path, re.sub(_PACKED, "", str(path))))
        return [File(source, path, queries=next(filter(os.path.isfile, beside), None))]
    except FileNotFoundError:
        near = [file.name for file in path.parent.glob("*")] if path.parent.is_dir() else []
        hint = suggest(path.name, near, f"Check the path: it leads to {path.absolute()}.")
        raise InputError(f"there is no file {source}. {hint}") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {source}: {error}. Name a CSV or Parquet file.") from None


def _remote(source: str, folder: Path, copied: Any) -> list[File]:
    with reaching(source):
        files, paths = remote_paths(source)
        query = f"{re.sub(_PACKED, '', next(iter(paths)))}.query"
        is_one = [name for name, _ in paths.values()] == [redacted(source)]
        has_queries = is_one and not source.startswith("http") and files.isfile(query)
        queries = copied(files.open(query)) if has_queries else None
        return [
            File(n, copied(files.open(path)), keys, queries) for path, (n, keys) in paths.items()
        ]


def remote_paths(source: str) -> tuple[Any, dict[str, tuple[str, dict[str, str]]]]:
    """The file system, and by path each file's name and partition."""
    import fsspec

    files, path = fsspec.url_to_fs(source, use_listings_cache=False)
    if source.startswith("http") or files.isfile(path):
        return files, {path: (redacted(source), {})}
    root = re.split(r"[^/]*[*?\[]", path)[0].rstrip("/") + "/"
    paths = files.glob(path) if glob.has_magic(path) else files.find(path)
    if not (names := [one.removeprefix(root) for one in paths]):
        raise FileNotFoundError(path)
    names = _in_order(names) if glob.has_magic(path) else _parquet_among(source, names)
    return files, {root + name: (root + name, _partition(name)) for name in names}


@contextmanager
def reaching(source: str) -> Iterator[None]:
    try:
        yield
    except CoordError:
        raise
    except Exception as error:  # Each protocol has its own errors.
        problem = f"cannot read {source} ({type(error).__name__}: {error} )"
        raise InputError(f"{redacted(problem)}. Check the URL and your credentials.") from None


def _parquet_among(source: str, names: list[str]) -> list[str]:
    if any(name.startswith("_delta_log") for name in names):
        raise InputError(
            f"{redacted(source)} is a Delta table, whose files hold deleted rows too. "
            "Export it as plain Parquet."
        )
    # Writers keep their own files under such names. A folder like _year=2020 is a partition.
    shown = [name for name in names if not re.search(r"(^|/)[._](?![^/]*=[^/]*/)", name)]
    parquet = [name for name in shown if name.endswith(_PARQUET)]
    if not (parquet := [n for n in parquet if not any(o.startswith(f"{n}/") for o in parquet)]):
        raise InputError(
            f"cannot read {redacted(source)}: the folder holds no Parquet file. Name a CSV or "
            "Parquet file, or a glob such as parts/*.csv."
        )
    return _in_order(parquet)


def _in_order(names: list[str]) -> list[str]:
    """With part-2 before part-10."""
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))


def _partition(name: str) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in name.split("/")[:-1] if "=" in part)
    return {unquote(k): unquote(v).replace("__HIVE_DEFAULT_PARTITION__", "") for k, v in pairs}
