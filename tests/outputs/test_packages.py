"""A package gives `predict`'s values, for every kind of member, and reasons add up to them."""

import json
import pickle
import subprocess
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import logit

import coord
from coord.errors import InputError
from coord.outputs import packages
from coord.outputs.packages import as_wheel, library
from tests.support import samples
from tests.support.studio import Studio


def frame(task, rows, seed):
    rng, table = np.random.default_rng(seed), samples.frame(task, rows, seed)
    table["day"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(3e4, size=rows), "h")
    table["shop"], table["zone"] = rng.zipf(1.3, rows) % 90, rng.integers(5, size=rows)
    table["m"] = rng.normal(size=rows) / 5
    if task == "regression":
        weekend, big = table.day.dt.day_of_week > 4, table.shop % 3 == 0
        table["y"] = np.exp(table.y / 3000 + weekend / 2 + big / 2)
    table.loc[rng.random(rows) < 0.05, "day"] = pd.NaT
    return table.assign(shop="s" + table.shop.astype(str))


def new_rows(task):
    table = frame(task, 80, 9).drop(columns="y")
    table.loc[:5, ["city", "shop", "zone"]] = ["Atlantis", "s999", 77]
    return table


GENERATED = {
    "features.arithmetic": 12,
    "features.chains": 12,
    "features.means": True,
    "features.crosses": 6,
    "features.subsets": 48,
}
STARTS = [GENERATED | {"features.linear": kind} for kind in ("start", "score")]
WHOLE = {"final": {"speed": "best"}}
BLEND = WHOLE | {"search": {"max_budget": 25, "start": STARTS}}
LIGHT_STARTS = [{"features.arithmetic": 12}, {"features.linear": "start"}]
LIGHT = WHOLE | {"search": {"max_budget": 25, "start": LIGHT_STARTS}}
NETWORKS = [{"features.network": True} | more for more in ({}, GENERATED)]
NETWORK = WHOLE | {"search": {"max_budget": 3, "start": NETWORKS}}
MLPS = [{"model": "mlp", "mlp.units": 48} | more for more in ({"mlp.heads": 4}, GENERATED)]
MLP = WHOLE | {"search": {"max_budget": 6, "start": MLPS}}
FORESTS = [{"model": "forest", "forest.min_data_in_leaf": 4} | more for more in ({}, GENERATED)]
FOREST = WHOLE | {"search": {"max_budget": 25, "start": FORESTS}}
ONE = {"search": {"algorithm": "none", "max_budget": 20}}
SEVERAL = {"search": {"algorithm": "random", "max_budget": 20}, "final": {"ensemble": 3}}
KINDS = {
    "binary blend": ("binary", BLEND | {"metric": "f1"}),
    "multiclass blend": ("multiclass", BLEND),
    "blend with a rule for classes": ("multiclass", LIGHT | {"metric": "balanced_accuracy"}),
    "regression blend": ("regression", BLEND),
    "rmsle blend": ("regression", LIGHT | {"metric": "rmsle"}),
    "multiclass network blend": ("multiclass", NETWORK),
    "regression network blend": ("regression", NETWORK),
    "blend with an mlp": ("regression", MLP),
    "mlp with a margin": ("binary", ONE | {"model": "mlp"}),
    "binary blend with a forest": ("binary", FOREST),
    "multiclass blend with a forest": ("multiclass", FOREST),
    "a forest alone": ("multiclass", ONE | {"model": "forest"}),
    "xgboost blend": ("multiclass", LIGHT | {"model": "xgboost", "final": {"ensemble": "auto"}}),
    "ensemble": ("binary", SEVERAL | {"model": ["lightgbm", "xgboost"]}),
    "tweedie with a margin": ("regression", ONE | {"params": {"objective": "tweedie"}}),
    "bagged trees": ("binary", ONE | {"params": {"boosting": "rf", "bagging_fraction": 0.7}}),
    "dart": (
        "regression",
        ONE | {"model": "xgboost", "params": {"booster": "dart", "rate_drop": 0.2}},
    ),
    "xgboost with a margin": ("binary", ONE | {"model": "xgboost"}),
    "linear leaves": ("regression", ONE | {"params": {"linear_tree": True, "num_leaves": 4}}),
    "catboost": ("multiclass", ONE | {"model": "catboost"}),
    "catboost with groups": (
        "regression",
        {"model": "catboost", "search": {"algorithm": "none", "max_budget": 60}}
        | {"params": {"max_ctr_complexity": 4, "one_hot_max_size": 5, "nan_mode": "Max"}},
    ),
}
NOT_IN_ONNX = {"linear leaves": "linear leaves"}


