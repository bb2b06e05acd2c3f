"""The neural network: what it learns, and that every form of it gives the same numbers."""

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper
from scipy.special import expit, log_softmax, logit

from coord import boosters
from coord.boosters.probing import bare_regression
from coord.client import resolve
from coord.errors import InputError
from coord.outputs.packages.onnx_graph import DOUBLE, Graph, Value
from coord.storage import Matrix
from tests.support import samples

pytest.importorskip("torch", reason="it needs the extra `nets`")

CLASSES = {"regression": 0, "binary": 2, "multiclass": 3}
FEW, MANY = 3, 4  # The columns of categories.


def table(rows, seed=0):
    """Return two numbers with a signal, a constant, two categories, and a number of noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 6))
    x[:, 2] = 7
    x[:, FEW], x[:, MANY] = rng.integers(4, size=rows), rng.integers(40, size=rows)
    signal = np.sin(2 * x[:, 0]) + (x[:, FEW] == 1) + x[:, MANY] % 2
    is_missing = rng.random(rows) < 0.2
    x[is_missing, 1] = np.nan
    return x, signal + np.where(is_missing, 1, x[:, 1] / 2)


def labels(task, signal):
    if task == "regression":
        return signal
    return np.digitize(signal, [1, 2][: CLASSES[task] - 1]).astype(float)


def started(task, sets, origin=None, categorical=(FEW, MANY), **params):
    plain = bare_regression(*sets[0].x.shape, list(categorical))
    data = plain.data.model_copy(update={"classes": CLASSES[task]})
    training = plain.model_copy(update={"task": task, "data": data})
    params = boosters.module("mlp").complete(training, {"units": 32} | params)
    binned = boosters.bin("mlp", training, params, sets, 1)
    return boosters.start("mlp", params, [binned], origin, 1, 0)


def trained(task, sets, rounds, **params):
    fit = started(task, sets, **params)
    for _ in range(rounds):
        fit.step()
    return fit


def by_onnx(fitted, x):
    graph = Graph(["x", "y"])
    graph.named("y", boosters.in_graph("mlp", fitted, graph, Value("x")))
    ends = [[helper.make_tensor_value_info(name, DOUBLE, [None, None])] for name in "xy"]
    session = onnxruntime.InferenceSession(graph.as_model("m", *ends).SerializeToString())
    return session.run(None, {"x": x})[0]


@settings(max_examples=12)
@given(
    task=st.sampled_from(list(CLASSES)),
    columns=st.sampled_from([range(6), [0], [2], [MANY], [FEW, 1]]),
    heads=st.sampled_from([1, 3]),
    layers=st.integers(1, 3),
    activation=st.sampled_from(["relu", "silu"]),
    ramps=st.sampled_from([0, 5]),
    frequency=st.sampled_from([0, 0.5]),
    dropout=st.sampled_from([0, 0.2]),
)
def test_pytorch_numpy_onnx_and_the_explanations_agree(task, columns, **params):
    x, signal = table(200)
    new, _ = table(12, seed=1)
    new[0], new[1, :2], new[2, [FEW, MANY]] = np.nan, (np.inf, -1e308), (9, 99)
    x, new, columns = x[:, columns], new[:, columns], list(columns)
    categorical = [columns.index(column) for column in (FEW, MANY) if column in columns]
    sets = [Matrix(x, labels(task, signal)), Matrix(new, np.zeros(12))]
    fit = trained(task, sets, 2, categorical=categorical, **params)

    fitted = boosters.load("mlp", fit.fitted.save(2))
    predicted = fitted.predict(new)
    assert predicted == pytest.approx(fit.predict()[0], abs=1e-4)
    assert fitted.predict(new[3:4]) == pytest.approx(predicted[3:4], abs=1e-12)
    undo_link = {"regression": np.asarray, "binary": logit, "multiclass": np.log}[task]
    for raw in by_onnx(fitted, new), boosters.contributions("mlp", fitted, new).sum(axis=2):
        scores = log_softmax(raw, axis=1) if task == "multiclass" else raw[:, 0]
        assert scores == pytest.approx(undo_link(predicted), abs=1e-7)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e3, 1e12)])
def test_it_learns_curves_gaps_and_categories_in_any_units(scale, shift):
    (x, y), (new, truth) = table(2000), table(500, seed=1)
    for rows in x, new:
        rows[:, 0] = scale * rows[:, 0] + shift
    fitted = trained("regression", [Matrix(x, scale * y + shift)], 25).fitted
    errors = (fitted.predict(new) - shift) / scale - truth
    assert np.sqrt(np.mean(errors**2)) < 0.15 * truth.std()
    gains = fitted.gains()
    assert gains[2] == 0 and gains[5] < 0.05 * gains[[0, 1, FEW, MANY]].min()


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_it_obeys_weights(task):
    y = np.tile([0.0, 1.0], 200)
    rows = Matrix(np.repeat([0.0, 1.0], 200)[:, None], y, np.r_[1 + 3 * y[:200], 4 - 3 * y[200:]])
    fitted = trained(task, [rows], 20, categorical=()).fitted
    assert fitted.predict(np.array([[0.0], [1.0]])) == pytest.approx([0.8, 0.2], abs=0.04)


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_it_learns_only_what_a_margin_leaves(task):
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=(4000, 1)).astype(float)
    margin = 2 * x[:, 0] + rng.normal(size=4000)
    y = margin - 1 if task == "regression" else 1.0 * (rng.random(4000) < expit(margin - 1))
    fitted = trained(task, [Matrix(x, y, margin=margin)], 12, categorical=()).fitted
    predicted = fitted.predict(np.array([[0.0], [1.0]]), margin=np.ones(2))
    assert predicted == pytest.approx([0 if task == "regression" else 0.5] * 2, abs=0.04)


def test_checkpoint_holds_all_of_a_fit_and_its_earlier_rounds():
    x, y = table(30)  # Each batch is all rows, so their order cannot matter.
    sets = [Matrix(x, y)]
    resumed = started("regression", sets, trained("regression", sets, 3).fitted.save())
    resumed.step()
    for rounds in 2, 4:
        unbroken = trained("regression", sets, rounds).fitted.predict(x)
        cut = boosters.load("mlp", resumed.fitted.save(rounds))
        assert cut.predict(x) == pytest.approx(unbroken, abs=1e-3)
    assert len(resumed.fitted.save(4)) < len(resumed.fitted.save()) / 4


def test_round_that_early_stopping_goes_back_to_is_kept():
    x, y = table(30)
    fit = trained("regression", [Matrix(x, y)], 5)
    best = fit.fitted.predict(x)
    for _ in range(boosters.patience("mlp", {})):
        fit.step()
    assert fit.fitted.predict(x, 5).tolist() == best.tolist() != fit.fitted.predict(x).tolist()


def test_cut_file_is_refused():
    content = trained("regression", [Matrix(*table(30))], 1).fitted.save(1)
    with pytest.raises(ValueError, match="cut short"):
        boosters.module("mlp").load(content[:-30])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"params": {"units": 2.5}}, "units is a whole number from 1 to 4096"),
        ({"params": {"activation": "tanh"}}, "activation is relu or silu"),
        ({"params": {"learning_rate": 0.1}}, 'mlp has no parameter "learning_rate"'),
        ({"metric": "mae"}, "mlp has no objective for mae"),
    ],
)
def test_study_that_it_cannot_train_is_refused(keys, message):
    data = {"train": samples.frame("regression", 200, 0), "label": "y"}
    with pytest.raises(InputError, match=message):
        resolve({"data": data, "model": "mlp"} | keys)
