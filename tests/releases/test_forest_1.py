"""A model with a forest of version 1."""

from pathlib import Path

import pandas as pd

import coord

FOLDER = Path(__file__).parents[1] / "fixtures/forest-1"


def test_it_predicts_as_it_did():
    model = coord.load_model(FOLDER)
    assert [member.booster for member in model.card.members] == ["forest"]
    predicted = model.predict_table(FOLDER / "table.csv").to_pandas()
    pd.testing.assert_frame_equal(predicted, pd.read_csv(FOLDER / "predictions.csv"))
