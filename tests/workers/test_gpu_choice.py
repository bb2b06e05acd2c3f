"""A job that a GPU would fail on trains on its worker's CPU."""

from dataclasses import replace

import pytest

from coord.client import resolve
from coord.schema import TrialJob
from coord.storage import Store
from tests.support import samples
from workers.assignment import Assignment
from workers.engines import gpus

DEVICES = {"lightgbm": {"device_type": "cuda"}, "xgboost": {"device": "cuda"}}


def task_of(folder, model, categories):
    frame = samples.frame("binary", 3000, 0)
    frame["shop"] = [f"shop {row % categories}" for row in range(len(frame))]
    resolved = resolve({"data": {"train": frame, "label": "y"}, "model": model})
    resolved.upload(Store(str(folder)))
    job = TrialJob(id="0", trial=0, budget=1)
    return Assignment("", resolved.plan, job, 1, str(folder), devices=DEVICES)


@pytest.mark.parametrize(
    ("model", "categories", "changes", "uses_gpu"),
    [
        ("lightgbm", 32, {}, True),
        ("lightgbm", 33, {}, False),
        ("lightgbm", 300, {}, False),
        ("lightgbm", 3, {"actors": 2}, False),
        ("xgboost", 300, {"actors": 2}, True),
        ("xgboost", 3, {"is_tight": True}, False),
    ],
)
def test_job_uses_the_gpu_only_where_that_works(tmp_path, model, categories, changes, uses_gpu):
    task = replace(task_of(tmp_path, model, categories), **changes)
    assert bool(gpus.usable(task)) == uses_gpu
