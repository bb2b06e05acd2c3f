"""The files in which a job leaves predictions: one array as Parquet, or several as a zip."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from coord.errors import CoordError
from coord.schema import require_format
from coord.storage.store import Damaged

FORMAT = 1


def predictions_file(predictions: np.ndarray) -> bytes:
    """Return a Parquet file that has the predictions in one column, row after row."""
    flat = np.ascontiguousarray(predictions, dtype=np.float64).ravel()
    # Through a buffer, because pa.array() imports pandas.
    column = pa.Array.from_buffers(pa.float64(), len(flat), [None, pa.py_buffer(flat)])
    schema = pa.schema({"prediction": pa.float64()}, metadata={"coord_format": str(FORMAT)})
    table = pa.Table.from_arrays([column], schema=schema)
    sink = pa.BufferOutputStream()
    parquet.write_table(
        table, sink, compression="none", use_dictionary=False, write_page_checksum=True
    )
    return bytes(sink.getvalue())


def read_predictions(content: bytes, rows: int) -> np.ndarray:
    with (
        _reporting_damage(),
        parquet.ParquetFile(pa.BufferReader(content), page_checksum_verification=True) as file,
    ):
        require_format(int(file.schema_arrow.metadata[b"coord_format"]), FORMAT, "A checkpoint")
        flat = np.from_dlpack(file.read(use_threads=False).column(0).combine_chunks())
    return flat if len(flat) == rows else flat.reshape(rows, -1)


def arrays_file(arrays: dict[str, np.ndarray]) -> bytes:
    """Return NumPy's zip of the arrays, which has a checksum for each."""
    named: dict[str, Any] = {"format": FORMAT, **arrays}
    buffer = io.BytesIO()
    np.savez(buffer, **named)
    return buffer.getvalue()


def read_all(content: bytes) -> dict[str, np.ndarray]:
    with _reporting_damage(), np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        require_format(int(arrays["format"]), FORMAT, "A checkpoint")
        return dict(arrays)


def read_arrays(content: bytes, *names: str) -> list[np.ndarray]:
    arrays = read_all(content)
    return [arrays[name] for name in names]


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except CoordError:
        raise
    except Exception as error:  # Arrow, zipfile and NumPy each have several kinds.
        raise Damaged(f"A model's stored predictions are damaged: {error}.") from None
