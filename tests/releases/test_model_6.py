"""A model and a journal of a table in odd units, as they were stored. Never regenerate them."""

from pathlib import Path

import pandas as pd
import pytest

import coord
from coord.state import history

FIXTURE = Path(__file__).parents[1] / "fixtures/model-6"


def test_model_with_an_origin_and_an_intercept_predicts_as_it_did():
    table = pd.read_csv(FIXTURE / "table.csv")
    found = coord.load_model(FIXTURE).predict(table)
    assert found == pytest.approx(table.prediction.to_numpy(), abs=1e-5, rel=0)
    assert abs(found - table.y).mean() < 1.5


def test_journal_keeps_its_units():
    state, events = history.load(content := (FIXTURE / history.FILE).read_bytes())
    units = state.plan.training.data.units
    assert (units.weight, round(units.centre, -2), units.has_origins) == (0.001, 1.7e9, True)
    assert content.startswith(b'{"format": 4')
    assert history.load(history.dump(state.signature, events))[1] == events
