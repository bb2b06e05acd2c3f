import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from coord.client import resolve
from coord.planning import footprint

# The peak of a process that trains as a slot does.
TRAIN = """
import sys, numpy as np
sys.modules.update(sklearn=None, pandas=None)
from coord import boosters
from coord.schema import Training
from coord.storage import Matrix
training = Training.model_validate_json(sys.argv[1])
name, params = training.choose({})
x = np.random.default_rng(0).normal(size=(160, training.data.features))
params = boosters.module(name).complete(training, params)
binned = boosters.bin(name, training, params, [Matrix(x, x[:, :20].sum(axis=1))], 1)
boosters.start(name, params, [binned], None, 1, 0).step()
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""
# How much a process's peak grows while it trains and saves a model of 100,000 leaves.
SAVE = """
import lightgbm, numpy as np
from coord.boosters.lightgbm.models import Fitted
def peak():
    return int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
x = np.random.default_rng(0).normal(size=(20_000, 4))
params = {"num_leaves": 500, "min_data_in_leaf": 2, "verbosity": -1, "num_threads": 1}
booster = lightgbm.Booster(params, lightgbm.Dataset(x[:, 1:], x[:, 0]))
booster.update()
before = peak()
for _ in range(200):
    booster.update()
Fitted(booster, 1).save()
print(peak() - before)
"""
PARAMS = {"lightgbm": {"num_leaves": 100}, "xgboost": {}}


@pytest.mark.stack
def test_estimate_has_room_for_a_model_with_a_leaf_for_three_rows():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(375_000, 2))).add_prefix("c")
    data = {"train": frame, "label": "c0", "split": "random"}
    resolved = resolve({"data": data, "search": {"algorithm": "none"}})
    plan, dataset = resolved.plan, resolved.dataset
    assert plan.training.data.rows == 300_000
    for_model = footprint.per_slot(plan, dataset) - footprint.without_model(plan, dataset, ())
    saved = subprocess.run([sys.executable, "-c", SAVE], capture_output=True, check=True)
    assert 1 < for_model / (1024 * int(saved.stdout)) < 2


@pytest.mark.stack
@pytest.mark.parametrize("name", PARAMS)
def test_estimate_for_a_wide_table_is_within_a_factor_of_two(name):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3001))).add_prefix("c")
    study = {"data": {"train": frame, "label": "c0"}, "model": name, "params": PARAMS[name]}
    resolved = resolve(study | {"search": {"algorithm": "none"}})
    training = resolved.plan.training
    command = [sys.executable, "-c", TRAIN, training.model_dump_json()]
    peak = 1024 * int(subprocess.run(command, capture_output=True, check=True).stdout)
    assert peak > 2 * footprint.IDLE_SLOT
    assert 0.5 < footprint.per_slot(resolved.plan, resolved.dataset) / peak < 2
