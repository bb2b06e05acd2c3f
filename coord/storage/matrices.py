"""A `Matrix` in the store: a Parquet file, named by the hash of its content.

A dense file has a column for each feature, "f0" and so on. A sparse one has two columns of lists,
"indices" and "values". Then come "label", and a column for each other field of the rows.
"""

from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from coord.schema import require_format
from coord.storage.matrix import Matrix, by_fold
from coord.storage.store import Damaged, Store

FORMAT = 4
FORMAT_KEY = b"coord_format"
SPARSE_WIDTH_KEY = b"coord_features"
ROW_GROUPS = 64  # Actors share a file by row groups, so even a small table has many.
FEWEST_GROUPS_PER_SHARE = 4  # With fewer, the shares would be too uneven.
MOST_CHUNKS = 8000  # Of columns in row groups. Each costs time, so a wide file has fewer groups.
DICTIONARY_SAMPLE = 2000
DICTIONARY_REPEATS = 0.75  # The share of cells that must repeat for a dictionary to pay.
CELLS_AT_ONCE = 2_000_000  # So that reading or writing a file makes no second copy of it.
BY_FOLD = "_fold"  # The column "f3_fold0" has feature 3 as fold 0 trains on it.


def key(digest: str) -> str:
    return f"data/{digest}.parquet"


def load(store: Store, digest: str) -> Matrix:
    """Read the rows that have this hash. Raise NotStored if they are gone or damaged."""
    return checked(pa.BufferReader(store.read(key(digest))), digest)


def checked(source: pa.NativeFile, digest: str) -> Matrix:
    """Read all of a file, if it holds the rows that its name says."""
    with suppress(pa.ArrowException, OSError, LookupError, TypeError, ValueError):
        rows = read(source)
        if rows.digest() == digest:
            return rows
    raise Damaged(f"{key(digest)} in the store is damaged. Submit the study again to mend it.")


def write(rows: Matrix, file: IO[bytes]) -> None:
    if rows.is_sparse:
        _write_sparse(rows, file)
    else:
        _write_dense(rows, file)


def read(source: Path | pa.NativeFile, share: int = 0, shares: int = 1) -> Matrix:
    """Read one of `shares` shares of a file, and where it can, none of the other row groups."""
    with parquet.ParquetFile(source, page_checksum_verification=True) as file:
        metadata = file.schema_arrow.metadata
        require_format(int(metadata[FORMAT_KEY]), FORMAT, "A data file")
        if SPARSE_WIDTH_KEY in metadata:
            rows = _read_sparse(file)
            return rows if shares == 1 else rows.take(slice(share, None, shares))
        groups = list(range(file.num_row_groups))
        if shares > 1 and len(groups) < min(ROW_GROUPS, FEWEST_GROUPS_PER_SHARE * shares):
            rows = _read_dense(file, groups)
            return rows.take(np.arange(share, len(rows.y), shares))
        return _read_dense(file, groups[share::shares])


def _columns_beside_features(rows: Matrix) -> dict[str, np.ndarray]:
    columns = {"label": rows.y}
    for name, array in rows.arrays().items():
        if name in ("x", "y", "by_fold"):
            continue
        if array.ndim == 1:
            columns[name] = array
        else:
            columns |= {f"{name}{place}": column for place, column in enumerate(array.T)}
    if rows.by_fold is not None:
        for name in rows.by_fold.dtype.names or ():
            for fold, column in enumerate(rows.by_fold[name].T):
                columns[f"{name}{BY_FOLD}{fold}"] = column
    return columns


def _from_columns(x: Any, columns: dict[str, np.ndarray]) -> Matrix:
    """Undo `_columns_beside_features`."""
    margins = []
    folds_by_feature: dict[int, list[np.ndarray]] = {}
    fields = {}
    for name, column in columns.items():
        if name.startswith("margin") and name != "margin":
            margins.append(column)
        elif BY_FOLD in name:
            feature = int(name.partition(BY_FOLD)[0].removeprefix("f"))
            folds_by_feature.setdefault(feature, []).append(column)
        else:
            fields[name] = column
    if margins:
        fields["margin"] = np.column_stack(margins)
    if folds_by_feature:
        values = {feature: np.column_stack(folds) for feature, folds in folds_by_feature.items()}
        fields["by_fold"] = by_fold(values)
    return Matrix(x, fields.pop("label"), **fields)


