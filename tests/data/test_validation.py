"""Splits, folds, weights, margins, ranking, objectives, users' code and the refit."""

import json
import runpy
import shutil

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

import coord
from coord.client import resolve
from coord.data import splitting
from coord.errors import InputError
from tests.support import samples
from tests.support.studio import Studio, tuned

both = pytest.mark.parametrize("model", ["lightgbm", "xgboost"])


def sets(task, change=lambda frame: frame):
    sizes = {"train": 600, "valid": 300, "test": 300}
    return {
        part: change(samples.frame(task, n, seed)) for seed, (part, n) in enumerate(sizes.items())
    } | {"label": "y"}


def queries(frame):
    """A ranking table whose queries' rows are scattered."""
    grades = np.digitize(frame.y, [0, 1500, 3000])
    return frame.assign(
        y=grades,
        q=[f"{len(frame)}-{n % 30}" for n in range(len(frame))],
        w=[1 + n % 30 for n in range(len(frame))],
    )


def mean_ndcg(frame, scores, k, weight=None):
    each = frame.assign(score=scores).groupby("q")
    values = [
        reference.ndcg_score([2.0**g.y - 1], [g.score], k=k) if g.y.any() else 1 for _, g in each
    ]
    return np.average(values, weights=weight and each[weight].first())


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 14)), min_size=30, max_size=80),
    st.integers(0, 9),
)
def test_groups_stay_whole_and_every_class_trains(pairs, seed):
    classes, groups = np.array(pairs).T
    groups = np.unique(groups, return_inverse=True)[1]
    rows = splitting.Rows(classes, groups, None)
    is_valid = splitting.held_out(rows, seed)
    assert not set(groups[is_valid]) & set(groups[~is_valid])
    assert set(classes[~is_valid]) == set(classes)
    try:
        folds = splitting.folds(rows, 3, seed)
    except InputError as error:
        assert "too few groups" in str(error)
        return
    assert all(len(set(folds[groups == group])) == 1 for group in groups)


@given(st.lists(st.integers(0, 40), min_size=20, max_size=80).filter(lambda t: len(set(t)) > 1))
def test_time_split_validates_only_on_later_rows(times):
    times = np.array(times)
    is_valid = splitting.held_out(splitting.Rows(np.zeros(len(times)), None, times), 0)
    assert times[~is_valid].max() < times[is_valid].min()


def test_folds_are_stratified_and_a_class_of_one_row_always_trains():
    classes = np.repeat([0, 1, 2], [90, 10, 1])
    folds = splitting.folds(splitting.Rows(classes, None, None), 5, 0)
    assert pd.crosstab(classes, folds).to_numpy().tolist() == [
        [0, *[18] * 5],
        [0, *[2] * 5],
        [1, *[0] * 5],
    ]


def test_group_split_removes_a_leak_that_a_random_split_rewards(tmp_path):
    rng, people = np.random.default_rng(0), np.repeat(np.arange(60), 10)
    frame = pd.DataFrame(
        {"who": people, "height": rng.random(60)[people], "y": rng.integers(0, 2, 60)[people]}
    )
    data, params = {"train": frame, "label": "y"}, {"min_data": 2, "min_data_in_bin": 1}
    leaky = tuned(tmp_path, data | {"drop": "who", "split": "random"}, metric="auc", params=params)
    honest = tuned(tmp_path, data | {"group": "who"}, metric="auc", params=params)
    assert leaky.best.value > 0.99 and honest.best.value < 0.85
    assert [column.name for column in honest.data.encoding.features] == ["height"]


@both
@pytest.mark.parametrize("time", [None, "age"])
def test_each_fold_resumes_and_the_value_is_the_mean_over_folds(tmp_path, model, time):
    data = sets("multiclass") | {"folds": 3, "time": time, "split": "random"}
    study = tuned(tmp_path, data, model)
    assert study.snapshot().best.result.starts == [6] and list(study.best.metrics) == [
        "folds",
        "valid",
        "test",
    ]
    train, losses = study.data.train, []
    for fold in range(3):  # Each fold alone, as a study with a given validation set.
        is_train = train.fold < fold if time else train.fold != fold
        parts = {"train": data["train"][is_train], "valid": data["train"][train.fold == fold]}
        alone = tuned(tmp_path, parts | {"label": "y"}, model).snapshot().jobs["0-18"].result
        assert alone.curve[-1][0] == study.best.rounds == 18
        assert not time or parts["train"].age.max() < parts["valid"].age.min()
        losses.append(alone.curve[-1][1])
    assert study.best.value == pytest.approx(np.mean(losses), rel=1e-5)
    loss = reference.log_loss(data["test"].y, study.model().predict_proba(data["test"]))
    assert study.best.metrics["test"]["logloss"] == pytest.approx(loss)


