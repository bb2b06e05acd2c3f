"""Folds, weights, dates, preprocessors, archives, suites and Tune's state, as they were stored.

Never regenerate these fixtures.
"""

import json
import shutil
import zipfile
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

import coord
from coord.backend import journal
from coord.client import early_studies, resolve
from coord.sharing import paste
from coord.state import StudyState, history, views
from coord.storage import Store
from tests.support import samples

FIXTURE = Path(__file__).parents[1] / "fixtures/format-2"
INFO = json.loads((FIXTURE / "folds.info.json").read_text())


def test_study_and_its_text_to_paste_keep_their_signature(tmp_path):
    pasted = paste.load((FIXTURE / "folds.txt").read_text())
    assert pasted.plan.signature() == INFO["study"]
    shutil.unpack_archive(FIXTURE / "folds.zip", tmp_path)
    store = Store(str(tmp_path / "store"))
    assert early_studies.find(resolve(FIXTURE / "folds.json"), [pasted], store) is pasted


def test_stream_of_an_imported_study_replays_with_its_first_times():
    state, cursor = StudyState(INFO["study"]), journal.Cursor()
    for line in (FIXTURE / "folds.stream.jsonl").read_text().splitlines():
        entry = cursor.entry(*json.loads(line))
        state.apply(entry.at, entry.event)
    assert (vars(views.best(state)), state.counts()) == (INFO["best"], INFO["counts"])
    with zipfile.ZipFile(FIXTURE / "folds.zip") as archive:
        exported, _ = history.load(archive.read(history.FILE))
    assert state.best.finished == exported.best.finished


def test_model_with_a_preprocessor_predicts_its_recorded_value(tmp_path):
    stored, table = FIXTURE / "preprocessed", FIXTURE / "table.csv"
    model = coord.load_model(stored, allow_code=True)
    model.predict_table(table).to_pandas().to_csv(tmp_path / "out.csv", index=False)
    value = json.loads((stored / "summary.json").read_text())["best"]["value"]
    assert samples.loss(tmp_path / "out.csv", table) == pytest.approx(value, abs=1e-6)
    assert history.load((stored / history.FILE).read_bytes())[0].best.result.value == value


def test_run_of_a_suite_opens():
    from coord.suites.results import Run

    whole, broken = Run.load(FIXTURE).experiments
    assert (whole.state, broken.state) == ("finished", "failed")
    assert whole.score > 0 and "absent" in broken.error
    assert len(coord.compare(FIXTURE, FIXTURE)) == 2


def test_searcher_goes_on_from_its_state():
    from coord.tune import Searcher

    space = {"x": {"type": "choice", "values": [1, 2, 3]}}
    searcher = Searcher(space=space, metric="loss", mode="min", algorithm="grid")
    searcher.restore(str(FIXTURE / "tune/searcher.json"))
    drawn = json.loads((FIXTURE / "tune/searcher.json").read_text())["configs"].values()
    assert {searcher.suggest("c")["x"], *(config["x"] for config in drawn)} == {1, 2, 3}
    assert searcher.suggest("d") == Searcher.FINISHED


def test_trainable_goes_on_from_its_checkpoint(tmp_path):
    from ray import tune

    from coord.tune import training

    table = FIXTURE / "table.csv"
    search = {"algorithm": "asha", "min_budget": 2, "max_budget": 6}
    data = {"train": table, "valid": table, "label": "y", "split": "random"}
    resolved = resolve({"data": data, "search": search})
    start = tune.Checkpoint(shutil.copytree(FIXTURE / "tune/checkpoint", tmp_path / "start"))
    with mock.patch.multiple(tune, get_checkpoint=lambda: start, report=(report := mock.Mock())):
        training.train({"learning_rate": 0.1}, resolved.plan, resolved.dataset, 1, False)
    assert [call.args[0]["rounds"] for call in report.call_args_list] == [4, 6]
    assert len(coord.load_model(start.path).predict(table)) == len(pd.read_csv(table))
