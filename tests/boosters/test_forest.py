"""The forest: what it learns, and that every form of it gives the same numbers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coord import boosters
from coord.boosters.forest import growing
from coord.boosters.probing import bare_regression
from coord.client import resolve
from coord.errors import InputError
from coord.storage import Matrix
from tests.support import samples


def grown(sets, classes=2, **params):
    plain = bare_regression(*sets[0].x.shape, [])
    data = plain.data.model_copy(update={"classes": classes})
    task = "binary" if classes == 2 else "multiclass"
    training = plain.model_copy(update={"task": task, "data": data})
    params = boosters.module("forest").complete(training, params)
    binned = boosters.bin("forest", training, params, sets, 1)
    fit = boosters.start("forest", params, [binned], None, 1, 0)
    while fit.step():
        pass
    return fit


def rings(rows, seed):
    """Return two columns whose radius gives the class, and one of noise."""
    x = np.random.default_rng(seed).normal(size=(rows, 3))
    return x, 1.0 * (np.hypot(x[:, 0], x[:, 1]) > 1.2)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    rows=st.sampled_from([2, 30, 900]),
    classes=st.sampled_from([2, 3, 7]),
    gaps=st.sampled_from([0, 0.3, 1]),
    min_data_in_leaf=st.sampled_from([1, 5]),
)
def test_scikit_learn_the_engine_and_the_explanations_agree(seed, rows, classes, gaps, **params):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows + 40, 4)) * [1, 1e-12, 1e200, 0]
    x[:, 0] = x[:, 0].round()
    x[rng.random(len(x)) < gaps, :2] = np.nan
    x[-3:] = np.array([np.nan, np.inf, -np.inf])[:, None]
    new = np.vstack([x[rows:], x[:20]])
    sets = [Matrix(x[:rows], 1.0 * rng.integers(classes, size=rows)), Matrix(new, new[:, 0])]
    fit = grown(sets, classes, trees=3, **params)

    fitted = boosters.load("forest", fit.fitted.save())
    chances = fitted.predict(new)
    assert chances == pytest.approx(fit.predict()[0], abs=1e-9)
    assert ((chances > 0) & (chances < 1)).all()
    assert classes == 2 or chances.sum(axis=1) == pytest.approx(1)
    votes = boosters.contributions("forest", fitted, new).sum(axis=2).squeeze()
    assert (votes + 1 / classes) / 4 == pytest.approx(chances, abs=1e-6)


def test_it_learns_the_same_in_any_units_and_with_outliers():
    (x, y), (new, truth) = rings(1500, 0), rings(500, 1)
    fitted = grown([Matrix(x, y)], trees=30).fitted
    assert np.mean((fitted.predict(new) > 0.5) == truth) > 0.94
    assert fitted.gains()[2] < 0.05 * fitted.gains()[:2].min()
    stretched = grown([Matrix(1e9 + np.exp(4 * x), y)], trees=30).fitted
    assert stretched.predict(1e9 + np.exp(4 * new)) == pytest.approx(fitted.predict(new), abs=0.1)


def test_reasons_start_from_trains_mean_and_go_to_the_column_that_decides():
    x = np.column_stack([np.arange(400) % 4 == 0, np.arange(400) % 3]).astype(float)
    fitted = grown([Matrix(x, x[:, 0])], trees=2, feature_fraction_bynode=1).fitted
    reasons = boosters.contributions("forest", fitted, x[:2])
    assert reasons[:, 0] == pytest.approx(np.array([[1.5, 0, 0.5], [-0.5, 0, 0.5]]))


def test_it_obeys_weights_though_each_leaf_has_one_class():
    rng = np.random.default_rng(0)
    y = np.tile([0.0, 1.0], 1000)
    fitted = grown([Matrix(rng.random((2000, 2)), y, 1 + 8 * y)], trees=20).fitted
    assert fitted.predict(rng.random((500, 2))).mean() > 0.78


def test_rows_without_weight_teach_it_nothing():
    x, y = rings(400, 0)
    fitted = grown([Matrix(x, y, y)], trees=9).fitted
    assert fitted.predict(x) == pytest.approx(0.95)


def test_noise_of_many_classes_cannot_make_it_large(monkeypatch):
    monkeypatch.setattr(growing, "MOST_SPLITS", 500)
    rng = np.random.default_rng(0)
    rows = Matrix(rng.random((2000, 3)), 1.0 * rng.integers(10, size=2000))
    splits = grown([rows], 10, trees=8).fitted.trees.sizes.reshape(8, 10).sum(axis=1)
    assert splits[0] > 5000 and splits[1:] == pytest.approx(500, rel=0.2)


def test_cut_file_is_refused():
    content = grown([Matrix(*rings(30, 0))], trees=1).fitted.save()
    with pytest.raises(ValueError, match="cut short"):
        boosters.module("forest").load(content[:-30])


@pytest.mark.parametrize(
    ("task", "params", "message"),
    [
        ("binary", {"trees": 0}, "trees is a whole number from 1 to 2000"),
        ("binary", {"learning_rate": 0.1}, 'forest has no parameter "learning_rate"'),
        ("regression", {}, "task is regression, and forest learns only"),
    ],
)
def test_study_that_it_cannot_train_is_refused(task, params, message):
    data = {"train": samples.frame(task, 200, 0), "label": "y"}
    with pytest.raises(InputError, match=message):
        resolve({"data": data, "model": "forest", "params": params})
