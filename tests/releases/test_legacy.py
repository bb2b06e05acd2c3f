"""A study that was submitted without a fingerprint is found by its file, and by no other.

The fixture has the plans that early releases made, each with its encoding. Never regenerate it.
"""

import json
from pathlib import Path

import pandas as pd
import pytest

from coord.client import early_studies, resolve, resolve_file
from coord.data import splitting
from coord.schema import events, specfile
from coord.schema.spec import Final
from coord.storage import Store
from coord.upgrade import journal as upgrade
from tests.support import samples

FIXTURE = Path(__file__).parents[1] / "fixtures/early-studies.jsonl"
FRAME = samples.frame("binary", 200, 0)
DATA = {"data": {"train": FRAME, "label": "y"}}


@pytest.fixture
def store(tmp_path):
    return Store(str(tmp_path / "store"))


@pytest.fixture
def studies(store):
    by_signature = {}
    for line in map(json.loads, FIXTURE.read_text().splitlines()):
        event = {
            "kind": "submitted",
            "plan": line["plan"],
            "settings": {"sources": line["sources"]},
        }
        submitted = events.Submitted.model_validate(upgrade.submitted(event))
        assert submitted.plan.signature() == line["study"]
        store.write(submitted.plan.training.data.encoding_key, line["encoding"].encode())
        by_signature[line["study"]] = submitted
    return by_signature


@pytest.fixture
def matches(studies, store):
    def of(resolved):
        return [
            signature
            for signature, submitted in studies.items()
            if early_studies.find(resolved, [submitted], store)
        ]

    return of


@pytest.mark.parametrize(
    ("keys", "signatures"),
    [
        ({}, ["99b00e0a388faf28", "9e6a21a4e0d1f709"]),
        ({"model": ["xgboost", "lightgbm"]}, ["629971dda80a9eba", "fc475a1d03a6eec9"]),
        ({"model": "xgboost", "search": {"algorithm": "bohb"}}, ["babcbedd9e11ea45"]),
        ({"final": {"ensemble": 3}}, ["348059b61c868cea", "b7286911797c9c72"]),
    ],
)
def test_each_releases_study_is_found_and_no_other(matches, keys, signatures):
    assert matches(resolve(DATA | keys)) == signatures


def test_study_from_before_dates_had_parts_is_found(matches):
    frame = FRAME.assign(day=pd.date_range("2020-01-01", periods=200))
    assert matches(resolve({"data": {"train": frame, "label": "y"}})) == ["04f1d88c854c1958"]


def test_study_is_found_after_the_defaults_have_changed(matches, monkeypatch):
    monkeypatch.setattr(splitting, "VALID_SHARE", 0.3)
    study = specfile.load(DATA, ())
    vars(study.spec).update(model=["xgboost"], final=Final.model_construct(set(), ensemble=7))
    assert matches(resolve_file(study)) == ["99b00e0a388faf28", "9e6a21a4e0d1f709"]


def test_study_from_before_features_had_origins_is_found(matches):
    data = {"train": FRAME.assign(age=FRAME.age + 4 * 10**12, w=0.001), "label": "y", "weight": "w"}
    today = resolve({"data": data, "model": "xgboost"})
    assert today.dataset.encoding.has_origins
    assert matches(today) == ["18b698a827fac162"]


def test_study_whose_space_overrode_its_monotone_method_is_found(matches):
    params = {"monotone_constraints": {"age": 1}, "monotone_constraints_method": "advanced"}
    assert matches(resolve(DATA | {"params": params})) == ["e7f69994d5032986"]


@pytest.mark.parametrize(
    "override",
    [
        "data.label=member",
        "data.positive=no",
        "data.drop=noise",
        "data.categorical=age",
        "data.holdout=0.3",
        "data.folds=3",
        "params.max_bin=63",
        'space={"eta": {"type": "float", "low": 0.1, "high": 1}}',
        "metric=auc",
        "model=xgboost",
        "search.seed=1",
        "search.max_budget=50",
        "search.algorithm=asha",
        'search.start=[{"num_leaves": 4}]',
        "final.ensemble=2",
        "final.ensemble=auto",
        "final.refit=true",
        'final.costs={"false_positive": 1, "false_negative": 2}',
    ],
)
def test_changed_key_is_another_study(matches, override):
    assert not matches(resolve(DATA, ["model=lightgbm", override]))


def with_cell(row, column, value):
    frame = FRAME.copy()
    frame.loc[row, column] = value
    return frame


@pytest.mark.parametrize(
    "frame",
    [
        *(with_cell(row, "age", 17) for row in range(8)),  # Some of them are held out.
        with_cell(0, "y", "no" if FRAME.y[0] == "yes" else "yes"),
        with_cell(0, "city", "Rome"),
        FRAME.fillna({"city": "Rome"}),
        FRAME.assign(more=FRAME.noise.abs()),
        FRAME.drop(columns="noise"),
        FRAME.rename(columns={"noise": "hum"}),
        FRAME.iloc[:-1],
        FRAME.iloc[::-1],
    ],
)
def test_changed_table_is_another_study(matches, frame):
    assert not frame.equals(FRAME)
    assert not matches(resolve({"data": {"train": frame, "label": "y"}, "model": "lightgbm"}))


def test_study_of_todays_release_is_not_taken_for_an_early_one(store):
    single = resolve(DATA | {"model": "lightgbm", "final": {"refit": False}})
    single.upload(store)
    imported = events.Submitted(plan=single.plan, settings=single.settings)
    assert not early_studies.find(resolve(DATA), [imported], store)


GRADED = FRAME.assign(y=FRAME.age % 4, shop=FRAME.index // 5, day=FRAME.index % 50)
LAYOUTS = {
    "groups": {"data": {"group": "shop"}},
    "times": {"data": {"time": "day", "folds": 3}},
    "queries": {"data": {"group": "shop"}, "task": "ranking"},
    "absolute error": {"data": {"drop": "age"}, "metric": "mae"},
    "preprocessor": {"data": {"preprocessor": "early:doubled", "test": GRADED.assign(noise=0.5)}},
}
DOUBLED = "def doubled(x):\n    return x.assign(spend=2 * x.spend)\n"


def with_layout(name, train=GRADED):
    keys = LAYOUTS[name]
    data = {"train": train, "label": "y", "split": "random"} | keys["data"]
    return keys | {"data": data, "search": {"algorithm": "none"}}


@pytest.mark.parametrize(
    ("layout", "signature"),
    [
        ("groups", "01c0faaa1cc24a88"),
        ("times", "588587dc9f2ee95b"),
        ("queries", "9ec59f87c0bcfea2"),
        ("absolute error", "d9eb656385d31edd"),
    ],
)
def test_study_is_found_however_it_was_split_and_scored(matches, layout, signature):
    assert matches(resolve(with_layout(layout))) == [signature]


def test_other_groups_are_another_study_though_they_are_no_feature(matches):
    assert not matches(resolve(with_layout("groups", GRADED.assign(shop=GRADED.index // 4))))


def test_study_with_a_preprocessor_is_found_until_its_source_changes(
    matches, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "early.py").write_text(DOUBLED)
    assert matches(resolve(with_layout("preprocessor"))) == ["7f13f58ef05bde9b"]
    (tmp_path / "early.py").write_text(DOUBLED + "# Edited.\n")
    assert not matches(resolve(with_layout("preprocessor")))
