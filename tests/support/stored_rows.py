"""Encoded rows as the store keeps them."""

import io

from coord.storage import matrices


def as_parquet(rows):
    buffer = io.BytesIO()
    matrices.write(rows, buffer)
    return buffer.getvalue()
