import shutil
from unittest import mock

import pytest
from ray import tune

import coord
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
    probe = mock.patch.object(boosters, "probe_gpu", return_value="no CUDA")
    with probe, pytest.raises(InputError, match="lightgbm did not train on a GPU: no CUDA"):
        reported(tables["binary"], {}, on_gpu=True)


def test_trial_with_folds_goes_on_from_a_checkpoint_that_is_a_model(tables, tmp_path):
    def run(max_budget, start):
        def keep(values, checkpoint):
            shutil.copytree(checkpoint.path, tmp_path / str(values["rounds"]))

        search = {"algorithm": "asha", "min_budget": 3, "max_budget": max_budget}
        resolved = resolve({"data": tables["binary"] | {"folds": 2}, "search": search})
        with mock.patch.multiple(tune, get_checkpoint=lambda: start, report=keep):
            training.train({}, resolved.plan, resolved.dataset, 1, False)

    run(6, None)
    run(9, tune.Checkpoint(tmp_path / "6"))
    members = coord.load_model(tmp_path / "9").ensemble.members
    assert [member.fitted.booster.current_iteration() for member in members] == [9, 9]