@pytest.fixture(scope="module", params=KINDS)
def trained(request, tmp_path_factory):
    task, keys = KINDS[request.param]
    data = {"train": frame(task, 500, 0), "label": "y", "categorical": ["zone"]}
    data |= {"margin": "m"} if "margin" in request.param else {}
    data |= {"folds": 2} if "blend" in request.param else {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COORD_HOME", str(home := tmp_path_factory.mktemp("packaged")))
        studio = Studio(home, {"data": data} | keys, nets="mlp" in request.param, steps=6)
        model = coord.load_model(studio.run(3)[1])
    assert any(one.features.get("network") for one in model.card.members) == (keys is NETWORK)
    for kind in "mlp", "forest":
        assert any(one.booster == kind for one in model.card.members) == (kind in request.param)
    rows = new_rows(task)
    if "rule" in request.param:
        likeliest = model.classes[model.predict_proba(rows).argmax(axis=1)]
        assert (model.predict(rows) != likeliest).any()
    scores = model.predict(rows) if task == "regression" else model.predict_proba(rows)
    return request.param, model, studio.data.validation, rows, scores


def onnx_inputs(session, rows):
    given = {}
    for one in session.get_inputs():
        column, is_text = rows[[one.name]], one.type == "tensor(string)"
        given[one.name] = (
            column.astype("string").fillna("").to_numpy(object)
            if is_text
            else column.to_numpy(float)
        )
    return given


def test_onnx_takes_raw_columns_and_gives_predicts_values(trained, tmp_path):
    kind, model, held, rows, scores = trained
    if kind in NOT_IN_ONNX:
        with pytest.raises(InputError, match=f"ONNX cannot hold {NOT_IN_ONNX[kind]}"):
            packages.write(model, held, "onnx", tmp_path / "m.onnx", "m")
        assert not list(tmp_path.iterdir())
        return
    session = onnxruntime.InferenceSession(packages.write(model, held, "onnx", tmp_path, "m")[0])
    given = onnx_inputs(session, rows)
    found = session.run(None, given)
    assert found[-1] == pytest.approx(scores, abs=1e-5)
    if model.classes is not None:
        assert found[0].tolist() == model.predict(rows).tolist()
    with pytest.raises(Exception, match="Cast"):
        session.run(None, given | {"day": np.full((len(rows), 1), "01/02/2024", object)})


def test_wheel_and_dicts_give_predicts_values(trained, tmp_path):
    kind, model, held, rows, scores = trained
    wheel = packages.write(model, held, "python", tmp_path, "My study")[0]
    assert wheel.name == "my_study_model-1-py3-none-any.whl"
    labels, found = as_wheel.predict(wheel, rows)
    assert found == pytest.approx(scores, abs=1e-5)
    assert model.classes is None or labels.tolist() == model.predict(rows).tolist()
    with library.imported(wheel, "my_study_model") as package:
        if kind == "linear leaves":
            with pytest.raises(ValueError, match="only coord can explain"):
                package.explain(rows)
        else:
            reasons = pd.DataFrame(package.explain(rows))
            pd.testing.assert_frame_equal(reasons, model.explain(rows), atol=1e-6)
    predict = model.predict if model.classes is None else model.predict_proba
    dicts = rows.to_dict("records")
    assert np.concatenate(list(map(predict, dicts))) == pytest.approx(scores, abs=1e-9)
    again = pickle.loads(pickle.dumps(model))
    assert again.predict(dicts[0]).tolist() == model.predict(dicts[0]).tolist()
    as_json = json.loads(rows.to_json(orient="records", date_format="iso", double_precision=15))
    assert predict(as_json) == pytest.approx(scores, abs=1e-9)


@pytest.mark.parametrize("trained", ["regression blend"], indirect=True)
def test_packages_hold_the_intervals(trained, tmp_path):
    _, model, held, rows, _ = trained
    expected = model.predict_interval(rows, 0.8)
    wheel = packages.write(model, held, "python", tmp_path, "m")[0]
    with library.imported(wheel, "m_model") as package:
        assert package.predict_interval(rows, 0.8) == pytest.approx(expected)
        served = package._load_pyfunc("").predict(rows, {"interval": 0.8})
        assert served[["lower", "upper"]].to_numpy() == pytest.approx(expected)
    graph = packages.write(model, held, "onnx", tmp_path, "m", interval=0.8)[0]
    session = onnxruntime.InferenceSession(graph)
    ends = session.run(["lower", "upper"], onnx_inputs(session, rows))
    assert np.column_stack(ends) == pytest.approx(expected)
    with pytest.raises(InputError, match="--interval"):
        packages.write(model, held, "python", tmp_path, "m", interval=0.8)


def test_contributions_and_base_add_up_with_little_left_over(trained, monkeypatch):
    kind, model, _, rows, scores = trained
    if scores.ndim == 2:
        is_predicted = model.predict(rows)[:, None] == model.classes
        scores = logit(scores[:, 1]) if scores.shape[1] == 2 else np.log(scores[is_predicted])
    reasons = model.explain(rows.set_axis(rows.index[::-1] + 100))
    assert reasons.index.tolist() == list(range(100, 100 + len(rows)))[::-1]
    assert list(reasons) == ["base", *(f"contribution_{name}" for name in rows)]
    assert reasons.sum(axis=1).to_numpy() == pytest.approx(scores, abs=1e-9)
    sizes = reasons.abs().mean()
    assert sizes.contribution_spend > 2 * sizes.contribution_noise
    monkeypatch.setattr("coord.portable.explaining._settled", lambda parts, target: parts)
    # An ensemble averages probabilities. A blend caps its members' certainty, as a network's needs.
    most = {"ensemble": 0.15, "multiclass network blend": 0.01}.get(kind, 1e-4)
    assert model.explain(rows).sum(axis=1).to_numpy() == pytest.approx(scores, abs=most)


ALONE = """
import json, sys
sys.modules["coord"] = None
sys.path.insert(0, sys.argv[1])
import mlflow, pandas, m_model
rows = json.load(sys.stdin)
model = mlflow.pyfunc.load_model(sys.argv[2])
schema = model.metadata.get_input_schema()
types = dict(zip(schema.input_names(), schema.pandas_types()))
served = model.predict(pandas.DataFrame(rows).astype(types))
print(json.dumps([m_model.predict_proba(rows[0])[0, 1], served.iloc[0].tolist()]))
"""


@pytest.mark.stack
@pytest.mark.parametrize("trained", ["binary blend"], indirect=True)
def test_wheel_and_mlflow_model_run_without_coord(trained, tmp_path):
    _, model, held, rows, scores = trained
    paths = (
        packages.write(model, held, kind, tmp_path / kind, "m")[0] for kind in ("python", "mlflow")
    )
    given = rows.to_json(orient="records", date_format="iso", double_precision=15)
    done = subprocess.run(
        [sys.executable, "-c", ALONE, *paths], input=given, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    alone, (label, *shares) = json.loads(done.stdout)
    assert [alone, *shares] == pytest.approx([scores[0, 1], *scores[0]])
    assert label == model.predict(rows)[0]


@pytest.mark.parametrize("trained", ["bagged trees"], indirect=True)
def test_package_that_differs_from_predict_is_not_written(trained, tmp_path, monkeypatch):
    _, model, held, *_ = trained
    right = model.raw
    monkeypatch.setattr(model, "raw", lambda *given: right(*given) * 0.999)
    with pytest.raises(coord.CoordError, match="off from `predict`"):
        packages.write(model, held, "python", tmp_path, "m")
    assert not list(tmp_path.iterdir())
