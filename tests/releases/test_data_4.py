"""Encoded rows with a feature that differs by fold, as they were stored. Never regenerate them."""

from pathlib import Path

import pyarrow as pa

from coord.boosters import folds
from coord.storage import matrices

FIXTURE = Path(__file__).parents[1] / "fixtures/data-4"


def test_each_fold_trains_on_its_own_values():
    [path] = FIXTURE.iterdir()
    rows = matrices.checked(pa.BufferReader(path.read_bytes()), path.stem)
    assert folds.trained_on(rows, 0, False).x.tolist() == [[3, 31], [4, 41]]
    assert folds.trained_on(rows, 1, False).x.tolist() == [[1, 11], [2, 21]]
