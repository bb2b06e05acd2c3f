"""A preprocessor that holds the modules which it imports. Never regenerate this fixture."""

from pathlib import Path

import pyarrow as pa

from coord.data import preprocessing
from coord.data.columns import Column


def test_it_transforms_with_none_of_its_files_here(tmp_path):
    package = (Path(__file__).parents[1] / "fixtures/preprocessor-2.zip").read_bytes()
    tripled = preprocessing.load(package, True, tmp_path)
    output = tripled.apply([Column(name="a", cells="number")], pa.table({"a": [1.0, 2.0]}))
    assert output["a"].to_pylist() == [3, 6]
