"""The engine gives each booster's own predictions and SHAP values."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coord import boosters
from coord.boosters.probing import bare_regression
from coord.portable.ensemble import Ensemble, Member
from coord.portable.forest.engine import Forest
from coord.portable.heads import Headed
from coord.storage import Matrix

ROWS, FEW, MANY = 900, 3, 4
ODD_NUMBERS = np.nan, 0.0, -0.0, 1e-40, -float(np.float32(1e-35)), 1e30, -1e30
ODD_CODES = np.nan, 0, 77, 5000


def table(rng, has_gaps):
    x = rng.normal(size=(ROWS, 6))
    x[:, 1] = x[:, 1].round()
    x[:, FEW], x[:, MANY], x[:, 5] = rng.integers(3, size=ROWS), rng.integers(70, size=ROWS), 1
    signal = x[:, 0] * x[:, 1] + np.sin(x[:, 2]) + (x[:, FEW] == 1) + np.cos(x[:, MANY])
    if has_gaps:
        x[rng.random(x.shape) < 0.1] = np.nan
    return x, signal + rng.normal(0, 0.3, ROWS)


def trained(name, task, x, signal, rounds, **params):
    classes = {"binary": 2, "multiclass": 3}.get(task, 0)
    y = np.digitize(signal, [0, 1][: classes - 1]) if classes else np.exp(signal / 3)
    training = bare_regression(ROWS, x.shape[1], [FEW, MANY])
    data = training.data.model_copy(update={"classes": classes})
    training = training.model_copy(update={"task": task, "data": data})
    params = boosters.module(name).complete(training, params)
    binned = boosters.bin(name, training, params, [Matrix(x, y.astype(float))], 1)
    fit = boosters.start(name, params, [binned], None, 1, seed=0)
    for _ in range(rounds):
        fit.step()
    return Member(name, 1, boosters.load(name, fit.fitted.save(), 1))


def awkward(rng, x, trees, rows):
    """Return rows with cells on thresholds and just beside them, gaps and unseen categories."""
    x = x[rng.integers(ROWS, size=rows)]
    by_numbers = np.flatnonzero(np.abs(trees.thresholds) < 1e30)
    for row in x:
        for split in rng.choice(by_numbers, 2) if len(by_numbers) else ():
            threshold = trees.thresholds[split]
            near = np.nextafter(threshold, [-np.inf, threshold, np.inf])
            row[trees.features[split]] = rng.choice([*near, np.float32(threshold)])
        column = rng.integers(12)
        if column < x.shape[1]:
            row[column] = rng.choice(ODD_CODES if column in (FEW, MANY) else ODD_NUMBERS)
    return x


def assert_same(member, x, margin=None):
    compiled = boosters.compiled(member)
    assert isinstance(compiled.fitted, Headed)
    tolerance = 1e-12 if member.booster == "lightgbm" else 2e-5  # XGBoost adds in 32 bits.
    expected = member.predict(x, margin)
    np.testing.assert_allclose(compiled.predict(x, margin), expected, tolerance, tolerance)


LIGHTGBM = {
    "num_leaves": st.sampled_from([2, 20, 256, 400]),
    "min_data_in_leaf": st.sampled_from([1, 1, ROWS]),
    "min_data_in_bin": st.just(1),
    "max_bin": st.sampled_from([15, 1023]),
    "max_cat_to_onehot": st.sampled_from([2, 100]),
    "min_data_per_group": st.just(2),
    "extra_trees": st.booleans(),
    "boosting": st.sampled_from(["gbdt", "dart"]),
}
XGBOOST = {
    "max_depth": st.sampled_from([1, 4, 14]),
    "min_child_weight": st.sampled_from([0, 0, ROWS]),
    "max_bin": st.sampled_from([15, 1024]),
    "max_cat_to_onehot": st.sampled_from([2, 100]),
    "gamma": st.sampled_from([0, 0.1]),
}


@pytest.mark.parametrize(("name", "space"), [("lightgbm", LIGHTGBM), ("xgboost", XGBOOST)])
@settings(max_examples=30)
@given(data=st.data(), task=st.sampled_from(["regression", "binary", "multiclass"]))
def test_it_gives_the_boosters_own_predictions(name, space, data, task):
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    x, signal = table(rng, has_gaps=data.draw(st.booleans()))
    member = trained(name, task, x, signal, 6, **data.draw(st.fixed_dictionaries(space)))
    trees = boosters.trees(name, member.fitted)
    member = replace(member, rounds=data.draw(st.sampled_from([None, 3])))
    for rows in 1, 7, 8, 128, 300:
        assert_same(member, awkward(rng, x, trees, rows))
    if member.rounds is None:
        some = awkward(rng, x, trees, 130)
        expected = boosters.contributions(name, member.fitted, some)
        tolerance = 1e-9 if name == "lightgbm" else 1e-4
        np.testing.assert_allclose(Forest(trees).contributions(some), expected, atol=tolerance)
    margin = rng.normal(size=(20, 3) if task == "multiclass" else 20)
    assert_same(member, x[:20], margin)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("lightgbm", {"objective": "tweedie"}),
        ("lightgbm", {"objective": "quantile"}),
        ("lightgbm", {"reg_sqrt": True}),
        ("lightgbm", {"boosting": "rf", "bagging_fraction": 0.5}),
        ("xgboost", {"objective": "reg:gamma"}),
        ("xgboost", {"num_parallel_tree": 2, "subsample": 0.5}),
    ],
)
def test_it_has_each_objectives_link(name, params):
    x, signal = table(np.random.default_rng(0), has_gaps=True)
    assert_same(trained(name, "regression", x, signal, 5, **params), x)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("lightgbm", {"linear_tree": True}),
        ("lightgbm", {"zero_as_missing": True}),
        ("xgboost", {"objective": "survival:cox"}),
    ],
)
def test_model_that_it_cannot_hold_stays_with_its_library(name, params):
    x, signal = table(np.random.default_rng(0), has_gaps=False)
    member = trained(name, "regression", x, signal, 5, **params)
    assert boosters.compiled(member) is member


@pytest.fixture(scope="module")
def example():
    x, signal = table(np.random.default_rng(0), has_gaps=True)
    return x, trained("lightgbm", "multiclass", x, signal, 5)


def test_pieces_in_threads_and_a_pickled_copy_give_the_same(example):
    x, member = example
    margin = np.random.default_rng(0).normal(size=(ROWS, 3))
    ensemble = pickle.loads(pickle.dumps(Ensemble([boosters.compiled(member)], threads=3)))
    np.testing.assert_allclose(ensemble.predict(x, margin), member.predict(x, margin), 1e-12)


@pytest.mark.parametrize(
    ("array", "value"),
    [("features", 6), ("features", -1), ("passed", 0), ("failed", -99), ("outputs", -1)],
)
def test_trees_that_point_outside_their_arrays_are_refused(example, array, value):
    trees = boosters.trees("lightgbm", example[1].fitted)
    getattr(trees, array)[0] = value
    with pytest.raises(ValueError, match="tree"):
        Forest(trees)


def test_rows_of_another_width_are_refused(example):
    x, member = example
    with pytest.raises(ValueError, match="takes 6 features, and got 5"):
        boosters.compiled(member).predict(x[:, :5])