@both
def test_weights_count_in_training_and_in_the_metric(tmp_path, model):
    def twins(frame):  # Each row twice, with opposite labels: only the weights tell which is true.
        flipped = frame.assign(y=frame.y.map({"yes": "no", "no": "yes"}), w=0.1)
        return pd.concat([frame.assign(w=3.0), flipped])

    data = sets("binary", twins) | {"weight": "w"}
    study, valid = tuned(tmp_path, data, model), data["valid"]
    chances = study.model().predict_proba(valid.drop(columns="w"))[:, 1]
    assert study.best.value == pytest.approx(
        reference.log_loss(valid.y, chances, sample_weight=valid.w)
    )
    assert study.best.metrics["valid"]["auc"] > 0.85


@both
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_margin_counts_in_every_rung_in_the_metric_and_in_predict(tmp_path, model, task):
    def informed(frame):
        hints = pd.get_dummies(frame.y, prefix="m") * 2.0 if task != "regression" else {}
        hints = {"m": frame.y * 0.9} if task == "regression" else hints
        return frame.assign(**({"m": hints.m_yes - 1} if task == "binary" else hints))

    data = sets(task, informed)
    margin = [name for name in data["train"] if name.startswith("m_") or name == "m"]
    study = tuned(tmp_path, data | {"margin": margin}, model)
    blind = tuned(tmp_path, data | {"drop": margin}, model)
    at_once = tuned(
        tmp_path, data | {"margin": margin}, model, search={"algorithm": "random", "max_budget": 18}
    )
    assert study.best.value == pytest.approx(at_once.best.value, rel=1e-5)
    assert study.best.value < blind.best.value / 2
    valid, fitted = data["valid"], study.model()
    if task == "regression":
        loss = reference.root_mean_squared_error(valid.y, fitted.predict(valid))
    else:
        loss = reference.log_loss(valid.y, fitted.predict_proba(valid))
    assert study.best.value == pytest.approx(loss)
    with pytest.raises(InputError, match=f'lacks "{margin[0]}"'):
        fitted.predict(valid.drop(columns=margin))


@both
@pytest.mark.parametrize("weight", [None, "w"])
def test_ranking_scores_each_query_as_scikit_learn_does(tmp_path, model, weight):
    data = sets("regression", queries) | {
        "group": "q",
        "weight": weight,
        "drop": [] if weight else "w",
    }
    study, valid = tuned(tmp_path, data, model, metric="ndcg@3"), data["valid"]
    scores = study.model().predict(valid.drop(columns=["q", "w"]))
    assert study.best.value == pytest.approx(mean_ndcg(valid, scores, 3, weight))
    assert study.best.value > mean_ndcg(valid, np.zeros(300), 3, weight) + 0.2


@pytest.mark.parametrize(
    ("model", "params", "metric", "theirs"),
    [
        ("lightgbm", {"objective": "poisson"}, "poisson", reference.mean_poisson_deviance),
        ("xgboost", {"objective": "count:poisson"}, "poisson", reference.mean_poisson_deviance),
        ("lightgbm", {"objective": "tweedie"}, "tweedie@1.5", {"power": 1.5}),
        (
            "xgboost",
            {"objective": "reg:tweedie", "tweedie_variance_power": 1.2},
            "tweedie@1.2",
            {"power": 1.2},
        ),
        ("lightgbm", {"objective": "quantile", "alpha": 0.8}, "quantile@0.8", {"alpha": 0.8}),
        (
            "xgboost",
            {"objective": "reg:quantileerror", "quantile_alpha": 0.8},
            "quantile@0.8",
            {"alpha": 0.8},
        ),
    ],
)
def test_objective_brings_its_metric_and_keeps_an_exposure(tmp_path, model, params, metric, theirs):
    def claims(frame):
        counts = (
            np.random.default_rng(0).poisson(np.exp(frame.y / 4000) * frame.age / 80).clip(0, 6)
        )
        return frame.assign(y=counts, exposure=np.log(frame.age / 80))

    data = sets("regression", claims) | {"margin": "exposure"}
    study, valid = tuned(tmp_path, data, model, params=params), data["valid"]
    assert (study.info()["task"], study.info()["metric"]) == ("regression", metric)
    options = theirs if isinstance(theirs, dict) else {}
    theirs = {"power": reference.mean_tweedie_deviance, "alpha": reference.mean_pinball_loss}.get(
        next(iter(options), 0), theirs
    )
    assert study.best.value == pytest.approx(
        theirs(valid.y, study.model().predict(valid), **options), rel=1e-6
    )