def _write_dense(rows: Matrix, file: IO[bytes]) -> None:
    columns = {f"f{place}": column for place, column in enumerate(rows.x.T)}
    columns |= _columns_beside_features(rows)
    schema = pa.schema(dict.fromkeys(columns, pa.float64()), metadata={FORMAT_KEY: str(FORMAT)})
    groups = max(1, MOST_CHUNKS // len(columns), rows.x.size // CELLS_AT_ONCE)
    group_rows = max(1, len(rows.y) // min(ROW_GROUPS, groups))
    with parquet.ParquetWriter(
        file,
        schema,
        write_statistics=False,
        write_page_checksum=True,
        use_dictionary=_repetitive(columns),
    ) as writer:
        for start in range(0, len(rows.y), group_rows):
            group = [column[start : start + group_rows] for column in columns.values()]
            writer.write_table(pa.table(group, schema=schema), group_rows)


def _repetitive(columns: dict[str, np.ndarray]) -> list[str]:
    """Name the columns that a dictionary would shrink. For the others, trying doubles the time."""
    step = 1 + len(columns["label"]) // DICTIONARY_SAMPLE
    sample = np.sort([column[::step] for column in columns.values()])
    is_repeat = ~(sample[:, 1:] > sample[:, :-1])
    is_repetitive = is_repeat.sum(axis=1) > DICTIONARY_REPEATS * sample.shape[1]
    return [name for name, is_so in zip(columns, is_repetitive, strict=True) if is_so]


def _read_dense(file: parquet.ParquetFile, groups: list[int]) -> Matrix:
    names = file.schema_arrow.names
    width = names.index("label")
    rows = sum(file.metadata.row_group(group).num_rows for group in groups)
    x = np.empty((rows, width))
    columns = {name: np.empty(rows) for name in names[width:]}
    groups_at_once = max(1, CELLS_AT_ONCE * len(groups) // max(1, x.size))
    start = 0
    for first in range(0, len(groups), groups_at_once):
        table = file.read_row_groups(groups[first : first + groups_at_once], use_threads=False)
        for target, column in zip([*x.T, *columns.values()], table.columns, strict=True):
            # Through DLPack, because to_numpy() imports pandas, which a slot does not need.
            target[start : start + len(table)] = np.from_dlpack(column.combine_chunks())
        start += len(table)
    pa.default_memory_pool().release_unused()
    return _from_columns(x, columns)


def _write_sparse(rows: Matrix, file: IO[bytes]) -> None:
    x: Any = rows.x
    offsets = pa.array(x.indptr.astype(np.int64))
    indices = pa.array(x.indices.astype(np.int32, copy=False))
    features = {
        "indices": pa.LargeListArray.from_arrays(offsets, indices),
        "values": pa.LargeListArray.from_arrays(offsets, pa.array(x.data)),
    }
    metadata = {FORMAT_KEY: str(FORMAT), SPARSE_WIDTH_KEY: str(x.shape[1])}
    table = pa.table(features | _columns_beside_features(rows), metadata=metadata)
    parquet.write_table(table, file, use_dictionary=False, write_page_checksum=True)


def _read_sparse(file: parquet.ParquetFile) -> Matrix:
    table = file.read(use_threads=False)
    x = _sparse_features(table)
    names = table.column_names[table.column_names.index("label") :]
    columns = {name: _copied(table[name].combine_chunks()) for name in names}
    del table
    pa.default_memory_pool().release_unused()
    return _from_columns(x, columns)


def _sparse_features(table: pa.Table) -> Any:
    from scipy import sparse

    indices = table["indices"].combine_chunks()
    values = table["values"].combine_chunks()
    arrays = _copied(values.values), _copied(indices.values), _copied(indices.offsets)
    width = int(table.schema.metadata[SPARSE_WIDTH_KEY])
    x = sparse.csr_matrix(arrays, (len(table), width))
    x.check_format()  # A booster would crash on an index past the end.
    return x


def _copied(array: pa.Array) -> np.ndarray:
    return np.from_dlpack(array).copy()
