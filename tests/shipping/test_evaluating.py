"""`evaluate` gives no credit for easier rows, or for rows that the model was trained on."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics

import coord
from coord.schema.plan import TablePlan
from coord.schema.results import Expected
from coord.shipping import verdict
from tests.support import samples
from tests.support.in_place import pool
from tests.support.machines import call
from tests.support.studio import tuned


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch, own_home):
    monkeypatch.setenv("COORD_STORE", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)


def rare(seed, rows, shift):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    return table.assign(y=(rng.random(rows) < 1 / (1 + np.exp(shift - 1.5 * table.a))) * 1)


def test_rarer_class_is_no_skill(tmp_path):
    study = tuned(tmp_path, {"train": rare(0, 12_000, 1.5), "label": "y"})
    easier = rare(1, 4000, 2.3)
    found = study.evaluate(easier)
    assert found["value"] < found["expected"]["low"] - 0.02
    assert found["verdict"] == "as expected"
    assert found["constant"] == pytest.approx(metrics.log_loss(easier.y, [easier.y.mean()] * 4000))
    blind = study.evaluate(easier.assign(y=rare(2, 4000, 4).y))
    assert blind["value"] < blind["expected"]["value"] and blind["verdict"] == "worse"


def test_constant_has_the_rows_weights_and_exposure(tmp_path):
    def claims(seed, rate):
        rng = np.random.default_rng(seed)
        table = rare(seed, 800, 0).assign(years=rng.uniform(-2, 1, 800), w=rng.uniform(1, 3, 800))
        return table.assign(y=rng.poisson(rate * np.exp(table.years + table.a / 2)))

    data = {"train": claims(0, 2), "label": "y", "margin": "years", "weight": "w"}
    study = tuned(tmp_path, data, metric="poisson", params={"objective": "poisson"})
    new = claims(1, 0.3)
    rates = np.exp(new.years) * (new.w @ new.y) / (new.w @ np.exp(new.years))
    found = study.evaluate(new)
    deviance = metrics.mean_poisson_deviance(new.y, rates, sample_weight=new.w)
    assert found["constant"] == pytest.approx(deviance, rel=1e-3) and found["verdict"] == "worse"


@pytest.mark.parametrize(("task", "floor"), [("binary", 1 / 2), ("multiclass", 1 / 3)])
def test_tuned_rule_is_scored_as_it_predicts(tmp_path, task, floor):
    data = {"train": samples.frame(task, 600, 0), "label": "y"}
    study, new = tuned(tmp_path, data, metric="balanced_accuracy"), samples.frame(task, 600, 1)
    found = study.evaluate(new)
    score = metrics.balanced_accuracy_score(new.y, study.model().predict(new))
    assert (found["value"], found["constant"]) == pytest.approx((score, floor))


@given(*[st.floats(0.05, 0.95)] * 4, st.sampled_from(["min", "max"]))
def test_only_a_score_that_beats_both_the_constant_and_the_promise_is_better(
    promised, then, value, now, direction
):
    plan = TablePlan.of("encode", "0" * 64).model_copy(update={"direction": direction})
    expected = Expected(value=promised, low=promised - 0.01, high=promised + 0.01, constant=then)
    found, (low, high) = verdict.judge(plan, expected, verdict.Sample(value, 0.01, now, 0.01, 1))
    assert (found == "as expected") == (low <= value <= high)
    if found == "better":
        assert plan.loss(value) < min(plan.loss(now), plan.loss(promised))
    if plan.loss(promised) < plan.loss(then) and plan.loss(value) > plan.loss(now) + 0.02:
        assert found == "worse"


def with_text(table):
    words = np.random.default_rng(len(table)).choice(list("abcdefghijklmnop"), (len(table), 6))
    return table.assign(note=[" ".join(letter * 3 for letter in row) for row in words])


TARGET_ENCODER = """
from sklearn import compose, preprocessing
def make():
    encoder = preprocessing.TargetEncoder(target_type="continuous")
    return compose.make_column_transformer((encoder, ["city"]), remainder="passthrough")
