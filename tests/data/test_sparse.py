"""LIBSVM files and SciPy's matrices stay sparse."""

import runpy

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import log_loss

import coord
from coord.client import resolve
from coord.errors import InputError
from tests.support.studio import Studio, tuned

SIGNAL = [7, 40_000, 89_999]


def rows(count, seed):
    rng = np.random.default_rng(seed)
    x = sparse.random(count, 90_000, 3e-5, "lil", random_state=rng)
    x[:, SIGNAL] = signal = (rng.random((count, 3)) < 0.3) * 1.0
    return x.tocsr(), (signal @ [2, -2, 2] + rng.normal(size=count) > 0.5).astype(int)


def saved(path, x, y, **keys):
    dump_svmlight_file(x, y, str(path), **keys)
    return str(path)


@pytest.mark.parametrize("model", ["lightgbm", "xgboost"])
def test_file_and_matrix_give_one_model_that_predicts_either(tmp_path, model):
    train, (x, y) = rows(900, 0), rows(300, 1)
    files = {
        "train": saved(tmp_path / "train.svm", *train),
        "test": saved(tmp_path / "t.svm", x, y),
    }
    of_file = tuned(tmp_path, files | {"sparse_columns": 100}, model)
    of_matrix = tuned(tmp_path, {"train": train, "test": (x, y), "sparse_columns": 100}, model)
    assert of_file.data.train.is_sparse and of_file.data.train.x.shape == (720, 100)
    shares = of_file.model().predict_proba(files["test"])
    np.testing.assert_allclose(of_matrix.model().predict_proba(x), shares)
    np.testing.assert_allclose(of_file.model().predict_proba(x[:1].toarray()), shares[:1])
    named = {str(column): x[0, column] for column in of_file.data.encoding.sparse.columns}
    np.testing.assert_allclose(of_file.model().predict_proba(named), shares[:1])
    assert of_file.best.metrics["test"]["logloss"] == pytest.approx(log_loss(y, shares))
    assert of_file.evaluate(files["test"])["value"] == pytest.approx(log_loss(y, shares))
    assert set(list(of_file.model().importances())[:3]) == set(map(str, SIGNAL))
    assert log_loss(y, shares) < 0.5 and of_file.model().card.format == 10
    if model == "lightgbm":
        [(_, again)] = runpy.run_path(str(of_file.folder / "reproduce.py"))["models"]
        np.testing.assert_allclose(again.predict(of_file.model().encode(x)), shares[:, 1])
        for call in of_file.model().explain, lambda x: of_file.package("onnx", tmp_path / "m", x):
            with pytest.raises(InputError, match="sparse"):
                call(x)
        with pytest.raises(InputError, match="zero_based"):
            of_file.model().predict(x[:, 1:])
        assert "89999" in of_file.report(tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("classes", "folds"), [(0, None), (2, 3), (3, None)])
def test_default_blend_learns_from_many_rare_columns(tmp_path, classes, folds):
    """Each column is in about nine rows, and together they decide the label."""
    rng = np.random.default_rng(0)
    x = sparse.random(2000, 1200, 0.006, "csr", random_state=rng, data_rvs=np.ones)
    signal = x @ rng.normal(size=1200)
    y = np.digitize(signal, [-1, 1] if classes == 3 else [0]) if classes else signal
    data = {"train": (x[:1500], y[:1500]), "test": (x[1500:], y[1500:]), "folds": folds}
    state, folder = Studio(tmp_path, {"data": data}).run(3)
    model = coord.load_model(folder)
    assert state.member_trials()[0].first_job.config["features.linear"] == "start"
    if classes:
        loss = log_loss(y[1500:], model.predict_proba(x[1500:]))
    else:
        loss = np.sqrt(np.mean((model.predict(x[1500:]) - y[1500:]) ** 2))
    assert state.model.metrics["test"][state.plan.metric] == pytest.approx(loss)
    assert loss < 0.85 * state.model.expected.constant
    assert sum(model.importances().values()) == pytest.approx(1)


def test_rare_column_that_goes_with_the_label_is_kept_unless_folds_would_leak():
    rng = np.random.default_rng(0)
    x, y = sparse.random(2000, 500, 0.05, "lil", random_state=rng), rng.normal(size=2000)
    x[:, 9], y[:30] = 0, y[:30] + 3
    x[:30, 9] = 1
    found = resolve({"data": {"train": (x, y), "sparse_columns": 20}})
    assert 9 in found.dataset.encoding.sparse.columns and "keeps the 20" in " ".join(found.notes)
    folded = resolve({"data": {"train": (x, y), "sparse_columns": 20, "folds": 3}}).dataset
    assert 9 not in folded.encoding.sparse.columns and folded.plan().folds == 3


def test_written_zero_is_an_absent_value_and_weights_are_kept():
    x, y = rows(200, 0)
    (padded := x.copy()).data[::3] = 0
    (plain := padded.copy()).eliminate_zeros()
    weights = np.arange(200.0)
    one, other = (resolve({"data": {"train": (m, y, weights)}}).dataset for m in (padded, plain))
    assert one.plan() == other.plan() and padded.nnz == x.nnz
    assert one.train.weight.sum() + one.validation.weight.sum() == weights.sum()


@pytest.mark.parametrize("columns", [slice(None), SIGNAL], ids=["sparse", "dense"])
def test_line_endings_do_not_matter(tmp_path, columns):
    x, y = rows(600, 0)
    spec = {"data": {"train": saved(path := tmp_path / "t.svm", x[:, columns], y)}}
    expected, content = resolve(spec).plan, path.read_bytes()
    for ending in b"\r", b"\r\n":
        path.write_bytes(content.replace(b"\n", ending))
        assert resolve(spec).plan == expected


def test_queries_and_intervals(tmp_path):
    x, y = rows(900, 0)
    ranked = tuned(
        tmp_path, {"train": saved(tmp_path / "q.svm", x, y, query_id=np.arange(900) // 9)}
    )
    assert ranked.data.task == "ranking" and set(ranked.data.train.query_sizes) == {9}
    numbers = tuned(tmp_path, {"train": (x, y + np.linspace(0, 0.5, 900))}).model()
    low, high = numbers.predict_interval(x, 0.8).T
    assert (low < numbers.predict(x)).all() and (numbers.predict(x) < high).all()


def test_narrow_file_stays_dense_and_its_model_takes_a_matrix(tmp_path):
    x, y = rows(300, 0)
    study = tuned(tmp_path, {"train": (path := saved(tmp_path / "n.svm", x[:, SIGNAL], y))})
    assert not study.data.train.is_sparse
    np.testing.assert_array_equal(*map(study.model().predict_proba, (path, x[:, SIGNAL])))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x, y: {"data": {"train": x}}, "Pass the pair"),
        (lambda x, y: {"data": {"train": (x, y[1:])}}, "each one label"),
        (lambda x, y: {"data": {"train": (x, y * np.nan)}}, "have no label"),
        (lambda x, y: {"data": {"train": (x * 0, y)}}, "features are 0"),
        (lambda x, y: {"data": {"train": (x, y), "test": (x[:, :9], y)}}, "train's 90,000"),
        (lambda x, y: {"data": {"train": (x, y), "time": "3"}}, "data.time does not go"),
        (lambda x, y: {"data": {"train": (x, y)}, "model": "catboost"}, "takes no sparse"),
    ],
)
def test_mistake_is_named(change, words):
    with pytest.raises(InputError, match=words):
        resolve(change(*rows(100, 0)))
