"""The private names that the `compat` modules patch are still there, and still used."""

import inspect

import lightgbm
import lightgbm_ray
import pytest
import xgboost_ray
from ray._private.node import Node

from coord.boosters.lightgbm import compat as lightgbm_compat
from workers import compat


def is_defined_and_called(owner, name):
    source = inspect.getsource(owner)
    return hasattr(owner, name) and source.count(f"{name}(") > source.count(f"def {name}(")


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        *((Node, starter) for starter in compat.UNUSED_STARTERS),
        (xgboost_ray.main, "_create_placement_group"),
        (lightgbm_ray.main, "_create_placement_group"),
        (xgboost_ray.main, "_start_rabit_tracker"),
        (xgboost_ray.main, "_stop_rabit_tracker"),
        (lightgbm.Dataset, "_set_init_score_by_predictor"),
    ],
)
def test_library_calls_the_name_that_is_patched(owner, name):
    assert is_defined_and_called(owner, name)


def test_lightgbm_lists_its_aliases():
    assert "eta" in lightgbm_compat.aliases()["learning_rate"]
