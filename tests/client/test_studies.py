"""Whole studies on one warm local stack."""

import json
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import coord
from tests.support import samples, shared_tables

pytestmark = pytest.mark.stack


def assert_predict_reproduces(machine, info, table, part="valid"):
    machine.run("predict", info["study"], table, "--out", "out.csv")
    expected = info["best"]["metrics"][part][info["metric"]]
    loss = samples.loss(machine.folder / "out.csv", table)
    assert loss == pytest.approx(expected, abs=1e-6, rel=2e-7)  # XGBoost sums in 32 bits.


@pytest.mark.parametrize("model", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_predict_reproduces_the_best_value(warm, tables, model, task):
    study = {"data": tables[task], "model": model, "stop": {"trials": 5}}
    info = warm.json("submit", warm.write(study), "search.max_budget=60")
    assert (info["state"], info["task"], info["counts"]["failed"]) == ("finished", task, 0)
    assert info["best"]["value"] == info["best"]["metrics"]["valid"][info["metric"]]
    assert info["best"]["value"] < info["baseline"]
    assert_predict_reproduces(warm, info, tables[task]["valid"])


@pytest.mark.parametrize(
    ("metric", "top", "sizes"), [("logloss", 81, [81, 27, 9, 6, 5]), ("auc", 9, [9, 3, 3])]
)
def test_hyperband_runs_its_brackets_and_promotes_the_best_third(warm, tables, metric, top, sizes):
    search = {"algorithm": "hyperband", "min_budget": 1, "max_budget": top}
    search["iterations"] = len(sizes)
    file = warm.write({"data": tables["binary"], "metric": metric, "search": search})
    assert warm.json("submit", file)["baseline"]
    jobs = pd.DataFrame(warm.json("trials", file))
    assert jobs.groupby("bracket").trial.nunique().tolist() == sizes
    for (bracket, budget), rung in jobs[jobs.budget < top].groupby(["bracket", "budget"]):
        ranked = rung.sort_values(["value", "trial"], ascending=[metric == "logloss", True])
        promoted = jobs[(jobs.bracket == bracket) & (jobs.budget == budget * 3)]
        assert set(promoted.trial) == set(ranked.trial[: len(rung) // 3])
        assert set(promoted.resumed_from) == {budget}


def test_bohb_picks_from_its_model_and_a_higher_limit_goes_on(warm, tables):
    search = {"algorithm": "bohb", "min_budget": 3, "max_budget": 27}
    file = warm.write({"name": "b", "data": tables["binary"], "search": search})
    first = warm.json("submit", file, "stop.trials=12")
    before = warm.json("trials", "b")
    second = warm.json("submit", file, "stop.trials=60")
    after = warm.json("trials", second["study"][:6])
    assert (second["study"], second["counts"]["trials"]) == (first["study"], 60)
    assert after[: len(before)] == before
    assert Counter(row["origin"] for row in after)["model"] > 5
    assert_predict_reproduces(warm, second, tables["binary"]["test"], "test")
    assert warm.json("best", file) == second["best"]
    assert "finished" in warm.run("status").stdout and "model" in warm.run("trials", "b").stdout


def test_running_jobs_report_what_they_have_when_time_ends(warm, tables):
    study = {"data": tables["binary"], "params": {"learning_rate": 1e-6}, "stop": {"seconds": 1}}
    info = warm.json("submit", warm.write(study), "search.max_budget=10000000")
    done = [row for row in warm.json("trials", info["study"]) if row["state"] == "done"]
    assert done and all(0 < row["rounds"] < row["budget"] for row in done)
    assert info["reason"] == "reached stop.seconds (1)"


def test_folder_holds_a_study_that_resubmits_and_a_model_that_needs_no_services(warm, tables):
    data = tables["multiclass"]
    sets = {"first": data["valid"], "=second": data["test"]}
    study = {"data": {**data, "valid": sets}, "model": ["xgboost", "lightgbm"]}
    info = warm.json("submit", warm.write(study), "stop.trials=9", "search.max_budget=30")
    folder, metrics = Path(info["folder"]), info["best"]["metrics"]
    assert (
        metrics["=second"] == pytest.approx(metrics["test"]) and metrics["test"] != metrics["first"]
    )
    results = pd.read_csv(folder / "results.csv")
    assert set(results["config.model"].dropna()) == {"xgboost", "lightgbm"}
    assert results.value.min() == pytest.approx(info["best"]["value"])
    assert "'=second.logloss" in results
    params = json.loads((folder / "best_params.json").read_text())
    assert params["n_estimators"] == info["best"]["rounds"]
    assert warm.json("submit", folder / "study.json") == info
    code = (
        "import sys, pandas; sys.modules.update(ray=None, redis=None, celery=None); import coord;"
        "t = pandas.read_csv(sys.argv[2]).iloc[:, ::-1];"
        "print((coord.load_model(sys.argv[1]).predict(t) == t.y).mean())"
    )
    accuracy = subprocess.check_output([sys.executable, "-c", code, folder, data["valid"]])
    assert float(accuracy) == metrics["first"]["accuracy"]


def test_ensemble_of_both_boosters_predicts_like_one_model(warm, tables):
    study = {
        "data": tables["regression"],
        "model": ["lightgbm", "xgboost"],
        "final": {"ensemble": 4},
    }
    info = warm.json("submit", warm.write(study), "stop.trials=6")
    assert info["best"]["value"] < info["ensemble"]["single"]
    assert_predict_reproduces(warm, info, tables["regression"]["test"], "test")
    assert "from trials" in warm.run("info", info["study"]).stdout


def test_python_api_takes_dataframes_and_returns_the_original_labels(warm):
    frame = samples.frame("binary", 1500, 5)
    frame["y"] = frame.y.map({"no": 1, "yes": 2})
    study = coord.submit(
        {"name": "api", "data": {"train": frame, "label": "y"}, "stop": {"trials": 4}}
    )
    assert study.wait().state == "finished"
    assert study.best.value == study.best["value"] < study.trials().value.mean()
    model = coord.load_study("api").model()
    assert (model.predict(frame) == frame.y).mean() > 0.85
    assert model.predict_proba(frame).sum(axis=1) == pytest.approx(1)
    with pytest.raises(coord.InputError, match='lacks "age"'):
        model.predict(frame.drop(columns="age"))
    endless = coord.submit({"data": {"train": frame[:900], "label": "y"}})
    with pytest.raises(TimeoutError):
        endless.wait(timeout=0.5)
    endless.cancel()
    assert endless.wait().state == "cancelled"


def test_init_writes_a_study_that_check_accepts(warm, tables):
    assert warm.json("init", tables["regression"]["train"])["task"] == "regression"
    assert "--force" in warm.run("init", tables["regression"]["train"], status=2).stderr
    city = warm.json("check", "study.json")["columns"][3]
    assert (city["name"], city["type"], city["categories"]) == ("city", "category", 6)
    assert "not been submitted" in warm.run("info", "study.json", status=2).stderr
    assert "FAIL" not in warm.run("doctor").stdout


def test_failing_function_fails_the_study_and_the_mended_one_finishes_it(warm):
    study = {"trial": {"function": "mine:f"}, "space": {"x": {"type": "int", "low": 1, "high": 9}}}
    file = warm.write(study | {"search": {"algorithm": "random"}, "stop": {"trials": 9}})
    (warm.folder / "mine.py").write_text("def f(config, budget):\n    return 1 / 0\n")
    failed = warm.run("submit", file, "--json", status=1)
    assert json.loads(failed.stdout)["state"] == "failed"
    assert "ZeroDivisionError" in failed.stderr and "mine.py, line 2" in failed.stderr
    (warm.folder / "mine.py").write_text("def f(c, budget):\n    return {'loss': abs(c['x'] - 4)}")
    assert warm.json("submit", file)["best"]["config"] == {"x": 4}


def test_command_example_resumes_across_rungs_and_a_later_study_starts_from_it(warm):
    file = Path(__file__).parents[2] / "configs/command.json"
    keys = ["search.iterations=1"]
    info = warm.json("submit", file, *keys, "--keep-scratch")
    rows = warm.json("trials", "command")
    assert [row["resumed_from"] for row in rows] == [None] * 9 + [9, 9, 9, 27]
    kept = warm.home / "scratch" / info["study"] / f"{info['best']['trial']}-81-1"
    assert (kept / "stdout.log").read_text().startswith("step 28 ")
    assert zipfile.ZipFile(Path(info["folder"], "checkpoint.zip")).namelist() == ["model.json"]
    beside_its_code = shutil.copytree(file.parent, warm.folder / "configs")
    resolved = shutil.copy(Path(info["folder"], "study.json"), beside_its_code)
    assert warm.json("check", resolved)["study"] == info["study"]

    later = warm.json("submit", file, *keys, "name=later", "search.start=command", "stop.trials=1")
    assert later["best"]["config"] == info["best"]["config"]
    assert warm.json("trials", "later")[0]["origin"] == "user"
    assert not (warm.home / "scratch" / later["study"]).exists()


@pytest.mark.skipif(not shared_tables.DEFAULT.exists(), reason="../shared/data is not here")
def test_real_table_needs_only_its_data_section(warm):
    data = shared_tables.data_section(shared_tables.DEFAULT, "credit")
    info = warm.json("submit", warm.write({"data": data}), "stop.trials=4")
    assert info["task"] == "binary" and info["best"]["value"] < info["baseline"]
