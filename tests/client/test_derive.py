"""`submit --from` takes a study's keys, and infers again those that an override upsets."""

from types import SimpleNamespace

import pytest

import coord
from coord.client import derive, resolve
from coord.planning import booster_plan
from coord.schema import events
from coord.state import StudyState
from coord.storage import Store
from tests.support import samples

DATA = {"train": "t.csv", "label": "y"}
ONE = {"data": DATA, "model": "lightgbm"}
GRADES = {"data": DATA | {"label": "grade"}, "model": "lightgbm"}
BOHB = {"data": DATA, "search": {"algorithm": "bohb"}}


@pytest.fixture
def submitted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = samples.frame("binary", 120, 0)
    frame.assign(grade=[0, 1, 1, 3, 2, 2, 0, 3, 1, 0] * 12).to_csv("t.csv", index=False)
    store = Store(str(tmp_path / "store"))

    def of(keys):
        resolved = resolve(keys)
        resolved.upload(store)
        state = StudyState(resolved.plan.signature())
        state.apply(1, events.Submitted(plan=resolved.plan, settings=resolved.settings))
        return SimpleNamespace(snapshot=lambda: state, store=store, signature=state.signature)

    return of


@pytest.mark.parametrize(
    ("keys", "override"),
    [
        ({"data": DATA}, "metric=auc"),
        ({"data": DATA}, "final.ensemble=1"),
        ({"data": DATA}, "search.max_budget=50"),
        ({"data": DATA}, "data.label=noise"),
        (ONE | {"metric": "auc"}, "metric=null"),
        (ONE, "model=xgboost"),
        (ONE, "final.ensemble=auto"),
        (ONE, "search.algorithm=bohb"),
        (ONE, "search.eta=2"),
        (BOHB, "search.algorithm=auto"),
        (BOHB, "search.min_budget=5000"),
        (GRADES, "task=regression"),
        (GRADES, "metric=rmse"),
        (GRADES, "params.objective=poisson"),
    ],
)
def test_override_gives_the_study_that_it_gives_with_the_file(submitted, keys, override):
    derived = derive.resolve(submitted(keys), [override])
    assert derived.plan == resolve(keys, [override]).plan


def test_keys_that_the_study_chose_stay(submitted):
    keys = GRADES | {"task": "regression", "metric": "mae", "final": {"refit": False}}
    study = submitted(keys | {"search": {"max_budget": 90, "min_budget": 10}})
    plan = derive.resolve(study, ["search.algorithm=asha", "search.eta=2"]).plan
    assert (plan.training.task, plan.metric, plan.refit) == ("regression", "mae", False)
    assert (plan.search.min_budget, plan.search.max_budget) == (10, 90)


def test_another_metric_needs_no_table(submitted, tmp_path):
    study = submitted({"data": DATA})
    (tmp_path / "t.csv").unlink()
    plan = derive.resolve(study, ["metric=auc"]).plan
    assert (plan.metric, plan.direction) == ("auc", "max")


def test_users_metric_does_not_take_a_built_in_ones_direction(submitted):
    with pytest.raises(coord.InputError, match="direction: a metric of your own needs one"):
        derive.resolve(submitted(ONE), ["metric=scores:gain"], allow_code=True)


def test_first_configurations_that_no_longer_fit_are_left_out(submitted):
    study = submitted(ONE | {"search": {"start": [{"num_leaves": 4}]}})
    derived = derive.resolve(study, ["model=xgboost"])
    assert not derived.plan.start and any("starts afresh" in note for note in derived.notes)


def test_higher_limit_is_the_same_study_under_other_defaults(submitted, monkeypatch):
    study = submitted({"data": DATA})
    monkeypatch.setattr(booster_plan, "REFIT_WEIGHT", 7)
    derived = derive.resolve(study, ["stop.trials=9"])
    assert (derived.plan.signature(), derived.settings.stop.trials) == (study.signature, 9)
    assert derive.resolve(study, [], anew=True).plan.signature() != study.signature