def test_metric_of_ones_own_steers_and_gets_the_weights(tmp_path):
    data = sets("binary", lambda frame: frame.assign(w=frame.age)) | {"weight": "w"}
    name = "sklearn.metrics:average_precision_score"
    study, valid = tuned(tmp_path, data, metric=name, direction="max"), data["valid"]
    chances = study.model().predict_proba(valid)[:, 1]
    expected = reference.average_precision_score(valid.y == "yes", chances, sample_weight=valid.w)
    assert study.best.value == pytest.approx(expected)
    assert resolve({"data": data, "metric": name, "direction": "max"}).plan.runs_code


PREPROCESSOR = """
class Centre:
    def fit(self, frame, y):
        self.rows, self.mean = len(frame), float(frame.age.mean())

    def transform(self, frame):
        return frame.assign(age=frame.age - self.mean, city=frame.city.str[0]).drop(columns="noise")

def pipeline():
    from sklearn import compose, preprocessing
    return compose.make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["city"]), remainder="passthrough"
    )

def doubled(frame):
    return frame.assign(age=frame.age * 2)
"""


@pytest.mark.parametrize("name", ["Centre", "pipeline", "doubled"])
def test_preprocessor_is_fitted_on_train_alone_and_ships_with_the_model(
    tmp_path, monkeypatch, name
):
    (lab := tmp_path / "lab").mkdir()
    (lab / "prep.py").write_text(PREPROCESSOR)
    monkeypatch.chdir(lab)
    data = sets("binary") | {"valid": {}, "preprocessor": f"prep:{name}"}
    study, test = tuned(tmp_path, data), data["test"]
    assert resolve({"data": data}).plan.signature() == resolve({"data": data}).plan.signature()
    if name == "Centre":
        assert (
            study.data.train.x[:, 0].mean()
            == pytest.approx(0)
            != study.data.valid["valid"].x[:, 0].mean()
        )
    shutil.copytree(study.folder, tmp_path / "shipped")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(lab)
    monkeypatch.delitem(__import__("sys").modules, "prep")
    loss = reference.log_loss(test.y, coord.load_model("shipped").predict_proba(test))
    assert study.best.metrics["test"]["logloss"] == pytest.approx(loss)
    monkeypatch.setenv("COORD_HOME", str(tmp_path / "another"))
    with pytest.raises(InputError, match="--allow-code"):
        coord.load_model("shipped").predict(test)
    assert reference.log_loss(test.y, coord.load_model("shipped", True).predict_proba(test)) == loss


def test_refit_trains_on_train_and_valid_and_keeps_the_honest_value(tmp_path):
    data = sets("regression")
    plain, refit = tuned(tmp_path, data), tuned(tmp_path, data, final={"refit": True})
    assert refit.best.value == plain.best.value
    both_sets = refit.data.train.joined(refit.data.valid["valid"])
    rows = lightgbm.Dataset(both_sets.x, both_sets.y, categorical_feature=[3])
    expected = lightgbm.train({"verbosity": -1}, rows, 18).predict(refit.data.test.x)
    np.testing.assert_allclose(refit.model().predict(data["test"]), expected)
    loss = reference.root_mean_squared_error(data["test"].y, expected)
    assert (
        refit.best.metrics["test"]["rmse"]
        == pytest.approx(loss)
        != plain.best.metrics["test"]["rmse"]
    )


