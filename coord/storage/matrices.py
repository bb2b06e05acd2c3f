"""Encoded data in the store: Parquet, named by the hash of its content."""

import hashlib
import io
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from coord.errors import CoordError
from coord.portable.values import LARGEST as LARGEST  # For infinity, which XGBoost refuses.
from coord.schema import require_format
from coord.storage import sparse_rows
from coord.storage.store import Damaged

# 4 has features that differ by fold, 3 is sparse, and 2 has weights, margins, queries or folds.
# Any other is written as 1.
FORMAT = 4
# Actors share a file by row groups, so even a small table has many.
ROW_GROUPS = 64
MOST_CHUNKS = 8000  # Of columns in row groups. Each costs time, so a wide file has fewer groups.
DICTIONARY_SAMPLE = 2000
CELLS_AT_ONCE = 2_000_000  # So that reading or writing a file makes no second copy of it.
BY_FOLD = "_fold"  # In a file, the column "f3_fold0" has feature 3 as fold 0 trains on it.


@dataclass(frozen=True)
class Matrix:
    x: np.ndarray  # Or a CSR matrix of SciPy's.
    y: np.ndarray
    weight: np.ndarray | None = None
    margin: np.ndarray | None = None  # For several classes, a column for each.
    group: np.ndarray | None = None  # A number for each row's query. A query's rows are together.
    fold: np.ndarray | None = None  # The fold that holds each row out. -1 for none.
    # Features that are fitted to the labels, as each fold trains on them. A record for each row:
    # its field "f3" has a value of feature 3 for each fold, or NaN where `x` holds for all.
    by_fold: np.ndarray | None = None
    # Rows that share a number are alike: copies, one subject's, or those of one stretch of time.
    cluster: np.ndarray | None = None

    def parts(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in vars(self).items() if array is not None}

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.x, np.ndarray)

    def take(self, rows: np.ndarray | slice) -> "Matrix":
        return Matrix(**{name: array[rows] for name, array in self.parts().items()})

    def labels(self) -> "Matrix":
        """Without the features, which every subset would copy."""
        return replace(self, x=np.empty((len(self.y), 0)), by_fold=None)

    def as_seen_by(self, fold: int) -> "Matrix":
        """Give these rows the features that this fold trains on."""
        if self.by_fold is None:
            return self
        x = self.x.copy()
        for name in self.by_fold.dtype.names or ():
            values = self.by_fold[name][:, fold]
            np.copyto(x[:, int(name[1:])], values, where=~np.isnan(values))
        return replace(self, x=x, by_fold=None)

    def joined(self, other: "Matrix") -> "Matrix":
        theirs = other.parts()
        if self.group is not None:
            theirs["group"] = theirs["group"] + self.group.max() + 1
        return stacked([self, Matrix(**theirs)])

    @property
    def units(self) -> np.ndarray:
        """A number from 0 for each row, which it shares with the rows that must stay with it."""
        if self.group is not None:
            return np.cumsum(np.diff(self.group, prepend=self.group[0]) != 0)
        if self.cluster is not None:
            return np.unique(self.cluster, return_inverse=True)[1]
        return np.arange(len(self.y))

    @property
    def query_sizes(self) -> np.ndarray | None:
        if self.group is None:
            return None
        return np.diff(np.flatnonzero(np.diff(self.group, prepend=np.nan, append=np.nan)))

    @property
    def ends(self) -> np.ndarray:
        """Each feature's least value, and in a second row its greatest."""
        return np.array([np.fmin.reduce(self.x), np.fmax.reduce(self.x)])

    def digest(self) -> str:
        content = hashlib.sha256(repr(self.x.shape).encode())
        for name, array in self.parts().items():
            content.update(b"" if name in ("x", "y") else name.encode())
            for piece in _arrays(array):
                content.update(np.ascontiguousarray(piece).data)
        return content.hexdigest()

    def to_parquet(self) -> bytes:
        self.write(buffer := io.BytesIO())
        return buffer.getvalue()

    def write(self, file: IO[bytes]) -> None:
        dense = range(0 if self.is_sparse else self.x.shape[1])
        arrays = {f"f{index}": self.x[:, index] for index in dense}
        arrays["label"] = self.y
        for name, array in list(replace(self, by_fold=None).parts().items())[2:]:
            each = {f"{name}{i}": column for i, column in enumerate(array.T) if array.ndim == 2}
            arrays |= {name: array} if array.ndim == 1 else each
        if self.is_sparse:
            number = "3" if self.cluster is None else "4"
            about = {b"coord_format": number, sparse_rows.WIDTH: str(self.x.shape[1])}
            table = pa.table(sparse_rows.columns(self.x) | arrays, metadata=about)
            parquet.write_table(table, file, use_dictionary=False, write_page_checksum=True)
            return
        version = {"coord_format": str(2 if len(self.parts()) > 2 else 1)}
        if self.by_fold is not None or self.cluster is not None:
            version = {"coord_format": "4"}
        if self.by_fold is not None:
            for name in self.by_fold.dtype.names or ():
                for fold, column in enumerate(self.by_fold[name].T):
                    arrays[f"{name}{BY_FOLD}{fold}"] = column
        schema = pa.schema(dict.fromkeys(arrays, pa.float64()), metadata=version)
        groups = max(1, MOST_CHUNKS // len(arrays), self.x.size // CELLS_AT_ONCE)
        step = max(1, len(self.y) // min(ROW_GROUPS, groups))
        options = {"write_statistics": False, "write_page_checksum": True}
        options["use_dictionary"] = _repetitive(arrays)
        with parquet.ParquetWriter(file, schema, **options) as writer:
            for start in range(0, len(self.y), step):
                some = [array[start : start + step] for array in arrays.values()]
                writer.write_table(pa.table(some, schema=schema), step)


def by_fold(features: dict[int, np.ndarray]) -> np.ndarray:
    """Make `Matrix.by_fold` from each feature's values, by row and fold."""
    rows, folds = next(iter(features.values())).shape
    records = np.empty(rows, [(f"f{place}", np.float64, (folds,)) for place in features])
    for place, values in features.items():
        records[f"f{place}"] = values
    return records


def stacked(each: Sequence[Matrix]) -> Matrix:
    def stack(name: str) -> Any:
        arrays = [getattr(one, name) for one in each]
        if isinstance(arrays[0], np.ndarray):
            return np.concatenate(arrays)
        return import_module("scipy.sparse").vstack(arrays, "csr")

    return Matrix(**{name: stack(name) for name in each[0].parts()})


def _arrays(array: Any) -> list[np.ndarray]:
    if isinstance(array, np.ndarray):
        return [array]
    return [array.indptr.astype(np.int64), array.indices.astype(np.int32, copy=False), array.data]


def _repetitive(arrays: dict[str, np.ndarray]) -> Any:
    """The columns that a dictionary would shrink. For the others, trying one doubles the time."""
    every = 1 + len(arrays["label"]) // DICTIONARY_SAMPLE
    sample = np.sort([array[::every] for array in arrays.values()])
    repeats = ~(sample[:, 1:] > sample[:, :-1])
    return list(itertools.compress(arrays, repeats.sum(axis=1) > 0.75 * sample.shape[1]))


def key(digest: str) -> str:
    return f"data/{digest}.parquet"


def read(source: Path | pa.NativeFile, share: int = 0, shares: int = 1) -> Matrix:
    """Read one of `shares` shares of a file, and none of the other row groups."""
    with parquet.ParquetFile(source, page_checksum_verification=True) as file:
        require_format(int(file.schema_arrow.metadata[b"coord_format"]), FORMAT, "A data file")
        if sparse_rows.WIDTH in file.schema_arrow.metadata:
            rows = _read_sparse(file)
            return rows if shares == 1 else rows.take(slice(share, None, shares))
        if shares > 1 and file.num_row_groups < min(ROW_GROUPS, 4 * shares):  # Too uneven.
            return _read(file, 0, 1).take(np.arange(share, file.metadata.num_rows, shares))
        return _read(file, share, shares)


def _read_sparse(file: parquet.ParquetFile) -> Matrix:
    table = file.read(use_threads=False)
    others = {n: np.from_dlpack(table[n].combine_chunks()).copy() for n in table.column_names[2:]}
    rows = Matrix(sparse_rows.features(table), others.pop("label"), **others)
    del table
    pa.default_memory_pool().release_unused()
    return rows


def _read(file: parquet.ParquetFile, share: int, shares: int) -> Matrix:
    names, groups = file.schema_arrow.names, list(range(share, file.num_row_groups, shares))
    rows = sum(file.metadata.row_group(group).num_rows for group in groups)
    x = np.empty((rows, names.index("label")))
    others = {name: np.empty(rows) for name in names[x.shape[1] :]}
    step, start = max(1, CELLS_AT_ONCE * len(groups) // max(1, x.size)), 0
    for first in range(0, len(groups), step):
        table = file.read_row_groups(groups[first : first + step], use_threads=False)
        for target, column in zip([*x.T, *others.values()], table.columns, strict=True):
            # Through DLPack, because to_numpy() imports pandas, which a slot does not need.
            target[start : start + len(table)] = np.from_dlpack(column.combine_chunks())
        start += len(table)
    pa.default_memory_pool().release_unused()
    if margins := [others.pop(name) for name in names if name[:6] == "margin" != name]:
        others["margin"] = np.column_stack(margins)
    varying: dict[int, list[np.ndarray]] = {}
    for name in (name for name in names if BY_FOLD in name):
        feature = int(name.partition(BY_FOLD)[0][1:])
        varying.setdefault(feature, []).append(others.pop(name))
    if varying:
        others["by_fold"] = by_fold({at: np.column_stack(each) for at, each in varying.items()})
    return Matrix(x, others.pop("label"), **others)


def checked(source: pa.NativeFile, digest: str) -> Matrix:
    """All of a file, if it holds the rows that its name says."""
    with suppress(pa.ArrowException, OSError, LookupError, TypeError, ValueError):
        if (rows := read(source)).digest() == digest:
            return rows
    raise Damaged(f"{key(digest)} in the store is damaged. Submit the study again to mend it.")


def predictions_file(predictions: np.ndarray) -> bytes:
    """Row after row in one column. Through a buffer, because pa.array() imports pandas."""
    flat = np.ascontiguousarray(predictions, dtype=np.float64).ravel()
    column = pa.Array.from_buffers(pa.float64(), len(flat), [None, pa.py_buffer(flat)])
    schema = pa.schema({"prediction": pa.float64()}, metadata={"coord_format": "1"})
    sink = pa.BufferOutputStream()
    table = pa.Table.from_arrays([column], schema=schema)
    parquet.write_table(
        table, sink, compression="none", use_dictionary=False, write_page_checksum=True
    )
    return bytes(sink.getvalue())


def read_predictions(content: bytes, rows: int) -> np.ndarray:
    with (
        _whole(),
        parquet.ParquetFile(pa.BufferReader(content), page_checksum_verification=True) as file,
    ):
        require_format(int(file.schema_arrow.metadata[b"coord_format"]), 1, "A checkpoint")
        flat = np.from_dlpack(file.read(use_threads=False).column(0).combine_chunks())
    return flat if len(flat) == rows else flat.reshape(rows, -1)


def arrays_file(arrays: dict[str, np.ndarray]) -> bytes:
    named: dict[str, Any] = {"format": 1, **arrays}
    np.savez(buffer := io.BytesIO(), **named)
    return buffer.getvalue()


def read_arrays(content: bytes, *names: str) -> list[np.ndarray]:
    return list(map(read_all(content).__getitem__, names))


def read_all(content: bytes) -> dict[str, np.ndarray]:
    """A zip has a checksum for each array."""
    with _whole(), np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        require_format(int(arrays["format"]), 1, "A checkpoint")
        return dict(arrays)


@contextmanager
def _whole() -> Iterator[None]:
    try:
        yield
    except CoordError:
        raise
    except Exception as error:  # Arrow, zipfile and NumPy each have several kinds.
        raise Damaged(f"A model's stored predictions are damaged: {error}.") from None
