"""`submit` on a machine with nothing running."""

import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from coord.errors import CoordError
from coord.local import children, redis_binary
from tests.support import no_prctl
from tests.support.rig import COORD, wait_for

pytestmark = pytest.mark.stack

WITHOUT_PRCTL = sys.executable, no_prctl.__file__


def done(machine, study):
    return [row for row in machine.json("trials", study) if row["state"] == "done"]


def running_study(machine, tables, prefix=(), algorithm="asha"):
    search = {"algorithm": algorithm, "min_budget": 20, "max_budget": 180}
    study = {"name": "s", "data": tables["binary"], "search": search, "stop": {"trials": 30}}
    file = machine.write(study)
    process = machine.spawn([*prefix, COORD, "submit", file])
    wait_for(lambda: "best logloss" in machine.log(process), "a first result")
    return file, process


def test_after_kill_9_of_everything_the_same_command_goes_on(machine, tables):
    file, _ = running_study(machine, tables, algorithm="bohb")
    before = done(machine, "s")
    for process in machine.processes():
        process.suspend()
    machine.kill_all()
    assert machine.json("info", "s")["state"] == "queued"
    info = machine.json("submit", file)
    assert not machine.processes()
    after = done(machine, "s")
    assert 0 < len(before) < len(after) and all(row in after for row in before)
    assert max(Counter((str(row["config"]), row["budget"]) for row in after).values()) == 1
    assert (info["state"], info["counts"]["trials"]) == ("finished", 30)

    (machine.folder / "home/logs/worker.log").unlink()
    assert machine.json("submit", file) == info
    assert not (machine.folder / "home/logs/worker.log").exists()


@pytest.mark.parametrize("victim", ["submit", "supervisor"])
def test_stack_is_private_and_without_prctl_no_process_outlives_a_killed_one(
    machine, tables, victim
):
    umask = os.umask(0)
    try:
        _, process = running_study(machine, tables, WITHOUT_PRCTL)
    finally:
        os.umask(umask)
    for name in "", "store", "stack", "stack/redis":
        assert (machine.folder / "home" / name).stat().st_mode & 0o077 == 0, name
    assert {"redis-server", "raylet", "ray::Slot"} <= {p.name() for p in machine.processes()}
    submit = psutil.Process(process.pid)
    (submit if victim == "submit" else submit.children()[0]).kill()
    wait_for(lambda: not machine.processes(), "every process to end", 15)
    assert done(machine, "s")


def test_next_command_ends_what_a_supervisor_and_its_reaper_leave(machine):
    assert machine.spawn([*WITHOUT_PRCTL, COORD, "up"]).wait(90) == 0
    commands = {process: " ".join(process.cmdline()) for process in machine.processes()}
    [supervisor] = [one for one, line in commands.items() if "local.supervisor" in line]
    [reaper] = [one for one in supervisor.children() if "local.reaper" in commands[one]]
    supervisor.suspend()
    reaper.kill()
    supervisor.kill()
    wait_for(lambda: supervisor not in machine.processes(), "the supervisor to end")
    assert {"redis-server", "raylet"} <= {process.name() for process in machine.processes()}
    machine.run("down")
    wait_for(lambda: not machine.processes(), "every process to end", 15)


def test_ctrl_c_pauses_the_study_and_the_next_one_does_not_wake_it(machine, tables):
    _, process = running_study(machine, tables)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(60) == 130
    assert "Traceback" not in machine.log(process) and not machine.processes()
    before = machine.json("trials", "s")
    other = machine.write({"data": tables["binary"], "stop": {"trials": 2}})
    machine.run("submit", other, "--detach")
    wait_for(lambda: not machine.processes(), "the detached study to end")
    assert machine.json("info", other)["state"] == "finished"
    assert machine.json("trials", "s") == before


