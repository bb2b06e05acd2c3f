"""A file called model.* predicts, in its booster alone, what the study scored."""

import runpy

import lightgbm
import numpy as np
import pytest

import coord
from coord.outputs import folder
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
