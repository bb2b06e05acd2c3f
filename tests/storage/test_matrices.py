import numpy as np
import pyarrow as pa
import pytest

from coord.storage import matrices
from tests.support.stored_rows import as_parquet


@pytest.mark.parametrize("shares", [2, 3, 7])
@pytest.mark.parametrize("width", [2, 1500])
def test_shares_of_a_file_are_even_and_hold_each_row_once(shares, width):
    whole = matrices.Matrix(np.arange(1000.0)[:, None] * np.full(width, 2), np.arange(1000.0))
    parts = [matrices.read(pa.BufferReader(as_parquet(whole)), i, shares) for i in range(shares)]
    assert sorted(np.concatenate([part.y for part in parts])) == list(range(1000))
    assert all((part.x[:, 0] == 2 * part.y).all() for part in parts)
    assert max(len(part.y) for part in parts) < 1.1 * 1000 / shares
