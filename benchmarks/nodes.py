"""One job on three Ray nodes, each in a network namespace. It needs root, iproute2 and `weed`.

The nodes reach Redis and S3 on a fourth, and each has a folder of its own under Ray's one path.
"""

import json
import signal
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.large import tables
from coord.backend.journal import Replay
from coord.local import redis_binary
from coord.state import StudyState
from tests.support.rig import COORD, Fleet, wait_for

HUB = "10.78.0.9"
NODES = "10.78.0.1", "10.78.0.2", "10.78.0.3"
DATA = {"train": "s3://coord/train", "label": "y"}
ENV = {
    "COORD_STORE": "s3://coord/store",
    "AWS_ENDPOINT_URL": f"http://{HUB}:8333",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_EC2_METADATA_DISABLED": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",  # With 0, Ray refuses a second node.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": "test",
    "RAY_worker_niceness": "0",
    "COORD_LARGE_CELLS": "5e6",
}


def _ip(command: str) -> None:
    subprocess.run(["ip", *command.split()], check=True)


@contextmanager
def network() -> Iterator[list[list[str]]]:
    """Give the words that run a command on the hub, and then on each node. Nothing leads out."""
    names = [f"coord-{uuid.uuid4().hex[:6]}" for _ in range(1 + len(NODES))]
    hub, *spokes = names
    try:
        for name in names:
            _ip(f"netns add {name}")
            _ip(f"-n {name} link set lo up")
        _ip(f"-n {hub} link add lan up type bridge")
        _ip(f"-n {hub} address add {HUB}/24 dev lan")
        for node, name in enumerate(spokes):
            _ip(f"-n {hub} link add to{node} up master lan type veth peer name eth0 netns {name}")
            _ip(f"-n {name} address add {NODES[node]}/24 dev eth0")
            _ip(f"-n {name} link set eth0 up")
        yield [["ip", "netns", "exec", name] for name in names]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


