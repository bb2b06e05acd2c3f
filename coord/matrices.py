"""Encoded data in the store: Parquet, named by the hash of its content."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from coord.record import require_format

FORMAT = 1
# Actors share a file by row groups, so even a small table has many.
ROW_GROUPS = 64


@dataclass(frozen=True)
class Matrix:
    x: np.ndarray
    y: np.ndarray

    def digest(self) -> str:
        content = hashlib.sha256(repr(self.x.shape).encode())
        content.update(np.ascontiguousarray(self.x).data)
        content.update(np.ascontiguousarray(self.y).data)
        return content.hexdigest()

    def to_parquet(self) -> bytes:
        arrays = {f"f{index}": self.x[:, index] for index in range(self.x.shape[1])}
        table = pa.table({**arrays, "label": self.y}, metadata={"coord_format": str(FORMAT)})
        sink = pa.BufferOutputStream()
        group_rows = max(1, len(self.y) // ROW_GROUPS)
        parquet.write_table(table, sink, row_group_size=group_rows, write_statistics=False)
        return bytes(sink.getvalue())


def key(digest: str) -> str:
    return f"data/{digest}.parquet"


def read(source: Path | pa.NativeFile, share: int = 0, shares: int = 1) -> Matrix:
    """Read one of `shares` shares of a file, and none of the other row groups."""
    with parquet.ParquetFile(source) as file:
        require_format(int(file.schema_arrow.metadata[b"coord_format"]), FORMAT, "A data file")
        groups = list(range(share, file.num_row_groups, shares))
        table = file.read_row_groups(groups, use_threads=False)
    # Through DLPack, because to_numpy() imports pandas, which a slot does not need.
    *features, label = (np.from_dlpack(column.combine_chunks()) for column in table.columns)
    return Matrix(np.column_stack(features), label.copy())


def predictions_file(predictions: np.ndarray) -> bytes:
    """Row after row in one column. Through a buffer, because pa.array() imports pandas."""
    flat = np.ascontiguousarray(predictions, dtype=np.float64).ravel()
    column = pa.Array.from_buffers(pa.float64(), len(flat), [None, pa.py_buffer(flat)])
    schema = pa.schema({"prediction": pa.float64()}, metadata={"coord_format": str(FORMAT)})
    sink = pa.BufferOutputStream()
    table = pa.Table.from_arrays([column], schema=schema)
    parquet.write_table(table, sink, compression="none", use_dictionary=False)
    return bytes(sink.getvalue())


def read_predictions(content: bytes, rows: int) -> np.ndarray:
    with parquet.ParquetFile(pa.BufferReader(content)) as file:
        require_format(int(file.schema_arrow.metadata[b"coord_format"]), FORMAT, "A checkpoint")
        flat = np.from_dlpack(file.read(use_threads=False).column(0).combine_chunks())
    return flat if len(flat) == rows else flat.reshape(rows, -1)
