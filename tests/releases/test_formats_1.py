"""What an earlier release stored must open whole. Never regenerate these fixtures."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import coord
from coord.backend.journal import Cursor
from coord.client import early_studies, resolve
from coord.outputs import folder
from coord.schema import events
from coord.state import views
from coord.storage.store import Store
from tests.support import samples
from tests.support.virtual import replayed
from workers.assignment import Assignment, Orders
from workers.engines import data
from workers.engines.run import Run

FIXTURE = Path(__file__).parents[1] / "fixtures/format-1"
both = pytest.mark.parametrize("model", ["lightgbm", "xgboost"])


def stored(model):
    summary = json.loads((FIXTURE / model / "summary.json").read_text())
    lines = map(json.loads, (FIXTURE / f"{model}.journal.jsonl").read_text().splitlines())
    cursor = Cursor()
    journal = [(line["at"], cursor.entry("1-0", line).event) for line in lines]
    return summary, replayed(summary["study"], journal).state


@both
def test_journal_replays_to_the_same_study_and_folder(model):
    summary, state = stored(model)
    assert (vars(views.best(state)), state.counts()) == (summary["best"], summary["counts"])
    written = folder.write(state, Store(str(FIXTURE / "store")), 0)
    pd.testing.assert_series_equal(
        *(pd.read_csv(path / "results.csv").value for path in (written, FIXTURE / model))
    )


@both
def test_study_keeps_its_signature(model):
    study = json.loads((FIXTURE / model / "study.json").read_text())
    study["data"] |= {"train": FIXTURE / "table.csv", "valid": FIXTURE / "table.csv"}
    study["data"]["split"] = "random"  # Its valid is its train.
    summary, state = stored(model)
    submitted = events.Submitted(plan=state.plan, settings=state.settings)
    found = early_studies.find(resolve(study), [submitted], Store(str(FIXTURE / "store")))
    assert found.plan.signature() == summary["study"]


@both
def test_model_predicts_its_recorded_value(model, tmp_path):
    table = coord.load_model(FIXTURE / model).predict_table(FIXTURE / "table.csv")
    table.to_pandas().to_csv(tmp_path / "out.csv", index=False)
    loss = samples.loss(tmp_path / "out.csv", FIXTURE / "table.csv")
    assert loss == pytest.approx(stored(model)[0]["best"]["value"], abs=1e-6)


@both
def test_data_and_progress_open(model):
    _, state = stored(model)
    task = Assignment(state.signature, state.plan, state.best.job, 2, str(FIXTURE / "store"))
    tables = data.tables(Store(task.store), state.plan.training.data)
    assert tables.train.digest() == state.plan.training.data.train
    assert (
        0 < Run(task, tables.valid, Orders()).checkpoints.progress().rounds < state.best.job.budget
    )


def test_ensemble_of_format_2_and_its_members_predictions_open(tmp_path):
    stored, table = FIXTURE.with_name("ensemble-2"), FIXTURE / "table.csv"
    model = coord.load_model(stored)
    model.predict_table(table).to_pandas().to_csv(tmp_path / "out.csv", index=False)
    value = json.loads((stored / "summary.json").read_text())["best"]["value"]
    assert samples.loss(tmp_path / "out.csv", table) == pytest.approx(value, abs=1e-6)
    assert len(model.card.members) == 2


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [("model.json", '{"format": 99}', "Upgrade coord"), ("model.txt", "?", "is damaged")],
)
def test_newer_or_damaged_model_is_refused(tmp_path, name, content, expected):
    shutil.copytree(FIXTURE / "lightgbm", tmp_path / "copy")
    (tmp_path / "copy" / name).write_text(content)
    with pytest.raises(coord.CoordError, match=expected):
        coord.load_model(tmp_path / "copy")
