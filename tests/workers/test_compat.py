"""The private names that the `compat` modules patch are still there, and still used."""

import inspect

import lightgbm
import lightgbm_ray
import numpy as np
import pytest
import xgboost_ray
from ray._private import services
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
        (lightgbm.Dataset, "_set_init_score_by_predictor"),
        (xgboost_ray.main.RayXGBoostActor, "_save_checkpoint_callback"),
    ],
)
def test_library_calls_the_name_that_is_patched(owner, name):
    assert is_defined_and_called(owner, name)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (lightgbm_ray.main, "_create_placement_group"),
        (xgboost_ray.main, "_create_placement_group"),
        (xgboost_ray.main, "_start_rabit_tracker"),
        (xgboost_ray.main, "_stop_rabit_tracker"),
        (xgboost_ray.main, "_RabitContext"),
    ],
)
def test_library_for_ray_looks_up_the_name_that_is_patched(module, name):
    assert hasattr(module, name) and f" {name}(" in inspect.getsource(module).replace("def ", "def")


def test_raylet_is_given_the_agents_commands_that_are_replaced():
    source = inspect.getsource(services.start_raylet)
    options = compat.DASHBOARD_AGENT, compat.RUNTIME_AGENT, "--session_dir", "--node_id"
    assert all(f"{option}=" in source for option in options) and "start_ray_process(" in source


def test_lightgbm_lists_its_aliases():
    assert "eta" in lightgbm_compat.aliases()["learning_rate"]


@pytest.mark.parametrize(("leaves", "rounds"), [(4, 3), (4000, 8)])
def test_model_is_saved_as_lightgbm_saves_it(leaves, rounds):
    x = np.random.default_rng(0).random((8000, 2))
    params = {"num_leaves": leaves, "min_data_in_leaf": 1, "min_data_in_bin": 1, "verbosity": -1}
    params["num_threads"] = 1  # Two would wait for each other at every leaf.
    booster = lightgbm.train(params, lightgbm.Dataset(x[:, :1] * x, x.sum(axis=1)), 10)
    assert lightgbm_compat.model_text(booster, rounds).decode() == booster.model_to_string(rounds)
