"""A constraint reaches every feature of its column, or the study is refused."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import coord
from coord.client import resolve
from coord.errors import InputError
from tests.support.studio import Studio


def sales(rows=300):
    rng = np.random.default_rng(0)
    days = rng.integers(0, 400, rows)
    table = pd.DataFrame({"price": rng.normal(size=rows), "shop": rng.choice(list("abc"), rows)})
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    weekend = table.day.dt.day_of_week > 4
    return table.assign(y=days / 100 + 3 * weekend + np.sin(3 * table.price) + rng.random(rows))


def study(params, table=None, **keys):
    data = {"train": sales() if table is None else table, "label": "y", "split": "random"}
    return {"data": data, "params": params, **keys}


def given(params, name, **keys):
    plans = resolve(study(params, **keys)).plan.training.boosters
    return {model: one.params[name] for model, one in plans.items()}


@pytest.mark.parametrize(
    "params",
    [
        {"mc": {"price": -1}},
        {"monotonic_cst": [-1, 0, 0]},
        {"monotone_constraints": "(-1, 0, 0)"},
        {"xgboost.monotone_constraints": "price:-1"},
    ],
)
def test_every_spelling_constrains_every_booster(params):
    found = given(params, "monotone_constraints", model=["lightgbm", "xgboost"])
    assert found["lightgbm"] == found["xgboost"]
    assert found["lightgbm"][0] == -1 and not any(found["lightgbm"][1:])


@pytest.mark.parametrize("groups", [[["price"], ["shop", "day"]], "[0],[1,2]"])
def test_parts_of_a_date_join_its_group(groups):
    width = resolve(study({})).plan.training.data.features
    assert width > 3
    found = given({"interaction_constraints": groups}, "interaction_constraints")
    assert found["lightgbm"] == [[0], list(range(1, width))]


@pytest.mark.parametrize(
    ("params", "keys", "said"),
    [
        ({"monotone_constraints": {"shop": 1}}, {"model": "xgboost"}, '"shop" holds categories'),
        ({"monotone_constraints": [1]}, {"model": "xgboost"}, "it has 1 values"),
        ({"monotone_constraints": {"price": 2}}, {}, "it takes 1, 0 or -1"),
        ({"mc": {"price": 1}, "linear_tree": True}, {}, "does not keep them with linear_tree"),
        ({"mc": {"price": 1}}, {"metric": "quantile@0.9"}, "while it learns a quantile"),
        (
            {"monotone_constraints": {"price": 1}, "objective": "reg:absoluteerror"},
            {"model": "xgboost"},
            "does not keep them with the objective",
        ),
        (
            {"interaction_constraints": [["price"]]},
            {"model": ["lightgbm", "catboost"]},
            "catboost has none",
        ),
    ],
)
def test_constraint_that_would_not_hold_is_refused(params, keys, said):
    with pytest.raises(InputError, match=said):
        resolve(study(params, **keys))


def test_constraint_on_several_classes_is_refused():
    table = sales().assign(y=np.random.default_rng(1).choice(list("xyz"), 300))
    with pytest.raises(InputError, match="of several classes"):
        resolve(study({"monotone_constraints": {"price": 1}}, table))


def test_sparse_constraint_follows_its_column_past_an_empty_one():
    rng = np.random.default_rng(0)
    x = scipy.sparse.csr_matrix(rng.random((400, 4)) * [1, 0, 1, 1])
    data = {"train": (x, rng.normal(size=400)), "sparse_columns": 3}
    found = resolve({"data": data, "params": {"mc": [0, 0, -1, 0]}})
    assert found.dataset.encoding.sparse.columns == [0, 2, 3]
    assert found.plan.training.boosters["lightgbm"].params["monotone_constraints"] == [0, -1, 0]


@pytest.mark.parametrize(("model", "metric"), [("lightgbm", "rmse"), ("xgboost", "mae")])
def test_prediction_never_falls_with_a_constrained_date(tmp_path, model, metric):
    keys = {"model": model, "metric": metric, "search": {"max_budget": 30}}
    keys["final"] = {"ensemble": 1}
    state, path = Studio(tmp_path, study({"monotone_constraints": {"day": 1}}, **keys)).run(2)
    assert not state.failed()
    days = pd.DataFrame(
        {"price": 0.0, "shop": "a", "day": pd.date_range("2024-01-01", periods=400)}
    )
    predicted = coord.load_model(path).predict(days)
    assert np.diff(predicted).min() >= -1e-6 and predicted[-1] > predicted[0] + 0.5