@both
@pytest.mark.parametrize(
    ("task", "keys", "final"),
    [
        ("binary", {}, {}),
        ("multiclass", {"weight": "w", "margin": ["w", "m", "n"]}, {}),
        ("regression", {"folds": 2, "margin": "m"}, {"ensemble": 3}),
        ("regression", {}, {"ensemble": 3, "refit": True}),
        ("ranking", {"group": "q", "weight": "w"}, {"refit": True}),
    ],
    ids=range(5),
)
def test_exported_script_gives_the_reported_model_without_coord(tmp_path, model, task, keys, final):
    def change(frame):
        frame = frame.assign(w=frame.age / 50, m=frame.noise, n=-frame.noise)
        return queries(frame) if task == "ranking" else frame

    data = sets(task.replace("ranking", "regression"), change) | keys
    search = {"algorithm": "hyperband", "min_budget": 5, "max_budget": 15}
    study = {"data": data, "model": model, "task": task, "search": search, "final": final}
    studio = Studio(tmp_path, study | {"params": {"learning_rate": 0.1}})  # So that rounds help.
    state, folder = studio.run(3)
    assert (
        state.best.result.starts == [5]
        and "import coord" not in (folder / "reproduce.py").read_text()
    )
    test, total = studio.data.test, 0
    for weight, booster in runpy.run_path(folder / "reproduce.py")["models"]:
        content = booster.model_to_string().encode() if model == "lightgbm" else booster.save_raw()
        total += weight * coord.boosters.load(model, bytes(content)).predict(
            test.x, None, test.margin
        )
    shipped = coord.load_model(folder).raw(test.x, test.margin)
    np.testing.assert_allclose(total, shipped, atol=1e-6 * np.abs(total).max())  # Sums of 32 bits.


@both
def test_best_params_alone_give_a_model_that_never_resumed(tmp_path, model):
    import xgboost

    data = sets("regression", lambda frame: frame.drop(columns="city"))
    studio = Studio(
        tmp_path,
        {"data": data, "model": model, "search": {"algorithm": "random", "max_budget": 30}},
    )
    _, folder = studio.run(2)
    params = json.loads((folder / "best_params.json").read_text())
    x, test = (data[part].drop(columns="y").astype(float) for part in ("train", "test"))
    kind = lightgbm.LGBMRegressor if model == "lightgbm" else xgboost.XGBRegressor
    plain = kind(**params).fit(x, data["train"].y).predict(test)
    shipped = coord.load_model(folder).predict(data["test"])
    np.testing.assert_allclose(shipped, plain, atol=1e-6 * np.abs(plain).max())


@pytest.mark.parametrize(
    ("task", "data", "keys", "expected"),
    [
        ("binary", {"weight": "spend"}, {}, r'"spend" is missing or infinite in \d+ row'),
        ("binary", {"weight": "noise"}, {}, "Make them 0 or more"),
        ("binary", {"weight": "y"}, {}, "data.weight: .*is the label"),
        ("binary", {"group": "city"}, {}, 'rows have no "city", their group'),
        ("binary", {"time": "city"}, {}, "has no order in time"),
        ("binary", {"folds": 3, "group": "member"}, {}, "data.folds: .*too few groups for 3 folds"),
        ("binary", {"folds": 2, "preprocessor": "a:b"}, {}, "would see every fold"),
        (
            "binary",
            {"preprocessor": "nowhere:f"},
            {},
            "data.preprocessor: nowhere:f: ModuleNotFound",
        ),
        ("binary", {}, {"metric": "math:hypot"}, "direction: a metric of your own needs one"),
        (
            "binary",
            {"weight": "age"},
            {"metric": "numpy:dot", "direction": "max"},
            "metric: numpy:dot: ",
        ),
        ("multiclass", {"margin": "age"}, {}, "data.margin: multiclass takes 3"),
        ("regression", {}, {"task": "ranking"}, "data.group: ranking needs"),
        ("regression", {"group": "age"}, {"task": "ranking"}, "Grade rows from 0 up to 30"),
        (
            "regression",
            {},
            {"params": {"objective": "poisson"}},
            "poisson needs labels of 0 or more",
        ),
        ("regression", {}, {"metric": "quantile@2"}, "quantile takes a number between 0 and 1"),
    ],
)
def test_dishonest_or_impossible_validation_is_refused(task, data, keys, expected):
    with pytest.raises(InputError, match=expected):
        resolve({"data": sets(task) | data, **keys})


def test_class_that_only_the_latest_rows_have_is_refused_by_name():
    frame = samples.frame("binary", 200, 0).assign(t=range(200))
    frame.loc[195:, "y"] = "new"
    with pytest.raises(InputError, match='the split has the label "new", which train lacks'):
        resolve({"data": {"train": frame, "label": "y", "time": "t"}})
