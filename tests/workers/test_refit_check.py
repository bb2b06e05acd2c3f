"""A refit that disagrees with what was scored does not ship."""

import runpy
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import coord
from coord.blending import agreement
from coord.cli import output
from coord.state import views
from tests.support import samples
from tests.support.studio import Studio
from workers.engines import fits

SHORT = {"search": {"max_budget": 30}}
FRAME = samples.frame("regression", 600, 0)


def finished(tmp_path, data, **keys):
    spec = {"data": {"train": FRAME, "label": "y"} | data} | SHORT | keys
    state, path = Studio(tmp_path, spec).run(2)
    assert state.phase == "finished" and not state.failed(), state.ended
    return views.summary(state, 0), coord.load_model(path), path


def total(model):
    return model.predict(FRAME).sum() / FRAME.y.sum()


@pytest.fixture
def faulty_refits(monkeypatch):
    """Every refit learns labels that are half as large again."""
    sets = fits.Share.sets

    def inflated(share, rank):
        by_fold = sets(share, rank)
        if share.task.job.kind != "refit":
            return by_fold
        [[rows]] = by_fold
        return [[replace(rows, y=1.5 * rows.y)]]

    monkeypatch.setattr(fits.Share, "sets", inflated)
    monkeypatch.setattr(fits, "_kept", {})


@pytest.mark.parametrize("data", [{"folds": 3}, {"holdout": 0.2}])
def test_blend_ships_its_scored_models_in_place_of_a_faulty_refit(
    tmp_path, faulty_refits, capsys, data
):
    info, model, _ = finished(tmp_path, data)
    assert total(model) == pytest.approx(1, abs=0.03)
    assert info.refused_refits == [one.trial for one in info.ensemble.members]
    assert not any(one.is_refit for one in info.ensemble.members)
    output.print_summary(info)
    assert "The scored models ship instead" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("booster", "data"), [("lightgbm", {}), ("xgboost", {"folds": 3}), ("catboost", {})]
)
def test_one_model_ships_as_scored_in_place_of_a_faulty_refit(
    tmp_path, faulty_refits, booster, data
):
    test = samples.frame("regression", 200, 1)
    info, model, path = finished(
        tmp_path, data | {"test": test}, model=booster, final={"refit": True}
    )
    assert info.refused_refits == [info.best.trial]
    assert total(model) == pytest.approx(1, abs=0.05)
    error = np.sqrt(np.mean((model.predict(test) - test.y) ** 2))
    assert info.best.metrics["test"]["rmse"] == pytest.approx(error)
    if booster == "lightgbm":
        [(_, again)] = runpy.run_path(str(path / "reproduce.py"))["models"]
        # Linear leaves differ beyond train's range, which few rows are.
        assert np.median(abs(again.predict(model.encode(test)) - model.predict(test))) < 1e-6


@pytest.mark.parametrize("keys", [{}, {"model": "lightgbm"}])
def test_refit_that_differs_by_having_learnt_a_drift_ships(tmp_path, keys):
    frame = FRAME.assign(day=np.arange(600))
    frame.loc[520:, "y"] += 50_000
    info, model, _ = finished(tmp_path, {"train": frame, "time": "day"}, **keys)
    assert not info.refused_refits
    assert model.predict(frame[560:]).mean() > FRAME.y.mean() + 25_000


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10_000), st.integers(2, 3), st.floats(0.05, 0.3))
def test_refit_strays_if_it_is_biased_and_not_if_it_is_as_noisy_as_a_fold(seed, count, noise):
    rng = np.random.default_rng(seed)
    refit, *folds = rng.normal(size=500) + noise * rng.normal(size=(count + 1, 500))
    assert not agreement.strays(refit, folds)
    assert agreement.strays(refit + 4 * noise, folds)