def test_study_from_python_runs_on_when_its_handle_is_dropped(machine, tables):
    code = (
        "import gc, sys, time, coord; coord.submit(sys.argv[1]); gc.collect()\n"
        "while coord.load_study('s').state != 'finished': time.sleep(0.2)"
    )
    file = machine.write({"name": "s", "data": tables["binary"], "stop": {"trials": 1}})
    assert machine.spawn([sys.executable, "-c", code, file]).wait(90) == 0
    wait_for(lambda: not machine.processes(), "every process to end", 15)


def test_stack_restarts_its_killed_parts(machine, tables):
    _, process = running_study(machine, tables, WITHOUT_PRCTL)
    for part in psutil.Process(process.pid).children()[0].children():
        part.kill()
    assert process.wait(120) == 0, machine.log(process)
    assert machine.json("info", "s")["counts"]["failed"] == 0
    wait_for(lambda: not machine.processes(), "every process to end", 15)


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_study_in_a_folder_with_its_own_workers_touches_only_loopback(machine, tables):
    for package in "workers", "coordinator":
        (machine.folder / package).mkdir()
        (machine.folder / package / "__init__.py").write_text("raise SystemExit('not ours')")
    binary = Path(redis_binary.ensure())
    home = machine.folder / "user"
    home.mkdir()
    env = {k: v for k, v in machine.env.items() if not k.startswith("RAY_")}
    env |= {"HOME": str(home), "PATH": f"{binary.parent}:{env['PATH']}"}
    trace = machine.folder / "trace"
    calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
    command = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        calls,
        "-s",
        "0",
        "-o",
        trace,
        COORD,
        "submit",
    ]
    file = machine.write({"data": tables["binary"], "stop": {"trials": 3}})
    subprocess.run([*command, file], cwd=machine.folder, env=env, check=True)
    found = re.findall(r'(\w+)\(.*(?:inet_addr\(|AF_INET6, )"([^"]+)"', trace.read_text())
    contacted = {address for call, address in found if call != "bind"}
    assert contacted and contacted <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in trace.read_text()
    assert not list(home.iterdir())


@pytest.mark.parametrize("override", ["data.label=Y", "data.train=x.csv", "stop.seconds=-1"])
def test_bad_input_exits_2_before_any_process_starts(machine, tables, override):
    file = machine.write({"data": tables["binary"]})
    refused = machine.run("submit", file, override, "--json", status=2, apart=True)
    assert refused.stderr.splitlines()[-1].startswith(f"{file}: {override.partition('=')[0]}: ")
    assert not refused.stdout and not (machine.folder / "home").exists()


def test_failed_redis_install_gives_the_apt_and_brew_commands(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "file").touch()
    monkeypatch.setattr(redis_binary, "_prefix", lambda: tmp_path / "file/coord/redis")
    with pytest.raises(CoordError, match=r"apt-get install redis-server.*brew install redis"):
        redis_binary.ensure()


def test_too_old_a_redis_is_passed_over(tmp_path, monkeypatch):
    for folder, version in ("old", "6.0.16"), ("new", "7.0.15"):
        (binary := tmp_path / folder / "redis-server").parent.mkdir()
        binary.write_text(f"#!/bin/sh\necho Redis server v={version} sha=00000000:0\n")
        binary.chmod(0o755)
    monkeypatch.setattr(redis_binary, "_prefix", lambda: tmp_path / "cache")
    monkeypatch.setenv("PATH", f"{tmp_path / 'old'}:{tmp_path / 'new'}")
    assert redis_binary.find() == str(tmp_path / "new/redis-server")
    monkeypatch.setenv("PATH", str(tmp_path / "old"))
    assert redis_binary.find() is None


def test_service_that_dies_slowly_at_each_start_is_given_up(tmp_path, monkeypatch):
    clock = itertools.count(step=35)
    monkeypatch.setattr(children, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    child = children.Child(["sh", "-c", "echo no Ray; exit 1"], tmp_path / "worker.log", os.environ)
    with pytest.raises(CoordError, match=r"(?s)The local worker cannot run.*no Ray"):
        for _ in range(10):
            child.process.wait()
            child.restart()
