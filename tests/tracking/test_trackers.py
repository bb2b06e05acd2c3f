"""Real MLflow and wandb, and trackers that fail or hang."""

import json
import socket
import struct
import threading
from pathlib import Path

import pytest

import coord
from tests.support.machines import echo_study

pytestmark = pytest.mark.stack

FLAKY = '[ $1 != 3 ] || exit 1; echo "loss=0.$1"'


def wandb_history(file):
    """An offline run is a LevelDB log of protocol buffers."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, parts, rows = file.read_bytes(), 7, b"", []
    while at + 7 <= len(content):
        if (left := -at % 32768) and left < 7:
            at += left
        _, size, kind = struct.unpack_from("<IHB", content, at)
        parts, at = parts + content[at + 7 : at + 7 + size], at + 7 + size
        if kind in (1, 4):  # A whole record, or the last part of one.
            items, parts = Record.FromString(parts).history.item, b""
            rows += [{i.key or ".".join(i.nested_key): json.loads(i.value_json) for i in items}]
    return [row for row in rows if row]


def test_mlflow_and_wandb_hold_the_values_of_trials(warm, tmp_path, monkeypatch):
    homes = {f"WANDB_{kind}_DIR": str(tmp_path / kind) for kind in ("CACHE", "CONFIG", "DATA")}
    file = warm.write(echo_study(tmp_path.name, 5, FLAKY))
    untracked = warm.json("submit", file)["study"]
    mlflow, wandb = 'track.mlflow={"uri": "runs", "experiment": "e"}', "track.wandb.mode=offline"
    warm.run("submit", file, mlflow)
    shown = warm.run("submit", file, mlflow, wandb, "stop.trials=9", "--json", **homes)
    assert json.loads(shown.stdout)["study"] == untracked and "track." not in shown.stderr
    rows = warm.json("trials", file)
    expected = {(r["trial"], r["budget"], r["config"]["x"], r["value"]) for r in rows}
    assert len(expected) == 9 and None in {row["value"] for row in rows}

    [run] = Path("wandb").glob("offline-run-*/*.wandb")
    logged = [(r["trial"], r["budget"], r["config/x"], r.get("value")) for r in wandb_history(run)]
    assert len(logged) == 9 and set(logged) == expected

    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    from mlflow import MlflowClient

    client = MlflowClient((tmp_path / "runs").as_uri())
    runs = [
        run.data for run in client.search_runs([client.get_experiment_by_name("e").experiment_id])
    ]
    [parent] = [run for run in runs if "coord.study" in run.tags]
    jobs = [
        (*(int(r.params[k]) for k in ("trial", "budget", "x")), r.metrics.get("value"))
        for r in runs
        if r is not parent
    ]
    assert len(jobs) == 9 and set(jobs) == expected
    assert parent.metrics["best/value"] == 0.1


def test_tracker_that_hangs_or_fails_leaves_the_study_whole(warm, tmp_path):
    Path("wall").touch()
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        track = {"mlflow": {"uri": f"http://127.0.0.1:{deaf.getsockname()[1]}"}}
        track["wandb"] = {"mode": "offline", "dir": "wall/in"}
        file = warm.write(echo_study(tmp_path.name, 3, track=track))
        shown = warm.run("submit", file, "--json", COORD_TRACKER_SECONDS="6", NO_PROXY="*")
    assert json.loads(shown.stdout)["counts"]["done"] == 3
    assert "track.mlflow did not answer for 6 s" in shown.stderr and "track.wandb " in shown.stderr
    assert not [p for p in warm.processes() if "coord.tracking" in p.cmdline()]


def test_callbacks_hear_every_job_while_others_raise_or_hang(warm, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("COORD_TRACKER_SECONDS", "1")
    rows, ends, release = [], [], threading.Event()

    class Listener:
        def on_end(self, info):
            ends.append(info["state"])

    callbacks = [lambda row: 1 / 0, lambda row: release.wait(), rows.append, Listener()]
    study = coord.submit(echo_study(tmp_path.name, 9, FLAKY), callbacks=callbacks).wait()
    release.set()
    assert sorted(rows, key=lambda row: row["trial"]) == warm.json("trials", study.signature)
    assert ends == ["finished"]
    assert "ZeroDivisionError" in caplog.text and "did not answer" in caplog.text
