"""Suggestions for misspelt names, and KEY=null."""

from pathlib import Path

import pytest

from coord.errors import InputError, meant
from coord.metrics.builtin import METRICS
from coord.planning import blend_choice, parameters
from coord.schema import Data, specfile

KNOWN = [
    *METRICS,
    *Data.model_fields,
    "max_depth",
    "lambda_l1",
    "x1",
    "day1.csv",
    "Gr\u00f6\u00dfe",
]


@pytest.mark.parametrize(
    ("typed", "right"),
    [
        *[("lable", "label"), ("wieght", "weight"), ("weights", "weight"), ("LogLoss", "logloss")],
        *[("log-loss", "logloss"), ("acuracy", "accuracy"), ("maxdepth", "max_depth")],
        *[("catagorical", "categorical"), ("rsme", "rmse"), ("GR\u00d6SSE", "Gr\u00f6\u00dfe")],
    ],
)
def test_slip_gets_its_name(typed, right):
    assert meant(typed, KNOWN) == right


@pytest.mark.parametrize(
    "typed",
    [
        "pr_auc",
        "class_weight",
        "mse",
        "smape",
        "map",
        "mdae",
        "f2",
        "rmspe",
        "min_depth",
        "lambda_l2",
        "x2",
        "day2.csv",
        "tree",
    ],
)
def test_word_that_means_another_thing_gets_none(typed):
    assert meant(typed, KNOWN) is None


def test_parameter_of_another_library_gets_no_suggestion():
    with pytest.raises(InputError, match='no parameter "class_weight". Remove it'):
        parameters.fixed({"class_weight": "balanced"}, ["lightgbm"])


def parsed(*overrides, **keys):
    raw = {"data": {"train": "t.csv", "weight": "w"}, "stop": {"seconds": 5}} | keys
    return specfile.parse(raw, overrides, "study", Path(), {}).spec


def test_key_in_the_wrong_section_is_placed():
    with pytest.raises(InputError, match='seconds: unknown key. Did you mean "stop.seconds"'):
        parsed(seconds=5)


def test_null_unsets_a_key_as_if_the_file_lacked_it():
    space = {"a": {"type": "int", "low": 1, "high": 2}}
    keys = {"model": "xgboost", "params": {"xgboost.eta": 1}, "space": space, "name": "n"}
    unset = [
        "model",
        "params.xgboost.eta",
        "space",
        "name",
        "data.weight",
        "stop.seconds",
        "final.refit",
    ]
    spec = parsed(*(f"{key}=null" for key in unset), **keys)
    assert blend_choice.is_blend(spec) and not spec.final.model_fields_set
    assert (spec.name, spec.data.weight, spec.stop.seconds, spec.params) == (None, None, None, {})


def test_null_in_quotes_is_text_and_a_misspelt_key_is_refused():
    assert parsed('data.weight="null"').data.weight == "null"
    with pytest.raises(InputError, match='stop.second: unknown key. Did you mean "seconds"'):
        parsed("stop.second=null")
