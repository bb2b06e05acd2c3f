"""The files in which a job leaves its predictions: a zip of named arrays."""

import io
from typing import Any

import numpy as np

from coord.errors import CoordError
from coord.schema import require_format
from coord.storage.store import Damaged

FORMAT = 1


def arrays_file(arrays: dict[str, np.ndarray]) -> bytes:
    """Return NumPy's zip of the arrays, which has a checksum for each."""
    named: dict[str, Any] = {"format": FORMAT, **arrays}
    buffer = io.BytesIO()
    np.savez(buffer, **named)
    return buffer.getvalue()


def read_all(content: bytes) -> dict[str, np.ndarray]:
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            require_format(int(arrays["format"]), FORMAT, "A checkpoint")
            return dict(arrays)
    except CoordError:
        raise
    except Exception as error:  # zipfile and NumPy each have several kinds.
        raise Damaged(f"A model's stored predictions are damaged: {error}.") from None


def read_arrays(content: bytes, *names: str) -> list[np.ndarray]:
    arrays = read_all(content)
    return [arrays[name] for name in names]
