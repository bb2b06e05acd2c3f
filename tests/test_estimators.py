import pickle
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import coord
from coord.estimators import warmth
from tests.support import samples

pytestmark = pytest.mark.stack

# One small fit for each check. A blend goes through the same code, and takes ten times as long.
QUICK = {"seconds": None, "search": {"algorithm": "none", "max_budget": 30}}
QUICK["params"] = {"min_data_in_leaf": 1, "min_data_in_bin": 1, "learning_rate": 0.3}
EXPECTED_FAILURES = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "A row of weight 2 is held out whole, and two copies of it may be parted.",
)


@pytest.fixture(autouse=True)
def stack(warm):
    yield
    warmth.release()


@pytest.mark.parametrize("kind", [coord.Classifier, coord.Regressor])
@pytest.mark.filterwarnings("ignore")
def test_estimator_passes_scikit_learns_checks(kind):
    results = check_estimator(kind(**QUICK), expected_failed_checks=EXPECTED_FAILURES, on_fail=None)
    failed = {
        one["check_name"]: repr(one["exception"])[:300]
        for one in results
        if one["status"] == "failed"
    }
    assert not failed and sum(one["status"] == "passed" for one in results) > 45


def test_classifier_blends_a_frame_with_text_and_outlives_its_home(monkeypatch, tmp_path):
    train, test = (samples.frame("binary", 500, seed) for seed in (300, 301))
    fitted = coord.Classifier(trials=2, metric="f1", search={"max_budget": 30})
    fitted.fit(pl.from_pandas(train.drop(columns="y")), train.y, sample_weight=np.arange(500) % 3)
    assert fitted.info_["ensemble"]["members"] and len(fitted.study_.trials()) > 2
    monkeypatch.setenv("COORD_HOME", str(tmp_path / "elsewhere"))
    again, x = pickle.loads(pickle.dumps(fitted)), test.drop(columns="y")
    assert again.classes_.tolist() == ["no", "yes"] and again.score(x, test.y) > 0.75
    assert metrics.roc_auc_score(test.y, again.predict_proba(x)[:, 1]) > 0.88
    assert again.predict(x).tolist() == again.model_.predict(x).tolist()
    found = permutation_importance(again, x, test.y, n_repeats=2, random_state=0)
    importances = dict(zip(x, found.importances_mean, strict=True))
    assert importances["spend"] > 0.05 > importances["noise"]


def test_regressor_works_in_a_pipeline_under_cross_validation():
    x = np.random.default_rng(0).normal(size=(300, 3))
    pipeline = make_pipeline(StandardScaler(), coord.Regressor(**QUICK))
    assert min(cross_val_score(pipeline, x, x[:, 0] * 3 + x[:, 1], cv=2)) > 0.8


OVER = 4


def test_metric_may_be_a_function_that_is_defined_on_the_spot(warm):
    under = np.array([1.5])

    def missed(gaps):
        return np.where(gaps > 0, OVER * gaps, -under[0] * gaps)

    def lopsided(y_true: pd.Series, y_pred, floor=0.25):
        return floor + missed(y_pred - y_true).mean()

    train, test = (samples.frame("regression", 300, seed) for seed in (310, 311))
    fitted = coord.Regressor(**QUICK, metric=lopsided, direction="min")
    fitted.fit(train.drop(columns="y"), train.y)
    value = fitted.study_.evaluate(test, allow_code=True)["value"]
    assert value == pytest.approx(lopsided(test.y, fitted.predict(test.drop(columns="y"))))
    assert fitted.study_.snapshot().plan.runs_code
    with pytest.raises(ValueError, match="metric: test is a DataFrame"):
        fitted.set_params(metric=lambda y, p: len(test)).fit(train.drop(columns="y"), train.y)


def test_notebook_of_the_docs_runs_and_draws_its_progress():
    notebook = nbformat.read(Path(__file__).parents[1] / "docs/notebook.ipynb", 4)
    shown = []

    class Watching(nbclient.NotebookClient):
        def process_message(self, message, *others):
            shown.append(message["content"].get("data", {}).get("text/html", ""))
            return super().process_message(message, *others)

    Watching(notebook, timeout=200).execute()
    _, card, f1, reasons, missed = (cell.outputs for cell in notebook.cells if "outputs" in cell)
    assert any("<progress value=" in page for page in shown)
    assert "Expected on new rows" in card[-1].data["text/html"]
    assert float(f1[-1].data["text/plain"]) > 0.35
    assert "contribution_channel" in reasons[-1].data["text/html"]
    assert 0 < float(missed[-1].data["text/plain"]) < 0.7