"""


@pytest.mark.parametrize("kind", ["plain", "folds", "copies", "text", "preprocessor", "large"])
def test_rows_of_train_do_not_count(tmp_path, kind):
    table = samples.frame("regression", 900, 0)
    table = with_text(table) if kind == "text" else table
    train, new = table[:600], table[600:]
    train = pd.concat([train, train]) if kind == "copies" else train
    train.to_csv("train.csv", index=False)
    table.to_csv("all.csv", index=False)
    (tmp_path / "encoded.py").write_text(TARGET_ENCODER)
    keys = {"folds": {"folds": 3}, "preprocessor": {"preprocessor": "encoded:make"}}.get(kind, {})
    with pool(tmp_path / "store", 2000 if kind == "large" else 10**9):
        study = tuned(tmp_path, {"train": "train.csv", "label": "y"} | keys)
    assert bool(study.data.parts) == (kind == "large")
    found = study.evaluate("all.csv")
    assert (found["rows"], found["rows_in_train"]) == (300, 600)
    error = metrics.root_mean_squared_error(new.y, study.model().predict(new))
    assert found["value"] == pytest.approx(error)
    assert "none: all" in call("evaluate", study.folder, "train.csv").stdout


def test_rows_of_a_sparse_train_do_not_count(tmp_path):
    x = sparse.random(500, 40, 0.3, "csr", random_state=0)
    y = x @ np.arange(40.0)
    found = tuned(tmp_path, {"train": (x[:400], y[:400])}).evaluate((x, y))
    assert (found["rows"], found["rows_in_train"]) == (100, 400)


@pytest.mark.parametrize("levels", [2, 6, 15])
def test_rows_that_repeat_by_chance_count(tmp_path, levels):
    def coarse(seed):
        table = rare(seed, 800, 0)
        return table.assign(**{name: table[name].rank() * levels // 801 for name in "abc"})

    found = tuned(tmp_path, {"train": coarse(0), "label": "y"}).evaluate(coarse(1))
    assert (found["rows"], found["rows_in_train"]) == (800, 0)


def test_drift_needs_no_labels(tmp_path):
    study = tuned(tmp_path, {"train": rare(0, 600, 0), "label": "y"})
    new = rare(1, 600, 0)
    new = new.assign(b=new.b + 2, c=new.c.mask(new.index < 300))
    late = new.assign(y=new.y.mask(new.index >= 10))
    for table, rows in (new.drop(columns="y"), 0), (new.assign(y=None), 0), (late, 10):
        found = study.evaluate(table)
        gaps = {one["column"]: one["missing_now"] for one in found["drifted"]}
        assert (found["rows"], gaps) == (rows, {"b": 0, "c": 0.5})
    new.drop(columns="y").to_csv("new.csv", index=False)
    done = call("evaluate", study.folder, "new.csv")
    assert done.returncode == 0 and "no labels" in done.stdout and "b: stability" in done.stdout
    with pytest.raises(coord.InputError, match='"a"'):
        study.evaluate(new.drop(columns=["a", "y"]))


def test_edited_metric_is_not_set_against_the_old_ones_promise(tmp_path):
    (tmp_path / "priced.py").write_text("def f(y, p):\n    return abs(y - p).mean()")
    data = {"train": rare(0, 200, 0), "label": "y"}
    study = tuned(tmp_path, data, metric="priced:f", direction="min")
    assert 0 < study.evaluate(rare(1, 200, 0), allow_code=True)["value"] < 0.5
    (tmp_path / "priced.py").write_text("def f(y, p):\n    return 0")
    with pytest.raises(coord.InputError, match=r"priced\.py.* changed"):
        study.evaluate(rare(1, 200, 0), allow_code=True)
