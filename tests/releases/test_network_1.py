"""A model with a network of version 1, and generated features of version 3."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(__file__).parents[1] / "fixtures/network-1"
WITHOUT_PYTORCH = """
import sys
sys.modules["torch"] = None
import coord
model = coord.load_model(sys.argv[1])
assert model.explain(sys.argv[2]).notna().all(axis=None)
model.predict_table(sys.argv[2]).to_pandas().to_csv(sys.argv[3], index=False)
"""


@pytest.mark.stack
def test_it_predicts_as_it_did_and_explains_without_pytorch(tmp_path):
    arguments = FOLDER, FOLDER / "table.csv", tmp_path / "out.csv"
    subprocess.run([sys.executable, "-c", WITHOUT_PYTORCH, *arguments], check=True)
    predicted = pd.read_csv(tmp_path / "out.csv")
    pd.testing.assert_frame_equal(predicted, pd.read_csv(FOLDER / "predictions.csv"))
