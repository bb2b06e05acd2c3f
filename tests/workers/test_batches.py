"""Jobs on a large table's parts, with the real engines in this process."""

import runpy

import numpy as np
import pytest
from sklearn.metrics import log_loss

import coord
from coord.client import resolve
from coord.schema.jobs import Parent, TrialJob
from tests.support import samples
from tests.support.in_place import pool
from tests.support.studio import Studio
from workers import engines
from workers.assignment import Assignment, Orders

pytestmark = pytest.mark.slow


def trained(resolved, store, budget, parent=None, **keys):
    job = TrialJob(id=f"0-{budget}", trial=0, budget=budget, parent=parent)
    task = Assignment("0" * 16, resolved.plan, job, 1, store.name, **keys)
    return engines.choose(task)(task, Orders()).result


@pytest.mark.parametrize("model", ["lightgbm", "xgboost", "catboost"])
@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_bins_from_batches_train_as_the_table_does(tmp_path, monkeypatch, tables, model, task):
    monkeypatch.chdir(tmp_path)
    frame = samples.frame(task, 6000, 0)
    frame.assign(weight=frame.age, y=frame.y * 1e4 if task == "regression" else frame.y).to_csv(
        "t.csv"
    )
    data = {"train": "t.csv", "label": "y", "weight": "weight", "drop": [""], "holdout": 0.1}
    params = {"learning_rate": 0.1, "max_depth": 3}
    spec = {"data": data, "model": model, "params": params, "search": {"algorithm": "none"}}
    whole = resolve(spec)
    with pool(tmp_path / "store", 40_000) as store:
        whole.upload(store)
        large = resolve(spec)
    assert large.dataset.parts.sampled < 1000 and len(large.dataset.validation.y) == 600
    expected = trained(whole, store, 40).value
    assert trained(large, store, 40, is_tight=True).value == pytest.approx(expected, rel=0.03)
    assert bool(list(tmp_path.glob(".bins-*/*"))) == (model == "xgboost")
    first = trained(large, store, 8)
    resumed = trained(large, store, 40, Parent(budget=8, result=first))
    assert resumed.starts == [8] and resumed.value == pytest.approx(expected, rel=0.03)
    assert resumed.value == pytest.approx(trained(large, store, 40).value, rel=0.005)


def test_resumed_job_on_batches_keeps_the_margin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = samples.frame("regression", 6000, 0)
    frame.assign(base=9000 * frame.noise, y=frame.y + 9000 * frame.noise).to_parquet("t.parquet")
    data = {"train": "t.parquet", "label": "y", "margin": "base"}
    with pool(tmp_path / "store", 20_000) as store:
        large = resolve({"data": data, "search": {"algorithm": "none"}})
    resumed = trained(large, store, 30, Parent(budget=5, result=trained(large, store, 5)))
    assert resumed.value == pytest.approx(trained(large, store, 30).value, rel=1e-4)
    assert resumed.value < 1100


@pytest.mark.parametrize("refit", [False, True])
def test_default_study_ends_with_one_model_of_all_rows(tmp_path, tables, refit):
    data = {key: path for key, path in tables["binary"].items() if key != "valid"}
    with pool(tmp_path / "store", 12_000):
        studio = Studio(tmp_path, {"data": data, "final": {"refit": refit}})
    state, folder = studio.run(5)
    rows = [job.job.rows for job in state.search_jobs()]
    assert state.phase == "finished" and not state.plan.blend
    assert rows[0] < 300 and rows[-1] == state.best.job.rows == 2400
    test, model = samples.frame("binary", 1000, 2), coord.load_model(folder)
    loss = log_loss(test.y, shares := model.predict_proba(test)[:, 1])
    assert state.model.metrics["test"]["logloss"] == pytest.approx(loss)
    script = runpy.run_path(str(folder / "reproduce.py"))
    assert len(script["train"]) == (3000 if refit else 2400)
    assert np.corrcoef(script["models"][0][1].predict(model.encode(test)), shares)[0, 1] > 0.98
