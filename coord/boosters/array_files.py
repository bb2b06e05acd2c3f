"""The file of a model that is only named arrays: NumPy's zip, with its version as `format`."""

import io
import zipfile
from collections.abc import Mapping

import numpy as np

from coord.portable.features.expansion import read_arrays
from coord.schema import require_format


def save(arrays: Mapping[str, np.ndarray]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def load(content: bytes, newest: int, what: str) -> dict[str, np.ndarray]:
    """Return the arrays, unless the file is cut short or of a later format than `newest`."""
    try:
        arrays = read_arrays(content)
    except (zipfile.BadZipFile, EOFError) as error:
        raise ValueError(f"it is cut short: {error}") from None
    require_format(int(arrays["format"]), newest, what)
    return dict(arrays)
