"""A study outlasts a failover, and the local stack a power cut and a full disk."""

import pytest

from coord.backend import Connection
from coord.backend.connection import Outage
from tests.support.machines import small_disk
from tests.support.proxy import Proxy
from tests.support.rig import Fleet, Machine, free_port, wait_for

pytestmark = pytest.mark.stack
BRIEF = {"model": "lightgbm", "search": {"algorithm": "random", "max_budget": 5}}


def test_study_ends_after_every_connection_goes_silent(fleet, tables):
    fleet.redis()
    direct = fleet.env["COORD_REDIS_URL"]
    with Proxy(fleet.port) as proxy:
        fleet.env["COORD_REDIS_URL"] = f"redis://127.0.0.1:{proxy.port}/0"
        fleet.coordinator()
        fleet.ready(fleet.worker("--slots", 1))
        fleet.env["COORD_REDIS_URL"] = direct
        study = BRIEF | {"data": tables["binary"], "stop": {"trials": 2}}
        assert fleet.ended(fleet.detach(study)).phase == "finished"
        proxy.silence()
        state = fleet.ended(fleet.detach(study | {"stop": {"trials": 4}, "metric": "auc"}), 200)
    assert state.phase == "finished" and len([j for j in state.search_jobs() if j.result]) == 4


def test_connection_leaves_a_redis_that_became_a_replica(fleet, tmp_path):
    (tmp_path / "other").mkdir()
    with Fleet(tmp_path / "other") as other, Proxy(fleet.port) as proxy:
        fleet.redis(), other.redis()
        connection = Connection(f"redis://127.0.0.1:{proxy.port}/0")
        connection.now()
        fleet.connection.redis.replicaof("127.0.0.1", free_port())
        proxy.target = other.port
        with pytest.raises(Outage, match="replica"), connection.explained() as client:
            client.set("key", "lost")
        with connection.explained() as client:
            client.set("key", "kept")
        assert other.connection.redis.get("key") == "kept"


def test_zeros_at_the_end_of_the_append_only_file_are_cut_off(machine, tables):
    file = machine.write(BRIEF | {"data": tables["binary"], "stop": {"trials": 3}})
    best = machine.json("submit", file)["best"]["value"]
    [path] = machine.home.glob("redis/appendonlydir/*.incr.aof")
    path.write_bytes(damaged := path.read_bytes()[:-777] + bytes(777))
    assert "ended in 777 zero bytes" in machine.run("submit", file).stderr
    assert machine.json("info", file)["best"]["value"] == best
    assert [copy.read_bytes() for copy in machine.home.glob("redis/*.damaged-*")] == [damaged]


def test_full_disk_is_named_and_no_stub_is_left(tmp_path, tables):
    with small_disk(tmp_path / "disk", 4) as disk, Machine(tmp_path) as machine:
        file = machine.write(BRIEF | {"data": tables["binary"], "stop": {"trials": 1}})
        machine.run("submit", file, COORD_HOME=str(disk))
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(2**23))
        said = machine.run("submit", file, "stop.trials=40", status=1, COORD_HOME=str(disk))
        assert "is full" in said.stderr
        machine.run("init", tables["binary"]["train"], "--out", disk / "s.json", status=2)
        assert not list(disk.glob("*s.json*"))
        said = machine.run("run", file, "--out", disk / "ran", status=1)
        assert "No space left" in said.stderr and not (disk / "ran").exists()
        (disk / "filler").unlink()
        machine.run("submit", file, "stop.trials=2", COORD_HOME=str(disk))
        wait_for(lambda: not machine.processes(), "the stack to stop")
