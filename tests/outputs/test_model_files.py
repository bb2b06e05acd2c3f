"""A study's files and summary are of the model that it scored."""

import runpy

import lightgbm
import numpy as np
import pytest

import coord
from coord.cli import output
from coord.outputs import folder
from coord.state import views
from tests.support import samples
from tests.support.studio import Studio, tuned

FRAME = samples.frame("regression", 400, 0)
DATA = {"train": FRAME.assign(y=FRAME.y.abs() + 1), "label": "y"}


@pytest.mark.parametrize("metric", ["rmse", "mape"])
def test_model_file_and_script_give_the_studys_predictions(tmp_path, metric):
    study = tuned(tmp_path, DATA, metric=metric)
    x, expected = study.model().encode(FRAME), study.model().predict(FRAME)
    alone = lightgbm.Booster(model_file=study.folder / "model.txt")
    [(_, again)] = runpy.run_path(str(study.folder / "reproduce.py"))["models"]
    assert alone.predict(x) == pytest.approx(expected)
    assert again.predict(x) == pytest.approx(expected)


def test_model_of_logarithms_is_not_called_model(tmp_path):
    study = tuned(tmp_path, DATA, metric="rmsle")
    assert not (study.folder / "model.txt").exists()
    [(_, again)] = runpy.run_path(str(study.folder / "reproduce.py"))["models"]
    scores = again.predict(study.model().encode(FRAME))
    assert np.expm1(scores) == pytest.approx(study.model().predict(FRAME))


def test_blends_folder_loses_an_earlier_plain_model_and_mends_its_journal(tmp_path):
    studio = Studio(tmp_path, {"data": DATA | {"folds": 2}, "search": {"max_budget": 5}})
    state, path = studio.run(1)
    journal = (path / "journal.jsonl").read_bytes()
    (path / "journal.jsonl").write_bytes(journal[:-40])
    for name in "model.txt", "reproduce.py":
        (path / name).write_text("earlier")
    folder.write(state, studio.store, 0, studio.history)
    assert (path / "journal.jsonl").read_bytes() == journal
    assert not (path / "model.txt").exists() and not (path / "reproduce.py").exists()
    assert len(coord.load_model(path).predict(FRAME)) == 400


@pytest.mark.parametrize("keys", [{}, {"model": "lightgbm"}])
def test_summary_says_which_rows_its_score_and_interval_are_for(tmp_path, capsys, keys):
    days = samples.frame("regression", 470, 0).assign(day=np.arange(470))
    data = {"train": days[:400], "test": days[400:], "label": "y", "time": "day"}
    state, _ = Studio(tmp_path, {"data": data, "search": {"max_budget": 5}} | keys).run(1)
    output.print_summary(views.summary(state, 0))
    assert "on later rows (90% of test sets of 70 rows: " in capsys.readouterr().out
