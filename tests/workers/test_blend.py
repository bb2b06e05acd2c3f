"""Default studies, with the real scheduler, engines and store in this process."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import coord
from coord.cli import output
from coord.client import resolve
from coord.planning import booster_plan
from coord.state import views
from tests.support import samples
from tests.support.studio import Studio

pytestmark = pytest.mark.slow

SHORT = {"search": {"max_budget": 40}}


def blended(tmp_path, data, trials=6, **keys):
    studio = Studio(tmp_path, {"data": {"label": "y"} | data} | SHORT | keys)
    state, path = studio.run(trials)
    assert state.phase == "finished" and not state.failed(), state.ended
    return views.summary(state, 0), coord.load_model(path), path, state


def loss(model, frame):
    if model.classes is None:
        return metrics.root_mean_squared_error(frame.y, model.predict(frame))
    return metrics.log_loss(frame.y, model.predict_proba(frame), labels=model.classes)


@pytest.mark.parametrize(
    ("keys", "is_blend"),
    [
        ({}, True),
        ({"metric": "auc", "search": {"seed": 3}, "final": {"refit": True}}, True),
        ({"model": "xgboost", "final": {"ensemble": "auto"}}, True),
        ({"model": "lightgbm"}, False),
        ({"params": {"num_leaves": 7}}, False),
        ({"space": {"num_leaves": {"type": "int", "low": 2, "high": 9}}}, False),
        ({"search": {"algorithm": "auto"}}, False),
        ({"final": {"ensemble": 1}}, False),
        ({"resources": {"actors": 2}}, True),
    ],
)
def test_study_is_a_blend_if_it_asks_or_leaves_the_model_to_coord(tables, keys, is_blend):
    assert resolve({"data": tables["binary"]} | keys).plan.blend == is_blend


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_blend_predicts_its_test_score_and_beats_the_untuned_booster(tmp_path, task):
    train, test = samples.frame(task, 600, 0), samples.frame(task, 1000, 1)
    info, model, path, _ = blended(tmp_path, {"train": train, "test": test}, trials=6)
    assert loss(model, test) == pytest.approx(info.best.metrics["test"][info.metric], rel=1e-6)
    expected = info.expected
    assert expected.low < expected.value < min(expected.high, expected.untuned, expected.constant)
    assert len(info.ensemble.members) > 1 and len(info.ensemble.folds) == 8
    assert any(part.features for part in model.card.members)
    assert sum(part.weight for part in model.card.members) == pytest.approx(1)
    assert sum(model.importances().values()) == pytest.approx(1)
    assert json.loads((path / "model.json").read_text())["format"] == 10


def test_folder_and_summary_hold_no_model_but_the_blend(tmp_path, tables, capsys):
    data = {"train": tables["regression"]["train"], "folds": 3}
    info, model, path, state = blended(tmp_path, data, trials=4)
    assert resolve(path / "study.json").plan.signature() == state.signature
    assert [file.name for file in path.glob("model.*")] == ["model.json"]
    assert not (path / "reproduce.py").exists()
    heaviest = max(info.ensemble.members, key=lambda member: member.weight)
    assert (info.best.trial, info.best.config) == (heaviest.trial, heaviest.config)
    assert info.best.rounds == model.card.members[0].rounds
    output.print_summary(info)
    titles = {line.split()[0] for line in capsys.readouterr().out.splitlines()}
    assert "blend" in titles and not titles & {"best", "config"}
    params = json.loads((path / "best_params.json").read_text())
    assert params.keys() <= coord.boosters.module("lightgbm").aliases().keys()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("keys", [{}, {"final": {"ensemble": 1}}])
def test_no_gain_is_claimed_on_labels_that_are_noise(tmp_path, keys, seed):
    frame = samples.frame("binary", 400, seed)
    frame["y"] = np.random.default_rng(seed).permutation(frame.y)
    info, *_ = blended(tmp_path, {"train": frame, "folds": 3}, trials=10, **keys)
    share = (frame.y == "yes").mean()
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    assert info.expected.value >= info.expected.constant == pytest.approx(entropy, abs=0.002)


@pytest.mark.parametrize("refit", [False, True])
def test_valid_is_trained_on_only_with_refit(tmp_path, refit):
    train, valid = samples.frame("regression", 600, 0), samples.frame("regression", 300, 1)
    marked = valid.index < 60  # Only valid shows what an age of 200 means.
    valid.loc[marked, ["age", "y"]] = 200, 50_000
    info, model, *_ = blended(tmp_path, {"train": train, "valid": valid}, final={"refit": refit})
    assert (model.predict(valid[marked]).mean() > 8000) == refit
    assert refit or loss(model, valid) == pytest.approx(info.best.value)


@pytest.mark.parametrize("folds", [{}, {"folds": 3}])
def test_model_of_a_table_in_time_has_learnt_from_the_latest_rows(tmp_path, folds):
    frame = samples.frame("regression", 1000, 0).assign(day=np.arange(1000))
    frame.loc[900:, "y"] += 30_000
    info, model, *_ = blended(tmp_path, {"train": frame, "time": "day"} | folds)
    assert model.predict(frame[950:]).mean() == pytest.approx(frame.y[950:].mean(), rel=0.2)
    assert all(member.is_refit for member in info.ensemble.members)


def test_label_that_only_its_group_explains_earns_nothing(tmp_path):
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(100), 8)
    frame = pd.DataFrame({"person": person, "badge": [f"b{n}" for n in person]})
    frame = frame.assign(height=rng.normal(size=100)[person], y=rng.normal(size=100)[person])
    info, *_ = blended(tmp_path, {"train": frame, "group": "person", "folds": 3}, trials=12)
    assert info.expected.value >= frame.y.std(ddof=0) - 1e-9


def test_weights_and_margin_reach_every_member(tmp_path):
    frame = samples.frame("regression", 900, 0)
    offset = np.random.default_rng(1).normal(size=900) * 20_000
    frame = frame.assign(y=frame.y + offset, offset=offset, w=(frame.index % 3 > 0) * 1.0)
    dirty = frame.assign(y=frame.y.where(frame.w > 0, 1e6))
    _, model, *_ = blended(
        tmp_path, {"train": dirty, "weight": "w", "margin": "offset", "folds": 3}, trials=12
    )
    assert loss(model, frame) < 1500  # The label's own noise is 700.


def test_every_member_obeys_monotone_constraints(tmp_path):
    frame = samples.frame("regression", 800, 0)
    keys = {"model": ["lightgbm", "xgboost"], "params": {"monotone_constraints": {"spend": 1}}}
    _, model, *_ = blended(
        tmp_path, {"train": frame, "folds": 3}, final={"ensemble": "auto"}, **keys
    )
    sweep = frame.iloc[[0] * 50].assign(spend=np.linspace(-3, 3, 50))
    steps = np.diff(model.predict(sweep))
    assert steps.min() >= 0 and steps.max() > 0


@pytest.mark.parametrize("keys", [{}, {"params": {"linear_tree": True}}])
def test_row_far_outside_train_gets_a_prediction_within_the_labels_range(tmp_path, keys):
    frame = samples.frame("regression", 800, 0)
    frame["y"] = 100 * frame.age + 300 * frame.noise
    _, model, *_ = blended(tmp_path, {"train": frame, "folds": 3}, trials=10, **keys)
    found = model.predict(frame[:4].assign(age=[-1e6, 1e6, 50, 50], noise=[0, 0, -1e9, 1e9]))
    assert found.min() > 0 and found.max() < 1.2 * frame.y.max()


def test_rankers_are_blended(tmp_path):
    frame = samples.frame("regression", 1200, 0).assign(query=np.arange(1200) // 10)
    frame["y"] = np.digitize(frame.y, [0, 2000, 3500])
    info, *_ = blended(tmp_path, {"train": frame, "group": "query", "folds": 3}, task="ranking")
    assert info.expected.value > 0.85 > info.expected.constant


@pytest.mark.parametrize(
    ("rows", "rare", "folds"), [(200, 50, 8), (200, 6, 5), (200, 3, 3), (25, 12, 0)]
)
def test_folds_are_fewer_where_rows_or_a_class_are_rare(tmp_path, rows, rare, folds):
    frame = samples.frame("binary", rows, 0).assign(y=(np.arange(rows) < rare) * 1)
    *_, state = blended(tmp_path, {"train": frame}, trials=4, metric="auc")
    assert state.plan.training.data.folds == folds


@pytest.mark.parametrize("algorithm", ["none", "grid", "bohb"])
def test_own_algorithm_chooses_the_members(tmp_path, algorithm):
    keys = {"search": {"algorithm": algorithm, "max_budget": 30}, "final": {"ensemble": "auto"}}
    keys |= {"space": {"num_leaves": {"type": "choice", "values": [3, 9]}}}
    *_, state = blended(tmp_path, {"train": samples.frame("binary", 300, 0)}, **keys)
    leaves = sorted(job.job.config.get("num_leaves", 0) for job in state.search_jobs())
    assert leaves == ([0] * 8 if algorithm == "none" else [0] * 8 + [3] * 8 + [9] * 8)


@pytest.mark.parametrize("model", ["lightgbm", "xgboost"])
def test_blend_learns_as_much_in_other_units(tmp_path, model):
    train, test = (samples.frame("regression", 500, seed).assign(w=1.0) for seed in (0, 1))
    keys = {"model": model, "final": {"ensemble": "auto"}, "search": {"max_budget": 25}}

    def error(name, convert, unit):
        data = {"train": convert(train), "test": convert(test), "weight": "w", "folds": 3}
        info, blend, *_ = blended(tmp_path / name, data, 10, **keys)
        assert loss(blend, convert(test)) == pytest.approx(info.best.metrics["test"]["rmse"], 1e-4)
        return loss(blend, convert(test)) / unit

    def far(frame):
        return frame.assign(y=frame.y * 1e-9 + 1e3, w=1e-7, age=frame.age + 4e12)

    assert error("far", far, 1e-9) == pytest.approx(error("usual", lambda frame: frame, 1), 0.08)


def test_members_are_also_trained_on_all_rows_more_slowly(tmp_path):
    train = samples.frame("regression", 400, 0)
    data, final = {"train": train, "folds": 2}, {"speed": "best"}
    _, model, _, state = blended(tmp_path, data, 3, search={}, final=final)
    member = next(one for one in state.model.members if state.jobs[one.job].job.config)
    refit = state.jobs[member.parts[0].model.job]
    assert refit.job.config["learning_rate"] < state.jobs[member.job].job.config["learning_rate"]
    [at] = [n for n, part in enumerate(model.card.members) if part.rounds == refit.job.budget]
    assert model.card.members[at].weight == pytest.approx(member.weight * 5 / 7)
    first_tree = model.ensemble.members[at].fitted.booster.dump_model(1)["tree_info"][0]
    assert first_tree["tree_structure"]["internal_count"] == 400


def test_refits_of_a_long_table_with_a_holdout_ship_beside_the_scored_models(tmp_path, monkeypatch):
    monkeypatch.setattr(booster_plan, "MOST_REFIT_CELLS", 1000)
    train, test = samples.frame("binary", 1500, 0), samples.frame("binary", 1000, 1)
    data = {"train": train, "test": test, "holdout": 0.2}
    info, model, _, state = blended(tmp_path, data, trials=4, final={"speed": "best"})
    assert loss(model, test) == pytest.approx(info.best.metrics["test"]["logloss"], rel=1e-6)
    assert info.expected.low < loss(model, test) < info.expected.high
    parts = state.model.members[0].parts
    assert [part.model.is_refit for part in parts] == [True, False]
    assert [part.share for part in parts] == pytest.approx([5 / 6, 1 / 6])
