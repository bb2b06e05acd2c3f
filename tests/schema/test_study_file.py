import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coord.client import resolve
from coord.errors import InputError
from coord.schema import BOOSTERS
from coord.schema.spec import Spec
from tests.support import samples

CONFIGS = sorted(Path(__file__).parents[2].glob("configs/*.*"))


def unit(low, high, **keys):
    return {"type": "float", "low": low, "high": high, **keys}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"data.label": "Y"}, 'data.label: .*has no column "Y". Did you mean "y"\\?'),
        ({"data.label": None}, 'data.label: name the column to predict: one of "age"'),
        ({"data.train": "nowhere.csv"}, "data.train: there is no file nowhere.csv. Check"),
        ({"data.train": "."}, "data.train: cannot read .*Name a CSV"),
        ({"data.train": "sklearn:digit"}, 'data.train: .*Did you mean "digits"'),
        ({"data.valid": {"late": "x.csv"}}, "data.valid.late: there is no file x.csv"),
        ({"data.drop": ["agee"]}, 'data.drop: .*Did you mean "age"'),
        ({"data.drop": ["y"]}, "data.drop: .*is the label"),
        ({"data.weight": "agee"}, 'data.weight: .*Did you mean "age"'),
        ({"serach": {}}, 'serach: unknown key. Did you mean "search"'),
        ({"stop.second": 5}, 'stop.second: unknown key. Did you mean "seconds"'),
        ({"stop.seconds": "60"}, 'stop.seconds: got "60". It must be a number'),
        ({"stop.seconds": -1}, "stop.seconds: got -1. It must be greater than 0"),
        ({"stop.trials": True}, "stop.trials: got true. It must be an integer"),
        ({"stop.on_error": "go"}, "stop: set on_error to"),
        ({"stop": 5}, "stop: got 5. It must be an object"),
        ({"model": "lgbm"}, 'model: "lgbm" is not supported. .*"lightgbm"'),
        ({"metric": "loglos"}, 'metric: .*Did you mean "logloss"'),
        ({"metric": "rmse"}, "data.label: .*regression needs numbers"),
        ({"metric": "rmse", "task": "binary"}, "metric: rmse does not fit binary"),
        ({"metric": "auc", "direction": "min"}, 'direction: .*Set "max"'),
        ({"search.algorithm": "bhob"}, 'search.algorithm: .*Did you mean "bohb"'),
        ({"search": {"min_budget": 9, "max_budget": 3}}, "search.min_budget: 9 is above"),
        ({"search.eta": 1}, "search.eta: got 1. It must be greater"),
        ({"space": {}}, "space: there is nothing to search"),
        ({"space": {"subsample": unit(1, 0.5)}}, "space.subsample: low is 1 and high is 0.5"),
        ({"space": {"lambda_l2": unit(0, 1, log=True)}}, "space.lambda_l2: a log scale"),
        ({"space": {"subsample": unit(0.5, 2)}}, "space.subsample: lightgbm refuses"),
        ({"space": {"num_leaves": unit(4, 9)}}, "space.num_leaves: lightgbm refuses"),
        ({"space": {"eta": unit(0.1, 1, when={"z": [1]})}}, 'space.eta.when: no dimension "z"'),
        ({"params.num_leafs": 4}, 'params.num_leafs: .*Did you mean "num_lea'),
        ({"params.num_trees": 4}, "params.num_trees: .*search.max_budget"),
        ({"params": {"eta": 0.1, "learning_rate": 0.2}}, "params.learning_rate: another key"),
        ({"params.num_leaves": "9 forcedsplits_filename=/x"}, "params: .*another parameter"),
        (
            {"model": "xgboost", "params.quantile_alpha": [0.1, 0.9]},
            "params.quantile_alpha: .*ignores it",
        ),
        ({"params.num_leaves": 1}, "params: lightgbm refuses"),
        ({"params.objective": "l2"}, "params: .*does not predict what the task binary needs"),
        ({"params.forcedsplits_filename": "/x"}, "params.forcedsplits_filename: coord sets"),
        ({"model": "xgboost", "params.max_depth": -1}, "params: xgboost refuses"),
        ({"model": "xgboost", "params.device": "cuda"}, "params.device: .*resources.gpus"),
        ({"resources.pool": "../x:y"}, "resources.pool: .*letters, digits"),
    ],
)
def test_mistake_names_the_file_the_field_and_the_fix(tables, tmp_path, change, expected):
    file = tmp_path / "study.json"
    study = {"data": dict(tables["binary"])}
    for key, value in change.items():
        section, _, name = key.rpartition(".")
        (study.setdefault(section, {}) if section else study)[name] = value
    file.write_text(json.dumps(study))
    with pytest.raises(InputError, match=f"^{file}: ({expected})"):
        resolve(file)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("s.json", '{"data": {"train": "a",}}', "line 1, column 2[34]: broken JSON"),
        ("s.json", '{"name": "a", "name": "b"}', '"name" appears twice'),
        ("s.json", '{"stop": {"seconds": NaN}}', "finite numbers"),
        ("s.json", "[]", "a study is an object"),
        ("s.json", "[" * 100_000, "nested too deeply"),
        ("s.yaml", "data: [", "broken YAML"),
        ("s.yaml", "name: a\nname: b", '"name" appears twice'),
        ("s.toml", "data = ", "broken TOML"),
    ],
    ids=range(8),
)
def test_broken_file_is_refused(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}: .*{expected}"):
        resolve(tmp_path / name)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "low", "seconds", "train", "eta", "x"]), inner)
    ),
    max_leaves=5,
)


