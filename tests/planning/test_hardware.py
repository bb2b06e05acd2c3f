"""What a booster would drop with several actors is refused at submit."""

import pytest

from coord.client import resolve
from coord.errors import InputError
from tests.support import samples

DATA = {"train": samples.frame("binary", 400, 0), "label": "y"}
GPU, ACTORS = {"gpus": 1}, {"actors": 2}
LINEAR = {"linear_tree": {"type": "choice", "values": [False, True]}}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"resources": ACTORS, "params": {"linear_tree": True}}, "params.linear_tree.*actors"),
        ({"resources": ACTORS, "params": {"linear_trees": True}}, "linear_tree.*actors"),
        ({"resources": ACTORS, "space": LINEAR}, "space.linear_tree.*actors"),
        ({"resources": GPU | ACTORS}, "lightgbm job on a GPU has one actor"),
        ({"model": "xgboost", "resources": ACTORS | {"gpus": 0.5}}, "cannot share a GPU"),
    ],
)
def test_refused(keys, expected):
    with pytest.raises(InputError, match=expected):
        resolve({"data": DATA, "model": "lightgbm"} | keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"resources": GPU},
        {"resources": ACTORS},
        {"model": "lightgbm", "resources": GPU},
        {"resources": GPU, "params": {"max_depth": 4, "linear_tree": True}},
        {"model": "xgboost", "resources": GPU | ACTORS, "params": {"max_depth": 4}},
        {"model": "xgboost", "resources": ACTORS | {"gpus": 0.5, "placement": "strict_spread"}},
    ],
)
def test_accepted(keys):
    assert resolve({"data": DATA} | keys).plan.params == keys.get("params", {})
