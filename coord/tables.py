"""Read a user's table. CSV cells stay text here: `columns` decides what they mean."""

import csv
import io
import os
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from coord.errors import InputError, listed, quoted, redacted, suggest

NAMED_SETS = ("breast_cancer", "diabetes", "digits", "iris", "wine")
NAMED_LABEL = "target"


def read(source: Any, folder: Path | None = None) -> pa.Table:
    """The table at a path, a URL or `sklearn:NAME`, or in a DataFrame."""
    if not isinstance(source, str | os.PathLike):
        name, table = "the DataFrame", _from_frame(source)
    elif str(source).startswith("sklearn:"):
        name, table = str(source), _named_set(str(source).removeprefix("sklearn:"))
    else:
        name = redacted(str(source))
        table = _from_bytes(_content(str(source), folder or Path()), name)
    repeated = [column for column, count in Counter(table.column_names).items() if count > 1]
    if repeated:
        raise InputError(
            f"{name} has more than one column named {listed(repeated)}. "
            "Make its first row a header, with a different name for each column."
        )
    return table


def _from_frame(frame: Any) -> pa.Table:
    if isinstance(frame, pa.Table):
        return frame
    if not hasattr(frame, "columns"):
        raise InputError(f"got a {type(frame).__name__}. Pass a path or a DataFrame.")
    if not hasattr(frame, "iloc"):
        return pa.table(frame)
    arrays = []
    for _, series in frame.items():
        try:
            arrays.append(pa.array(series, from_pandas=True))
        except pa.ArrowException:  # Mixed types: read them as a CSV of the frame would be read.
            arrays.append(pa.array(series.astype("string"), from_pandas=True))
    return pa.table(arrays, names=[str(name) for name in frame.columns])


def _named_set(name: str) -> pa.Table:
    if name not in NAMED_SETS:
        raise InputError(f"scikit-learn has no set {quoted(name)}. {suggest(name, NAMED_SETS)}")
    from sklearn import datasets

    return _from_frame(getattr(datasets, f"load_{name}")(as_frame=True).frame)


def _content(source: str, folder: Path) -> bytes:
    if "://" in source:
        import fsspec

        try:
            with fsspec.open(source) as file:
                return bytes(file.read())
        except Exception as error:  # Each protocol has its own errors.
            problem = f"cannot read {source} ({type(error).__name__}: {error} )"
            raise InputError(f"{redacted(problem)}. Check the URL and your credentials.") from None
    path = folder / Path(source).expanduser()
    try:
        return path.read_bytes()
    except FileNotFoundError:
        near = [file.name for file in path.parent.glob("*")] if path.parent.is_dir() else []
        hint = suggest(path.name, near)
        hint = hint if hint.startswith("Did") else f"Check the path: it leads to {path.absolute()}."
        raise InputError(f"there is no file {source}. {hint}") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {source}: {error}. Name a CSV or Parquet file.") from None


def _from_bytes(content: bytes, name: str) -> pa.Table:
    try:
        if content.startswith(b"PAR1"):
            from pyarrow import parquet

            table = parquet.ParquetFile(pa.BufferReader(content)).read()
            return table.select([c for c in table.column_names if not c.startswith("__index_lev")])
        return _from_csv(_unpacked(content, name), name)
    except InputError:
        raise
    except Exception as error:  # Each format and codec has its own errors for a damaged file.
        raise InputError(
            f"cannot read {name}: {error}. Save it as Parquet, or as CSV with a header in the "
            "first row and the same number of cells in every row."
        ) from None


def _unpacked(content: bytes, name: str) -> bytes:
    for magic, codec in ((b"\x1f\x8b", "gzip"), (b"BZh", "bz2"), (b"\x28\xb5\x2f\xfd", "zstd")):
        if content.startswith(magic):
            return bytes(pa.CompressedInputStream(pa.BufferReader(content), codec).read())
    if content.startswith(b"\xfd7zXZ"):
        import lzma

        return lzma.decompress(content)
    if content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [m for m in archive.namelist() if not m.endswith("/") and "__MAC" not in m]
            if len(members) != 1:
                raise InputError(f"{name} is not a single zipped CSV. Save it as CSV or Parquet.")
            return archive.read(members[0])
    return content


def _from_csv(content: bytes, name: str) -> pa.Table:
    try:
        is_utf16 = content[:2] in (b"\xff\xfe", b"\xfe\xff")
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig").lstrip("\r\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line}, is not UTF-8 text. Save it as UTF-8.") from None
    if not text.strip():
        raise InputError(f"{name} is empty. Give it a header and rows.")
    head = text[: 1 << 22]
    headers = {d: next(csv.reader(io.StringIO(head, newline=""), delimiter=d)) for d in ",;\t|"}
    delimiter = max(headers, key=lambda d: len(headers[d]))
    names = [f"c{i}" for i in range(len(headers[delimiter]))]
    table = pyarrow.csv.read_csv(
        pa.BufferReader((text if text.endswith("\n") else text + "\n").encode()),
        pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return table.slice(1).rename_columns([cell.strip() for cell in headers[delimiter]])
