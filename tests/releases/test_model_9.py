"""Model 9, journal 6 and a table's job 2, as they were stored. Never regenerate them."""

from pathlib import Path

import pandas as pd

import coord
from coord.data.large.orders import Encoded
from coord.state import history
from coord.storage import Store

FIXTURES = Path(__file__).parents[1] / "fixtures"
FOLDER = FIXTURES / "model-9"


def test_model_with_units_a_zone_and_a_decision_rule_predicts_as_it_did():
    model = coord.load_model(FOLDER)
    found = model.predict_table(FOLDER / "table.csv").to_pandas()
    pd.testing.assert_frame_equal(found, pd.read_csv(FOLDER / "predictions.csv"))
    assert len(model.threshold) == 3


def test_journal_keeps_its_split_and_its_outages():
    state, events = history.load((FOLDER / history.FILE).read_bytes())
    assert state.phase == "finished" and state.plan.training.data.apart == "times"
    assert {"stalled", "excused"} <= {event.kind for _, event in events}


def test_tables_job_keeps_the_keys_that_it_chose():
    [folder] = (FIXTURES / "table-job-2/data").iterdir()
    found = Encoded.read(Store(str(FIXTURES / "table-job-2")), folder.name)
    assert (found.format, found.chosen) == (2, {"drop": ["id"]})
