"""The prediction that uses no feature."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

from coord.blending import baseline
from coord.metrics import scoring
from coord.schema import DataPlan, Training, TrainingPlan
from coord.schema.plan import BoosterPlan, SearchPlan
from coord.storage import Matrix


def plan_for(metric, task="regression", classes=0, **params):
    shape = {"rows": 1, "features": 1, "categorical": [], "classes": classes}
    data = DataPlan(encoding="", train="", valid=[], test=None, **shape)
    booster = BoosterPlan(params=params, names={})
    search = SearchPlan(
        algorithm="none", min_budget=1, max_budget=1, eta=3, initial_trials=None, seed=0
    )
    training = Training(data=data, task=task, boosters={"lightgbm": booster})
    return TrainingPlan(training=training, metric=metric, direction="min", space={}, search=search)


def rows_of(y, **roles):
    return Matrix(np.empty((len(y), 0)), y.astype(float), **roles)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.integers(0, 1000),
    st.sampled_from(["mae", "quantile@0.97", "mape", "rmsle", "gamma", "tweedie@1.3"]),
)
def test_no_constant_beats_the_baseline(seed, metric):
    rng = np.random.default_rng(seed)
    rows = rows_of(rng.lognormal(size=60), weight=rng.random(60))
    plan = plan_for(metric)
    score = scoring.pooled(plan)
    ours = score(rows, baseline.fit(plan, rows, score).predict(rows))
    others = [*rows.y, *np.linspace(0.1, 5, 50)]
    assert ours <= min(score(rows, np.full(60, one)) for one in others) + 1e-12


def test_baseline_of_counts_is_one_rate_times_the_exposure():
    rng = np.random.default_rng(0)
    years = rng.uniform(0.1, 3, 500)
    rows = rows_of(rng.poisson(0.4 * years), margin=np.log(years))
    plan = plan_for("poisson", objective="poisson")
    fitted = baseline.fit(plan, rows, scoring.pooled(plan))
    new = rows_of(np.zeros(2), margin=np.log([1, 10]))
    assert fitted.predict(new) == pytest.approx(rows.y.sum() / years.sum() * np.array([1, 10]))


@pytest.mark.parametrize("classes", [2, 4])
def test_baseline_of_classes_moves_the_margin_by_the_best_offset(classes):
    rng = np.random.default_rng(0)
    margin = rng.normal(size=(400, classes))
    y = (margin + np.arange(classes) + rng.gumbel(size=margin.shape)).argmax(axis=1)

    def loss(offset):
        return -special.log_softmax(margin + offset, axis=1)[np.arange(400), y].mean()

    rows = rows_of(y, margin=margin if classes > 2 else margin[:, 1] - margin[:, 0])
    plan = plan_for("logloss", "multiclass" if classes > 2 else "binary", classes)
    score = scoring.pooled(plan)
    ours = score(rows, baseline.fit(plan, rows, score).predict(rows))
    assert ours == pytest.approx(optimize.minimize(loss, np.zeros(classes)).fun, abs=1e-6)
