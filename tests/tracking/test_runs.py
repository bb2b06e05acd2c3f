"""Each job is logged once, and a deleted run does not end a study's tracking."""

from unittest import mock

import pytest

from coord.tracking import mlflow, wandb

INFO = {"study": "s", "submitted": 1.0, "name": None, "comment": None, "provenance": None}
INFO |= {"task": "binary", "metric": "logloss"}
JOB = {"trial": 1, "budget": 9, "state": "done", "config": {}, "metrics": {}, "value": 0.5}
JOB |= {"worker": None, "origin": None, "error": None}
JOB |= {"started": 1.0, "finished": 2.0, "cpu_seconds": 1.0}


@pytest.mark.slow
def test_folds_that_finish_after_a_pause_are_logged_once_each(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    from mlflow import MlflowClient

    for folds_so_far in 2, 4:
        tracker = mlflow.Tracker({"uri": "runs", "experiment": "e"}, tmp_path)
        tracker.on_start(INFO)
        for fold in range(folds_so_far):
            tracker.on_job(JOB | {"fold": fold})
    client = MlflowClient((tmp_path / "runs").as_uri())
    runs = client.search_runs([client.get_experiment_by_name("e").experiment_id])
    folds = [run.data.params["fold"] for run in runs if "coord.job" in run.data.tags]
    assert sorted(folds) == ["0", "1", "2", "3"]


@pytest.mark.slow
def test_study_whose_wandb_run_was_deleted_gets_a_new_one(tmp_path):
    from wandb.errors import CommError

    deleted = CommError("HTTP 409: run s-1000 was previously created and deleted")
    with mock.patch("wandb.init", side_effect=[deleted, mock.Mock(step=0)]) as init:
        wandb.Tracker({}, tmp_path).on_start(INFO)
    assert [call.kwargs["id"] for call in init.call_args_list] == ["s-1000", "s-1000-2"]
    with mock.patch("wandb.init", side_effect=CommError("no route")), pytest.raises(CommError):
        wandb.Tracker({}, tmp_path).on_start(INFO)
