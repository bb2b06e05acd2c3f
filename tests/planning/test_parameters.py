"""Booster parameters: none is misspelt, doubled or ignored without a word."""

import numpy as np
import pytest

from coord.client import resolve
from coord.errors import InputError
from tests.support import samples
from tests.support.studio import tuned

FRAME = samples.frame("binary", 400, 0)
DATA = {"train": FRAME, "label": "y"}


@pytest.mark.parametrize(
    ("model", "params", "expected"),
    [
        ("xgboost", {"max_dept": 3}, 'Did you mean "max_depth"'),
        ("xgboost", {"lambda": 1, "reg_lambda": 2}, "another key also sets"),
        ("xgboost", {"num_round": 9}, "search.max_budget"),
        ("xgboost", {"rate_drop": 0.5}, "unless booster is dart"),
        ("xgboost", {"huber_slope": 2}, "unless objective is reg:pseudohubererror"),
        ("xgboost", {"booster": "gblinear", "max_depth": 3}, "unless booster is not gblinear"),
        ("lightgbm", {"subsample": 0.5, "bagging_freq": 0}, "unless bagging_freq is above 0"),
        ("lightgbm", {"alpha": 0.1}, "For L1, write lambda_l1"),
        ("lightgbm", {"rate_drop": 0.2}, "unless boosting is dart"),
        ("lightgbm", {"top_rate": 0.3}, "unless data_sample_strategy is goss"),
        ("lightgbm", {"weight": "age"}, "data.weight names the weights"),
        ("lightgbm", {"monotone_constraints": {"agee": 1}}, 'Did you mean "age"'),
    ],
)
def test_parameter_that_would_do_nothing_or_something_else_is_refused(model, params, expected):
    with pytest.raises(InputError, match=f"params.*{expected}"):
        resolve({"data": DATA, "model": model, "params": params})


def test_dimension_is_refused_only_if_no_trial_could_use_it():
    space = {"drop_rate": {"type": "float", "low": 0.1, "high": 0.5}}
    with pytest.raises(InputError, match="space.drop_rate: lightgbm ignores it"):
        resolve({"data": DATA, "space": space})
    space["boosting"] = {"type": "choice", "values": ["gbdt", "dart"]}
    assert len(resolve({"data": DATA, "space": space}).plan.space) == 2
    notes = resolve({"data": DATA | {"drop": "city"}, "params": {"cat_l2": 3}}).notes
    assert "params.cat_l2: no effect" in notes[-1]


@pytest.mark.parametrize(
    "name", ["n_estimators", "num_boost_round", "n_iter", "max_iter", "nrounds"]
)
def test_no_alias_of_the_rounds_overrides_the_budget(name):
    with pytest.raises(InputError, match="search.max_budget sets the rounds"):
        resolve({"data": DATA, "params": {name: 5}})
    with pytest.raises(InputError, match="search.max_budget sets the rounds"):
        resolve({"data": DATA, "space": {name: {"type": "int", "low": 1, "high": 9}}})


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("lightgbm", {"subsample": 0.5}),
        ("lightgbm", {"pos_subsample": 0.5}),
        ("xgboost", {"interaction_constraints": [["age"], ["spend", "city"]]}),
        ("lightgbm", {"interaction_constraints": [["age"], ["spend", "city"]]}),
    ],
)
def test_parameter_that_needs_help_gets_it(tmp_path, model, params):
    assert (
        tuned(tmp_path, DATA, model, params=params).best.value
        != tuned(tmp_path, DATA, model).best.value
    )


@pytest.mark.parametrize("model", ["lightgbm", "xgboost"])
def test_constraint_may_name_its_column(tmp_path, model):
    fitted = tuned(tmp_path, DATA, model, params={"monotone_constraints": {"spend": -1}}).model()
    rising = FRAME.iloc[[0] * 40].assign(spend=np.linspace(-2, 2, 40))
    assert (np.diff(fitted.predict_proba(rising)[:, 1]) <= 0).all()
    assert (np.diff(tuned(tmp_path, DATA, model).model().predict_proba(rising)[:, 1]) > 0).any()


@pytest.mark.parametrize("model", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("algorithm", ["asha", "bohb", "hyperband"])
def test_rungs_of_rounds_cannot_promote_a_high_learning_rate(tables, model, algorithm):
    """It would lead at the first rung, and lose at the last."""
    study = {"data": tables["binary"], "model": model, "search": {"algorithm": algorithm}}
    rate = resolve(study).plan.space["learning_rate"]
    assert rate.high <= 0.1 and rate.high <= 5 * rate.low
