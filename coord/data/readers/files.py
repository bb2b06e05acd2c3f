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
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from coord.errors import CoordError, InputError, redacted, suggest

_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_COMPRESSION_SUFFIX = re.compile(r"\.(gz|bz2|xz|zst|zip)$")
_BZIP2_MAGIC = re.compile(rb"BZh\d1AY")  # The digit is the size of its blocks.
_ZIP_MAGIC = b"PK\x03\x04"
_PART_WITH_WILDCARD = re.compile(r"[^/]*[*?\[]")
_WRITERS_OWN_FILE = re.compile(
    r"""
    (^|/) [._]            # A part of the path starts with a dot or an underscore, as in _SUCCESS,
    (?! [^/]*=[^/]*/ )    # and is no partition's folder, as _year=2020 is.
    """,
    re.VERBOSE,
)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    name: str  # What messages call it.
    path: Path
    partition: dict[str, str] = field(default_factory=dict)  # From folders named KEY=VALUE.
    queries: Path | None = None  # LightGBM's file of the rows in each query.

    @property
    def magic(self) -> bytes:
        """The first bytes, which show its format."""
        with self.path.open("rb") as stream:
            return stream.read(8)

    @property
    def zip_members(self) -> list[zipfile.ZipInfo]:
        """The files in it if it is a zip, without those that macOS adds."""
        if not self.magic.startswith(_ZIP_MAGIC):
            return []
        with zipfile.ZipFile(self.path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
        return [member for member in members if "__MAC" not in member.filename]

    def digest(self) -> bytes:
        """Return what stands for its content in a study's fingerprint."""
        parts = [repr(self.partition), _sha256(self.path)]
        if self.queries:
            parts.append(_sha256(self.queries))
        return repr(parts).encode()

    def open(self) -> IO[bytes]:
        """Return a stream of its content, unpacked."""
        members = self.zip_members
        if len(members) > 1:
            raise InputError(f"{self.name} is not a single zipped table. Unpack it.")
        if members:
            with zipfile.ZipFile(self.path) as archive:
                return archive.open(members[0])
        unpack = codec_of(self.magic)
        return unpack(str(self.path)) if unpack else self.path.open("rb")


class RemoteFile(NamedTuple):
    name: str  # What messages call it.
    partition: dict[str, str]


def _sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def codec_of(head: bytes) -> Callable[[Any], Any] | None:
    """Return the function that unpacks a path or a stream that starts so, if it is compressed."""
    if head.startswith(b"\x1f\x8b"):
        return gzip.open
    if _BZIP2_MAGIC.match(head):
        return bz2.open
    if head.startswith(b"\xfd7zXZ"):
        return lzma.open
    if head.startswith(b"\x28\xb5\x2f\xfd"):
        return _open_zstd
    return None


def _open_zstd(source: Any) -> IO[bytes]:
    return io.BufferedReader(pa.input_stream(source, "zstd"))


@contextmanager
def found(source: str, folder: Path) -> Iterator[list[File]]:
    """Give the source's files. Those of a URL or a pipe are copies, which last for the block."""
    with ExitStack() as copies:
        if "://" in source:
            yield _download(source, copies)
        else:
            yield _local_files(source, folder, copies)


def _copy(stream: IO[bytes], copies: ExitStack) -> Path:
    """Copy the stream to a temporary file, which is deleted when `copies` closes."""
    copy = copies.enter_context(tempfile.NamedTemporaryFile(prefix="coord-"))  # noqa: SIM115
    with stream:
        shutil.copyfileobj(stream, copy)
    copy.flush()
    return Path(copy.name)


def _local_files(source: str, folder: Path, copies: ExitStack) -> list[File]:
    path = folder / Path(source).expanduser()
    try:
        if path.is_dir():
            return _files_in_folder(source, path)
        if not path.exists() and glob.has_magic(source):
            return _files_of_glob(source, folder)
        if not path.is_file():  # A pipe reads only once.
            return [File(source, _copy(path.open("rb"), copies))]
        path.open("rb").close()  # So that a file that cannot be read is refused here.
        return [File(source, path, queries=_query_file_beside(path))]
    except FileNotFoundError:
        siblings = [file.name for file in path.parent.glob("*")] if path.parent.is_dir() else []
        hint = suggest(path.name, siblings, f"Check the path: it leads to {path.absolute()}.")
        raise InputError(f"there is no file {source}. {hint}") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {source}: {error}. Name a CSV or Parquet file.") from None


def _files_in_folder(source: str, path: Path) -> list[File]:
    names = [str(inner.relative_to(path)) for inner in path.rglob("*")]
    return [
        File(os.path.join(source, name), path / name, _partition(name))
        for name in _parquet_among(names, source)
    ]


def _files_of_glob(source: str, folder: Path) -> list[File]:
    pattern = os.path.expanduser(source)
    matches = _in_order(glob.glob(pattern, root_dir=folder, recursive=True))
    names = [name for name in matches if (folder / name).is_file()]
    if not names:
        raise InputError(f"no file matches {source}. Check it: it starts from {folder}.")
    root = _before_wildcards(pattern)
    return [File(name, folder / name, _partition(name.removeprefix(root))) for name in names]


def _query_file_beside(path: Path) -> Path | None:
    """Return the .query file of a table. For train.gz, it is train.gz.query or train.query."""
    for stem in str(path), _COMPRESSION_SUFFIX.sub("", str(path)):
        if os.path.isfile(f"{stem}.query"):
            return Path(f"{stem}.query")
    return None


def _download(url: str, copies: ExitStack) -> list[File]:
    with reaching(url):
        system, remote = remote_paths(url)
        queries = None
        is_single_file = [file.name for file in remote.values()] == [redacted(url)]
        if is_single_file and not url.startswith("http"):
            (path,) = remote
            query_path = _COMPRESSION_SUFFIX.sub("", path) + ".query"
            if system.isfile(query_path):
                queries = _copy(system.open(query_path), copies)
        return [
            File(file.name, _copy(system.open(path), copies), file.partition, queries)
            for path, file in remote.items()
        ]


def remote_paths(url: str) -> tuple[Any, dict[str, RemoteFile]]:
    """Return the URL's fsspec file system, and its files by their paths there."""
    import fsspec

    system, path = fsspec.url_to_fs(url, use_listings_cache=False)
    if url.startswith("http") or system.isfile(path):
        return system, {path: RemoteFile(redacted(url), {})}
    is_glob = glob.has_magic(path)
    paths = system.glob(path) if is_glob else system.find(path)
    if not paths:
        raise FileNotFoundError(path)
    root = _before_wildcards(path).rstrip("/") + "/"
    names = [inner.removeprefix(root) for inner in paths]
    names = _in_order(names) if is_glob else _parquet_among(names, url)
    return system, {root + name: RemoteFile(root + name, _partition(name)) for name in names}


@contextmanager
def reaching(url: str) -> Iterator[None]:
    """Turn any failure to reach the URL into an InputError that shows no credentials."""
    try:
        yield
    except CoordError:
        raise
    except Exception as error:  # Each protocol has its own errors.
        problem = f"cannot read {url} ({type(error).__name__}: {error} )"
        raise InputError(f"{redacted(problem)}. Check the URL and your credentials.") from None


def _parquet_among(names: list[str], source: str) -> list[str]:
    """Return the Parquet files among the paths inside a folder, in order."""
    if any(name.startswith("_delta_log") for name in names):
        raise InputError(
            f"{redacted(source)} is a Delta table, whose files hold deleted rows too. "
            "Export it as plain Parquet."
        )
    visible = [name for name in names if not _WRITERS_OWN_FILE.search(name)]
    named_parquet = [name for name in visible if name.endswith(_PARQUET_SUFFIXES)]
    # Spark gives such a name to a folder of parts, too.
    folders = {str(parent) for name in named_parquet for parent in Path(name).parents}
    parquet = [name for name in named_parquet if name not in folders]
    if not parquet:
        raise InputError(
            f"cannot read {redacted(source)}: the folder holds no Parquet file. Name a CSV or "
            "Parquet file, or a glob such as parts/*.csv."
        )
    return _in_order(parquet)


def _before_wildcards(pattern: str) -> str:
    """Return the folders that a glob starts with: parts/ for parts/year=*/*.csv."""
    return _PART_WITH_WILDCARD.split(pattern)[0]


def _in_order(names: list[str]) -> list[str]:
    """Return the names sorted, with part-2 before part-10."""

    def with_padded_numbers(name: str) -> str:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), name)

    return sorted(names, key=with_padded_numbers)


def _partition(name: str) -> dict[str, str]:
    """Return the keys and values of the folders named KEY=VALUE in a file's path."""
    partition = {}
    for folder in name.split("/")[:-1]:
        if "=" in folder:
            key, value = folder.split("=", 1)
            partition[unquote(key)] = unquote(value).replace(_HIVE_NULL, "")
    return partition
