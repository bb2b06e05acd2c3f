"""What scikit-learn's users reach for: importances, class weights, groups and packages."""

import pickle
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GroupKFold, cross_val_score

import coord
from coord.estimators import base
from coord.outputs.packages import as_wheel
from coord.state import views
from tests.support import samples
from tests.support.studio import Studio

ONE = {"seconds": None, "search": {"algorithm": "none", "max_budget": 20}}


@pytest.fixture(autouse=True)
def studios(tmp_path, monkeypatch):
    """Run each fit's study in this process, and list them."""
    ran = []

    def submit(spec):
        ran.append(Studio(tmp_path, spec))
        study = coord.load_study(ran[-1].run(1)[1])
        study.connected = nullcontext
        return SimpleNamespace(wait=lambda: study)

    monkeypatch.setattr(base.client, "submit", submit)
    monkeypatch.setattr(base.warmth, "hold", lambda: None)
    return ran


def rare_class(rows=600):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 2))
    return x, np.where(x[:, 0] + rng.normal(size=rows) > 1.7, "rare", "usual")


def test_importances_go_by_input_column_and_select_features():
    rng = np.random.default_rng(0)
    day = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(700, size=400), "D")
    frame = pd.DataFrame({"same": 1, "noise": rng.normal(size=400), " day": day})
    frame["dropped"] = y = 5.0 * (day.day_of_week > 4) + rng.normal(size=400) / 10
    regressor = coord.Regressor(**ONE, data={"drop": ["dropped"], "split": "random"})
    with pytest.raises(NotFittedError):
        regressor.feature_importances_  # noqa: B018
    shares = regressor.fit(frame, y).feature_importances_
    assert shares == pytest.approx([0, 0, 1, 0], abs=0.01)
    assert shares.sum() == pytest.approx(1) and shares[0] == shares[3] == 0
    assert SelectFromModel(regressor, prefit=True).get_support(indices=True).tolist() == [2]


def test_importances_of_a_sparse_matrix_keep_its_empty_columns():
    x = np.zeros((300, 6))
    x[:, [1, 4]] = np.random.default_rng(0).random((300, 2))
    regressor = coord.Regressor(**ONE, data={"split": "random", "keep": ["4"]})
    shares = regressor.fit(sparse.csr_matrix(x), x[:, 4] > 0.5).feature_importances_
    assert shares == pytest.approx([0, 0, 0, 0, 1, 0], abs=0.01)


def test_class_weight_multiplies_sample_weight(studios):
    x, y = rare_class()
    sample_weight = 1.0 + np.arange(len(y)) % 2
    by_class = coord.Classifier(**ONE, class_weight={"rare": 7}).fit(x, y, sample_weight)
    by_row = coord.Classifier(**ONE).fit(x, y, sample_weight * np.where(y == "rare", 7, 1))
    assert by_class.info_["study"] == by_row.info_["study"]


def test_balanced_classes_weigh_the_same_and_the_rare_one_is_found_more_often(studios):
    x, y = rare_class()
    plain = coord.Classifier(**ONE).fit(x, y)
    balanced = coord.Classifier(**ONE, class_weight="balanced").fit(x, y)
    train = studios[-1].data.train
    assert np.average(train.y, weights=train.weight) == pytest.approx(0.5, abs=0.01)
    recalls = [np.mean(fitted.predict(x[y == "rare"]) == "rare") for fitted in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.2


def test_class_weight_beside_a_tuned_threshold_is_warned_of():
    with pytest.warns(UserWarning, match="class_weight also weighs the rows"):
        coord.Classifier(**ONE, metric="f1", class_weight="balanced").fit(*rare_class())


@pytest.mark.parametrize(
    ("keys", "groups", "message"),
    [
        ({"class_weight": "even"}, None, "class_weight: got 'even'"),
        ({"class_weight": {"Rare": 2}}, None, "y has no class 'Rare'"),
        ({"class_weight": {"rare": -1}}, None, "'rare' has -1"),
        ({"class_weight": {"rare": 0, "usual": 0}}, None, "every class has 0"),
        ({"class_weight": "balanced", "data": {"weight": "x1"}}, None, "as sample_weight"),
        ({"class_weight": "balanced", "data": {"test": "t.csv"}}, None, "data.test does not go"),
        ({}, [1, 2], "Give one for each of 600 rows"),
        ({}, [1, 2, None] * 200, "200 row.s. have none"),
        ({}, [1] * 600, "all rows are in one"),
        ({"data": {"group": "x1"}}, [1, 2] * 300, "data.group: fit's groups"),
    ],
)
def test_bad_class_weight_or_groups_is_a_value_error(keys, groups, message):
    with pytest.raises(ValueError, match=message):
        coord.Classifier(**ONE, **keys).fit(*rare_class(), groups=groups)


def subjects():
    """Each subject has its own label, and a first column that tells it from the others."""
    rng = np.random.default_rng(0)
    subject = rng.integers(40, size=400)
    names = np.array(["NA", "", *(f"person {number}" for number in range(38))])
    return (
        np.column_stack([subject + 1.0, rng.random(400)]),
        rng.random(40)[subject],
        names[subject],
    )


@pytest.mark.parametrize("as_given", [np.asarray, sparse.csr_matrix])
def test_groups_are_held_out_whole_and_are_no_feature(studios, as_given):
    x, y, groups = subjects()
    regressor = coord.Regressor(**ONE, data={"split": "random"}).fit(as_given(x), y, groups=groups)
    data = studios[-1].data
    assert len(data.validation.y) > 40 and set(data.train.y).isdisjoint(data.validation.y)
    assert regressor.n_features_in_ == data.train.x.shape[1] == 2
    assert regressor.predict(as_given(x)).shape == (400,)


def test_groups_are_routed_to_fit(studios):
    x, y, groups = subjects()
    with sklearn.config_context(enable_metadata_routing=True):
        regressor = coord.Regressor(**ONE, data={"split": "random"}).set_fit_request(groups=True)
        cross_val_score(regressor, x, y, cv=GroupKFold(2), params={"groups": groups})
    assert len(studios) == 2
    assert all(set(ran.data.train.y).isdisjoint(ran.data.validation.y) for ran in studios)


def test_estimator_is_packaged_where_its_study_is_unknown(tmp_path, monkeypatch):
    frame = samples.frame("binary", 300, 0)
    y = frame.pop("y")
    fitted = coord.Classifier(**ONE, name="churn").fit(frame, y)
    at_home = coord.load_study(views.folder(fitted.info_["study"])).package(
        "python", tmp_path, frame
    )
    monkeypatch.setenv("COORD_HOME", str(tmp_path / "elsewhere"))
    moved = pickle.loads(pickle.dumps(fitted))
    wheel = moved.package("python", tmp_path / "dist")
    assert wheel.name == at_home.name
    assert as_wheel.predict(wheel, frame)[1] == pytest.approx(fitted.predict_proba(frame))
    assert moved.package("onnx", tmp_path / "m.onnx", rows=frame).is_file()
    assert (moved.study_.package("mlflow", tmp_path / "served") / "MLmodel").is_file()
    assert not (tmp_path / "elsewhere").exists()
