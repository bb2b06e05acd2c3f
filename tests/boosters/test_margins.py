"""A prediction with a margin is what the library's own training arrives at."""

import lightgbm
import numpy as np
import pytest
import xgboost

from coord import boosters

rng = np.random.default_rng(0)
X, MARGIN = rng.random((300, 3)), rng.normal(size=300)


@pytest.mark.parametrize(
    "objective", ["cross_entropy_lambda", "cross_entropy", "poisson", "gamma", "huber"]
)
def test_lightgbm_links_every_objective(objective):
    rows, own = lightgbm.Dataset(X, 0.1 + 0.8 * X[:, 0], init_score=MARGIN), []
    params = {"objective": objective, "verbosity": -1}
    booster = lightgbm.train(params, rows, 5, keep_training_booster=True)
    booster.eval_train(lambda scores, _: (own.append(scores), ("", 0, False))[1])
    fitted = boosters.module("lightgbm").load(booster.model_to_string().encode())
    np.testing.assert_allclose(fitted.predict(X, margin=MARGIN), own[0], rtol=1e-6)


@pytest.mark.parametrize("rounds", [None, 4])
def test_xgboost_dart_adds_the_margin_once(rounds):
    rows = xgboost.DMatrix(X, X[:, 0] + MARGIN, base_margin=MARGIN)
    booster = xgboost.train({"booster": "dart", "rate_drop": 0.2}, rows, 8)
    own = booster.predict(rows, iteration_range=(0, rounds or 0))
    fitted = boosters.module("xgboost").load(bytes(booster.save_raw("ubj")))
    np.testing.assert_allclose(fitted.predict(X, rounds, MARGIN), own, atol=1e-5)
