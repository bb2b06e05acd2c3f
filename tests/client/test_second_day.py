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
        lost = [one.scored[0].job for one in last.job.candidates[1:3]]
        assert [one.job for one in last.result.retrained] == lost
    warm.run("export", info["study"], "--out", "study.zip")


@pytest.mark.parametrize(("seed", "keys"), [(220, BLEND), (230, ONE)])
def test_evaluate_names_what_has_drifted_and_refit_trains_the_same_members(warm, seed, keys):
    first = warm.json("submit", study(warm, seed, keys, "regression"))
    name, later = first["name"], pd.read_csv("later.csv")
    usual = warm.json("evaluate", name, "later.csv")
    predicted = coord.load_model(first["folder"]).predict(later)
    assert usual["value"] == pytest.approx(np.sqrt(np.mean((predicted - later.y) ** 2)))
    assert (usual["verdict"], usual["drifted"]) == ("as expected", [])

    moved = later.assign(age=later.age + 25, city="Atlantis", y=later.y + 3000)
    moved.to_csv("moved.csv", index=False, sep=";", decimal=",")
    said = warm.run("evaluate", first["folder"], "moved.csv", COORD_STORE="/nonexistent").stdout
    assert "worse than expected" in said and "missing or unseen in 100%" in said
    drifted = coord.load_study(name).evaluate(moved)["drifted"]
    assert {one["column"] for one in drifted} == {"age", "city"}

    second = warm.json("refit", name, "moved.csv")
    members = first["ensemble"]["members"] if first["ensemble"] else [first["best"]]
    trained = {json.dumps(row["config"]) for row in warm.json("trials", name)}
    assert trained == {json.dumps(one["config"]) for one in members}
    again = warm.json("evaluate", name, "moved.csv")
    assert (again["rows"], again["rows_in_train"], again["verdict"]) == (0, 600, None)
    compared = second["comparison"]
    assert compared["better"] == "new" and compared["old_study"] == first["study"]
    assert compared["new"] == pytest.approx(second["expected"]["value"], rel=0.1)


def test_refit_keeps_the_old_columns_and_compares_on_rows_that_neither_has_seen(warm):
    first = warm.json("submit", study(warm, 250, ONE, "regression"), "stop.trials=1")
    old, later = first["study"], pd.read_csv("later.csv")
    both = pd.concat([pd.read_csv("train.csv"), later])
    both.assign(refund=2 * both.y, extra=both.age % 7).to_csv("both.csv", index=False)
    columns = ["age", "spend", "noise", "city", "member"]

    def features(info):
        return [one.name for one in coord.load_model(info["folder"]).card.encoding.features]

    second = warm.json("refit", old, "both.csv")
    held = coord.load_study(second["study"]).snapshot().sizes["valid"]
    assert features(second) == columns and 0.35 < second["comparison"]["rows"] / held < 0.65
    said = warm.run("refit", old, "both.csv").stdout
    assert f"rmse {second['comparison']['old']:.4g}" in said and "neither model has seen" in said

    test = pd.read_csv("test.csv")
    test.assign(extra=test.age % 7).to_csv("wider.csv", index=False)
    keys = "data.keep=extra", "data.drop=noise", "data.test=wider.csv"
    third = warm.json("refit", old, "both.csv", *keys)
    assert features(third) == ["age", "spend", "city", "member", "extra"]
    errors = coord.load_model(first["folder"]).predict(test) - test.y
    scores = np.sqrt(np.mean(errors**2)), third["best"]["metrics"]["test"]["rmse"]
    assert (third["comparison"]["old"], third["comparison"]["new"]) == pytest.approx(scores)

    later.drop(columns="city").to_csv("narrow.csv", index=False)
    assert 'lacks "city"' in warm.run("refit", old, "narrow.csv", status=2).stderr


def test_refit_keeps_an_old_column_that_now_counts_the_rows(warm):
    first = warm.json("submit", study(warm, 260, ONE), "stop.trials=1")
    pd.read_csv("later.csv").assign(age=range(600)).to_csv("counted.csv", index=False)
    done = warm.run("refit", first["study"], "counted.csv", "--json")
    features = coord.load_model(json.loads(done.stdout)["folder"]).card.encoding.features
    assert features[0].name == "age" and 'uses it: "age"' in done.stderr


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
