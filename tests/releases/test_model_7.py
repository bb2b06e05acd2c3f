"""Models with a threshold, free text and intervals, as they were stored. Never regenerate them."""

from pathlib import Path

import pandas as pd
import pytest

import coord
from coord.client.offline import FolderStudy

FIXTURE = Path(__file__).parents[1] / "fixtures/model-7"


@pytest.mark.parametrize(("name", "options"), [("classes", {}), ("numbers", {"interval": 0.8})])
def test_model_predicts_as_it_did_and_finds_drift(name, options):
    table = pd.read_csv(FIXTURE / name / "table.csv")
    found = coord.load_model(FIXTURE / name).predict_table(table, **options).to_pandas()
    pd.testing.assert_frame_equal(found, table[list(found)])
    drifted = FolderStudy(FIXTURE / name).evaluate(pd.concat([table] * 5).assign(day=999))
    assert drifted["drifted"][0]["column"] == "day"


def test_journal_keeps_its_costs_spans_and_threshold():
    study = FolderStudy(FIXTURE / "classes")
    plan = study.snapshot().plan
    assert (plan.costs.false_negative, plan.training.data.spans) == (3, [(0, 125), (0, 160)])
    assert 0 < study.info()["threshold"] == study.model().threshold < 1