class Site:
    """Redis, S3 and a coordinator on the hub, Ray on every node, and a worker on the first."""

    def __init__(self, fleet: Fleet, hub: list[str], hosts: list[list[str]]) -> None:
        self.fleet = fleet
        self.hub = hub
        self.hosts = hosts
        folder = fleet.folder
        fleet.use(f"unix://:pw@{folder}/redis")
        fleet.env["COORD_REDIS_URL"] = f"redis://:pw@{HUB}:6379"
        redis = [redis_binary.ensure(), "--bind", HUB, "--requirepass", "pw", "--save", ""]
        fleet.spawn([*hub, *redis, "--unixsocket", folder / "redis", "--set-proc-title", "no"])
        weed = ["weed", "server", "-s3", f"-ip={HUB}", f"-dir={folder}", "-master.telemetry=false"]
        fleet.spawn([*hub, *weed, "-master.volumeSizeLimitMB=512", "-volume.max=30"])
        fleet.spawn([*hub, COORD, "coordinator", "--wait", 60])
        train, _ = tables.long(folder, 600_000, 20)
        self.in_s3(f"s.makedirs('coord', True); s.put('{train}', 'coord/train', True)")
        (folder / "r").mkdir()
        for node in range(len(NODES)):
            self.join(node)
        self.worker = self.start_worker()

    def start_worker(self, *before: str) -> Any:
        options = ["--slots", 1, "--threads", 1, "--ray-address", f"{NODES[0]}:6379"]
        worker = self.on(0, [*before, COORD, "worker", *options])
        self.fleet.ready(worker)
        return worker

    def in_s3(self, code: str) -> None:
        """Run Python code on the hub, with S3 as `s`, until it works."""
        command = [sys.executable, "-c", f"import s3fs; s = s3fs.S3FileSystem(); {code}"]
        wait_for(lambda: not self.fleet.spawn([*self.hub, *command]).wait(), code)

    def on(self, node: int, command: list[Any]) -> Any:
        """Start a command on a node."""
        home = self.fleet.folder / f"node{node}"
        home.mkdir(exist_ok=True)
        (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        mount = ["sh", "-c", 'mount --bind "$HOME" r && exec "$@"', "sh"]
        env = {"HOME": str(home), "COORD_HOME": str(home / "coord"), "NODE": str(node)}
        return self.fleet.spawn([*self.hosts[node], *mount, *command], **env)

    def join(self, node: int) -> None:
        options = [
            f"--node-ip-address={NODES[node]}",
            "--num-cpus=1",
            "--object-store-memory=200000000",
        ]
        if node == 0:
            options += [
                "--head",
                "--include-dashboard=false",
                "--temp-dir",
                self.fleet.folder / "r",
            ]
        else:
            options.append(f"--address={NODES[0]}:6379")
        ray = self.on(node, [Path(sys.executable).with_name("ray"), "start", "--block", *options])
        wait_for(lambda: "Ray runtime started" in self.fleet.log(ray) or ray.poll(), "a Ray node")
        assert ray.poll() is None

    def kill(self, node: int) -> None:
        for process in self.fleet.processes():
            with suppress(psutil.Error):
                if process.environ().get("NODE") == str(node):
                    process.send_signal(signal.SIGKILL)

    def submit(self, model: str, actors: int, rounds: int, rate: float) -> Replay:
        study = {
            "data": DATA,
            "model": model,
            "params": {"learning_rate": rate},
            "space": {"actors": {"type": "choice", "values": [actors]}},
            "search": {"algorithm": "grid", "max_budget": rounds, "max_parallel": 1},
            "resources": {"placement": "strict_spread", "cpus": 1},
        }
        client = self.fleet.spawn([*self.hub, COORD, "submit", self.fleet.write(study), "--detach"])
        assert not client.wait(), self.fleet.log(client)
        return self.latest_study()

    def latest_study(self) -> Replay:
        return Replay(list(self.fleet.journal.names())[-1])

    def ended(self, study: Replay) -> StudyState:
        state = self.fleet.ended(study, 240)
        assert state.phase == "finished", state.ended
        return state


def measured(site: Site, model: str) -> dict[str, Any]:
    """Time a job's start by one round, compare one actor with three, and kill a node in a job."""
    start = site.ended(site.submit(model, 3, 1, 0.2)).best
    one, three = (site.ended(site.submit(model, actors, 30, 0.2)).best for actors in (1, 3))
    study = site.submit(model, 3, 60, 0.2)
    job = site.fleet.until(
        study, lambda state: next((j for j in state.running() if j.job.config), None)
    )
    key = f"coord/store/studies/{study.state.signature}/{job.job.id}/progress.json"
    site.in_s3(f"assert s.exists({key!r})")
    site.kill(2)
    site.join(2)
    last = site.ended(study).best
    return {
        "seconds_of_a_round": round(start.seconds, 2),
        "loss": {"one": one.result.value, "three": three.result.value},
        "after_a_kill": {
            "resumed_at": last.result.starts,
            "rounds": last.result.rounds,
            "attempt": last.attempt,
        },
        "its_loss": last.result.value,
    }


def spread_by_memory(site: Site) -> dict[str, Any]:
    """Run a study that asks for no actors on a worker with room for under a third of the bins."""
    site.worker.terminate()
    site.worker.wait()
    site.start_worker("env", "COORD_MEMORY_GB=0.1")
    file = site.fleet.write({"data": DATA, "search": {"max_budget": 5}, "stop": {"trials": 1}})
    assert not site.fleet.spawn([*site.hub, COORD, "submit", file]).wait()
    best = site.ended(site.latest_study()).best
    return {"rows": best.job.rows, "cpus": best.place.cpus}


def main() -> None:
    with (
        network() as (hub, *hosts),
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        Fleet(Path(folder), **ENV) as fleet,
    ):
        try:
            site = Site(fleet, hub, hosts)
            for model in sys.argv[1:] or ("lightgbm", "xgboost", "memory"):
                figures = spread_by_memory(site) if model == "memory" else measured(site, model)
                print(model, json.dumps(figures), flush=True)
        except (AssertionError, TimeoutError):
            for path in fleet.logs.values():
                print(path.name, path.read_text()[-600:], file=sys.stderr)
            raise


if __name__ == "__main__":
    main()
