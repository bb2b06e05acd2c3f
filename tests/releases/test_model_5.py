"""A model of a table with durations, and its hashes, as they were stored. Never regenerate them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import coord

FIXTURE = Path(__file__).parents[1] / "fixtures/model-5"


def test_model_with_durations_predicts_as_it_did():
    found = coord.load_model(FIXTURE).predict(FIXTURE / "table.parquet")
    assert found == pytest.approx(pd.read_csv(FIXTURE / "predictions.csv").prediction.to_numpy())


def test_stored_hashes_are_still_checked(tmp_path):
    model = shutil.copytree(FIXTURE, tmp_path / "copy") / "model.txt"
    model.write_bytes(model.read_bytes().replace(b"leaf_value=", b"leaf_value=1", 1))
    with pytest.raises(coord.CoordError, match="model.txt is damaged"):
        coord.load_model(model.parent)
