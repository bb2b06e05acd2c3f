"""Jobs on a large table's parts, with the real engines in this process."""

import runpy

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import coord
from coord.client import resolve
from coord.schema.jobs import Parent, TrialJob
from coord.storage import matrix
from tests.support import samples
from tests.support.in_place import pool
from tests.support.studio import Studio
from workers import engines
from workers.assignment import Assignment, Orders
from workers.engines import inputs

pytestmark = pytest.mark.slow


def trained(resolved, store, budget, parent=None, config=None, **keys):
    job = TrialJob(id=f"0-{budget}", trial=0, budget=budget, parent=parent, config=config or {})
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
def test_one_model_ends_with_all_rows(tmp_path, tables, refit):
    data = {key: path for key, path in tables["binary"].items() if key != "valid"}
    with pool(tmp_path / "store", 12_000):
        studio = Studio(tmp_path, {"data": data, "final": {"refit": refit, "ensemble": 1}})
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


def products(rows, seed):
    """The label goes with two products, which a tree needs many splits to follow."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=list("abcde"))
    frame["shop"] = [f"shop {number}" for number in rng.integers(40, size=rows)]
    return frame.assign(y=frame.a * frame.b + frame.c * frame.d + rng.normal(0, 0.3, rows))


@pytest.mark.parametrize("refit", [False, True])
def test_default_study_blends_features_and_a_network_of_all_rows(tmp_path, refit):
    products(8000, 0).sort_values("y").to_parquet(tmp_path / "train.parquet")
    (test := products(1000, 1)).to_parquet(tmp_path / "test.parquet")
    data = {name: str(tmp_path / f"{name}.parquet") for name in ("train", "test")}
    data |= {"label": "y", "split": "random"}
    with pool(tmp_path / "store", 50_000):
        studio = Studio(tmp_path, {"data": data, "final": {"refit": refit}}, nets=True)
    state, folder = studio.run(16)
    of_all_rows = [trial for trial in state.member_trials() if trial.first_job.rows == 6400]
    assert {trial.first_job.config["model"] for trial in of_all_rows} == {"lightgbm", "mlp"}
    assert any(trial.has_generated_features for trial in of_all_rows)
    error = np.sqrt(np.mean((coord.load_model(folder).predict(test) - test.y) ** 2))
    assert state.model.metrics["test"]["rmse"] == pytest.approx(error) and error < 0.35


def test_target_means_of_the_sample_do_not_tell_it_its_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.integers(25, size=2400) for name in "abc"}).astype(str) + "x"
    frame.assign(y=rng.normal(size=2400)).to_parquet("t.parquet")
    with pool(tmp_path / "store", 9000) as store:
        large = resolve({"data": {"train": "t.parquet", "label": "y"}})
    job = TrialJob(id="0-1", trial=0, budget=1, config={"features.crosses": 6})
    share = inputs.for_trial(Assignment("0" * 16, large.plan, job, 1, store.name)).share
    rows = matrix.stacked(list(share.batches()))
    means = rows.x[:, 3::2]
    assert means.shape[1] >= 3 and large.dataset.rows - len(rows.y) < 20
    # Means that knew the sample's labels would correlate with all labels by about 0.25.
    assert max(np.corrcoef(column, rows.y)[0, 1] for column in means.T) < 0.08