@given(st.sampled_from(list(Spec.model_fields)), values)
def test_any_value_under_any_key_resolves_or_is_explained(tables, key, value):
    try:
        assert resolve({"data": tables["binary"], key: value}).plan.space
    except InputError as error:
        assert str(error).startswith("study: ")


def test_json_yaml_and_toml_give_one_signature(tables, tmp_path):
    train = tables["binary"]["train"]
    texts = {
        "a.json": "\ufeff"
        + json.dumps({"data": {"train": train, "label": "y"}, "params": {"eta": 0.01}}),
        "a.yaml": f"data: {{train: {train}, label: y}}\nparams: {{eta: 1e-2}}",
        "a.toml": f'[data]\ntrain = "{train}"\nlabel = "y"\n[params]\neta = 1e-2',
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    assert len({resolve(tmp_path / name).plan.signature() for name in texts}) == 1


def test_signature_follows_content_and_ignores_names_and_limits(tables, tmp_path):
    def signature(train, *overrides):
        return resolve({"data": {"train": train, "label": "y"}}, overrides).plan.signature()

    train = tables["regression"]["train"]
    frame = pd.read_csv(train, float_precision="round_trip")
    frame.to_parquet(tmp_path / "copy.parquet")
    outside = "name=a", "comment=b", "stop.trials=3", "resources.cpus=2", "search.iterations=2"
    assert signature(train) == signature(frame) == signature(tmp_path / "copy.parquet", *outside)
    assert signature(train) != signature(train, "search.seed=1")
    frame.loc[7, "age"] += 1
    assert signature(train) != signature(frame)


def test_time_limit_applies_only_when_nothing_else_bounds_the_study(tables):
    study = {"data": tables["binary"], "model": "lightgbm"}
    assert resolve({"data": tables["binary"]}).settings.stop.seconds is None  # A blend ends itself.
    assert resolve(study).settings.stop.seconds == 120
    assert resolve(study, ["stop.trials=4"]).settings.stop.seconds is None


def test_fixed_parameter_leaves_the_built_in_space_under_any_alias(tables):
    plan = resolve({"data": tables["binary"], "params": {"colsample_bytree": 0.7}}).plan
    assert "feature_fraction" not in plan.space
    assert {plan.training.choose(c)[1]["feature_fraction"] for c in plan.portfolio} == {0.7}


@pytest.mark.parametrize("file", CONFIGS, ids=lambda file: file.name)
def test_example_is_valid(file):
    if file.suffix != ".py":
        assert resolve(file).plan.space
    else:
        assert any(file.stem in other.read_text() for other in CONFIGS if other != file)


@given(
    algorithm=st.sampled_from(["bohb", "hyperband", "asha", "random", "gp"]),
    model=st.lists(st.sampled_from(BOOSTERS), min_size=1, unique=True),
    metric=st.sampled_from([("logloss", "min"), ("auc", "max"), ("accuracy", "max")]),
    budgets=st.lists(st.integers(1, 5000), min_size=2, max_size=2).map(sorted),
    trials=st.integers(1, 10**6),
    name=st.text(),
)
def test_any_valid_study_gives_the_plan_that_it_describes(
    algorithm, model, metric, budgets, trials, name
):
    search = {"algorithm": algorithm, "min_budget": budgets[0], "max_budget": budgets[1]}
    study = {"data": {"train": samples.frame("binary", 40, 0), "label": "y"}, "name": name}
    study |= {"model": model, "metric": metric[0], "search": search, "stop": {"trials": trials}}
    resolved = resolve(study)
    plan, settings = resolved.plan, resolved.settings
    assert plan.search.model_dump(include=set(search)) == search
    assert (list(plan.training.boosters), (plan.metric, plan.direction)) == (model, metric)
    assert (settings.name, settings.stop.trials, settings.stop.seconds) == (name, trials, None)
