from unittest import mock

import pytest
from ray import tune

from coord import boosters
from coord.client import resolve
from coord.errors import InputError
from coord.tune import training


def reported(data, config, on_gpu=False):
    resolved = resolve({"data": data, "search": {"min_budget": 5, "max_budget": 2000}})
    with mock.patch.multiple(tune, get_checkpoint=lambda: None, report=(report := mock.Mock())):
        training.train(config, resolved.plan, resolved.dataset, 1, on_gpu)
    return [call.args[0] for call in report.call_args_list]


def test_trial_ends_when_the_booster_finds_no_more_splits(tables):
    rounds = [row["rounds"] for row in reported(tables["binary"], {"min_gain_to_split": 1e9})]
    assert rounds == [1]


def test_trial_ends_once_its_patience_has_passed_since_its_best_report(tables):
    rows = reported(tables["binary"], {"eta": 0.2})
    best = min(rows, key=lambda row: row["logloss"])
    assert [row["rounds"] for row in rows] == list(range(5, best["rounds"] + 31, 5))


def test_gpu_is_refused_when_the_workers_probe_fails(tables):
    probe = mock.patch.object(boosters.module("lightgbm"), "probe_gpu", return_value="no CUDA")
    with probe, pytest.raises(InputError, match="lightgbm did not train on a GPU: no CUDA"):
        reported(tables["binary"], {}, on_gpu=True)
