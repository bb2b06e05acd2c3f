"""A study that was submitted without a fingerprint is found by its file."""

import pandas as pd
import pytest

from coord.client import resolve, resolve_file
from coord.schema import specfile
from coord.schema.spec import Final
from tests.support import samples

FRAME = samples.frame("binary", 200, 0)
DATA = {"data": {"train": FRAME, "label": "y"}}


@pytest.mark.parametrize(
    ("keys", "signatures"),
    [
        ({}, ["99b00e0a388faf28", "9e6a21a4e0d1f709"]),
        ({"model": ["xgboost", "lightgbm"]}, ["629971dda80a9eba", "fc475a1d03a6eec9"]),
        ({"model": "xgboost", "search": {"algorithm": "bohb"}}, ["babcbedd9e11ea45"]),
        ({"final": {"ensemble": 3}}, ["348059b61c868cea", "b7286911797c9c72"]),
    ],
)
def test_each_releases_signature_is_found_and_the_newest_first(keys, signatures):
    resolved = resolve(DATA | keys)
    for place, signature in enumerate(signatures):
        assert resolved.among(signatures[place:].copy).plan.signature() == signature
    assert resolved.among(lambda: {"0" * 16}) is resolved


def test_study_from_before_dates_had_parts_is_found_with_its_data():
    frame = FRAME.assign(day=pd.date_range("2020-01-01", periods=200))
    found = resolve({"data": {"train": frame, "label": "y"}}).among(lambda: {"04f1d88c854c1958"})
    assert found.plan.signature() == "04f1d88c854c1958"
    assert found.dataset.plan() == found.plan.training.data


def test_study_is_found_after_the_default_model_has_changed():
    study = specfile.load(DATA, ())
    vars(study.spec).update(model=["xgboost"], final=Final.model_construct(set(), ensemble=7))
    resolved = resolve_file(study)
    assert resolved.plan.signature() != "99b00e0a388faf28"
    assert resolved.among(lambda: {"99b00e0a388faf28"}).plan.signature() == "99b00e0a388faf28"


def test_study_from_before_features_had_origins_is_found_with_its_data():
    data = {"train": FRAME.assign(age=FRAME.age + 4 * 10**12, w=0.001), "label": "y", "weight": "w"}
    today = resolve({"data": data, "model": "xgboost"})
    found = today.among(lambda: {"18b698a827fac162"})
    assert today.dataset.encoding.has_origins and not found.dataset.encoding.has_origins
    assert found.plan.signature() == "18b698a827fac162"


def test_study_whose_space_overrode_its_monotone_method_is_found():
    params = {"monotone_constraints": {"age": 1}, "monotone_constraints_method": "advanced"}
    found = resolve(DATA | {"params": params}).among(lambda: {"e7f69994d5032986"})
    assert found.plan.signature() == "e7f69994d5032986"
