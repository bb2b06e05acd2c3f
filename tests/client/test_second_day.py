"""After the first model: other endings for its search, new rows to score, and a refit."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import coord
from tests.support import samples

pytestmark = pytest.mark.stack
BLEND = {"search": {"max_budget": 30}, "stop": {"trials": 4}}
ONE = {
    "params": {"learning_rate": 0.2},
    "search": {"algorithm": "random", "max_budget": 30},
    "stop": {"trials": 6},
}


def study(warm, seed, keys, task="binary"):
    for name, offset in ("train", 0), ("test", 1), ("later", 2):
        samples.frame(task, 600, seed + offset).to_csv(f"{name}.csv", index=False)
    return warm.write(
        {
            "name": f"day-{seed}",
            "data": {"train": "train.csv", "label": "y", "folds": 3 if keys is BLEND else None},
        }
        | keys
    )


@pytest.mark.parametrize(
    ("seed", "keys", "final"), [(200, BLEND, "final.refit=true"), (210, ONE, "final.ensemble=3")]
)
def test_new_test_set_or_ending_reuses_the_search(warm, seed, keys, final):
    first = warm.json("submit", file := study(warm, seed, keys))
    jobs = warm.json("trials", first["study"])
    for overrides in ["data.test=test.csv"], ["data.test=test.csv", final]:
        done = warm.run("submit", file, *overrides, "--json")
        info = json.loads(done.stdout)
        assert info["study"] != first["study"] and "reuses the" in done.stderr
        assert warm.json("trials", info["study"]) == jobs
        warm.run("clean", first["study"], "--delete-models")
        warm.run("predict", file, "test.csv", "--out", "out.csv")
        assert samples.loss("out.csv", "test.csv") == pytest.approx(
            info["best"]["metrics"]["test"]["logloss"]
        )
        first = info
    members = info["ensemble"]["members"]
    if keys is BLEND:
        assert members[1:] and all(one["is_refit"] for one in members)
    else:  # The search for one model kept only the best.
        last = coord.load_study(info["study"]).snapshot().final
        assert last.result.rebuilt == [one.job for one in last.job.members[1:3]]
    warm.run("export", info["study"], "--out", "study.zip")


@pytest.mark.parametrize(("seed", "keys"), [(220, BLEND), (230, ONE)])
def test_evaluate_names_what_has_drifted_and_refit_trains_the_same_members(warm, seed, keys):
    first = warm.json("submit", study(warm, seed, keys, "regression"))
    name, later = first["name"], pd.read_csv("later.csv")
    usual = warm.json("evaluate", name, "later.csv")
    predicted = coord.load_model(first["folder"]).predict(later)
    assert usual["value"] == pytest.approx(np.sqrt(np.mean((predicted - later.y) ** 2)))
    assert (usual["verdict"], usual["drifted"]) == ("as expected", [])

    moved = later.assign(age=later.age + 25, city=later.city.str.upper(), y=later.y + 3000)
    moved.to_csv("moved.csv", index=False, sep=";", decimal=",")
    said = warm.run("evaluate", first["folder"], "moved.csv", COORD_STORE="/nonexistent").stdout
    assert "worse than expected" in said and "missing or unseen in 100%" in said
    drifted = coord.load_study(name).evaluate(moved)["drifted"]
    assert {one["column"] for one in drifted} == {"age", "city"}

    second = warm.json("refit", name, "moved.csv")
    members = first["ensemble"]["members"] if first["ensemble"] else [first["best"]]
    trained = {json.dumps(row["config"]) for row in warm.json("trials", name)}
    assert trained == {json.dumps(one["config"]) for one in members}
    assert warm.json("evaluate", name, "moved.csv")["value"] < second["expected"]["high"]


def test_predict_adds_intervals_reasons_and_kept_columns(warm):
    info = warm.json("submit", study(warm, 240, ONE, "regression"))
    table = pd.read_csv("test.csv").assign(id=[f"{n:05}" for n in range(600)], note="=1+1")
    table.to_csv("new.csv", index=False)
    options = "--interval", 0.8, "--explain", "--keep", "id", "--keep", "note"
    warm.run("predict", info["study"], "new.csv", "--out", "out.csv", *options)
    out = pd.read_csv("out.csv", dtype={"id": str})
    assert list(out)[:6] == ["id", "note", "prediction", "lower", "upper", "base"]
    assert out.id.tolist() == table.id.tolist() and set(out.note) == {"'=1+1"}
    assert out.iloc[:, 5:].sum(axis=1).to_numpy() == pytest.approx(out.prediction.to_numpy())
    assert table.y.between(out.lower, out.upper).mean() == pytest.approx(0.8, abs=0.12)
    for wrong, said in (("--threshold", 0.2), "not binary"), (("--keep", "ID2"), "lacks"):
        assert said in warm.run("predict", info["study"], "new.csv", *wrong, status=2).stderr
    written = warm.json("package", info["study"], "--format", "onnx", "--out", "m.onnx")
    assert written["checked_rows"] > 100 and Path("m.onnx").exists()
