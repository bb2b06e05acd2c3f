"""The Procfile, and workers on other hosts that share only Redis and S3."""

import os
import shutil
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from coord.backend.journal import Replay
from coord.local import redis_binary
from tests.support import samples
from tests.support.machines import Fleet
from tests.support.rig import COORD, free_port, wait_for

pytestmark = pytest.mark.stack

HAS_GPU = bool(shutil.which("nvidia-smi")) and not subprocess.run(["nvidia-smi", "-L"]).returncode


def test_procfile_runs_a_study_with_or_without_a_gpu(fleet, tables):
    shutil.copy(Path(__file__).parents[2] / "Procfile", fleet.folder)
    ports = {"REDIS_PORT": fleet.port, "METRICS_PORT": free_port(), "FLOWER_PORT": free_port()}
    scripts = Path(sys.executable).parent
    honcho = fleet.spawn(
        [scripts / "honcho", "start"],
        PATH=f"{scripts}:{os.environ['PATH']}",
        **{name: str(port) for name, port in ports.items()},
    )
    wait_for(fleet.roster.workers, "a worker")
    file = fleet.write({"data": tables["binary"], "stop": {"trials": 3}})
    assert fleet.json("submit", file)["state"] == "finished"
    assert honcho.poll() is None and "Flower is at" in fleet.log(honcho)
    assert HAS_GPU or "needs 1 GPU(s) and finds 0" in fleet.log(honcho)
    honcho.terminate()
    wait_for(lambda: not fleet.processes(), "every process to end")


@pytest.mark.skipif(HAS_GPU, reason="this machine has a GPU")
def test_gpu_worker_refuses_to_start_when_its_probe_lands_on_the_cpu(fleet):
    fleet.redis()
    refused = fleet.run("worker", "--pool", "gpu", status=2, apart=True, CUDA_VISIBLE_DEVICES="0")
    assert "xgboost: it fell back to the CPU" in refused.stderr
    assert len(fleet.processes()) == 1


@pytest.fixture
def hosts():
    """Three network namespaces: a hub, and two that each reach only the hub, at 10.77.0.1."""
    if os.geteuid() or not shutil.which("ip") or not shutil.which("weed"):
        pytest.skip("needs root, iproute2 and SeaweedFS's `weed`")
    hub, *spokes = names = [f"coord-{uuid.uuid4().hex[:6]}" for _ in range(3)]

    def ip(command):
        subprocess.run(["ip", *command.split()], check=True)

    try:
        for name in names:
            if subprocess.run(["ip", "netns", "add", name], check=False).returncode:
                pytest.skip("this machine allows no network namespaces")
            ip(f"-n {name} link set lo up")
        ip(f"-n {hub} address add 10.77.0.1/32 dev lo")
        for n, name in enumerate(spokes, 1):
            ip(f"-n {hub} link add to{n} type veth peer name eth0 netns {name}")
            ip(f"-n {hub} address add 10.77.{n}.1/24 dev to{n}")
            ip(f"-n {hub} link set to{n} up")
            ip(f"-n {name} address add 10.77.{n}.2/24 dev eth0")
            ip(f"-n {name} link set eth0 up")
            ip(f"-n {name} route add 10.77.0.1 via 10.77.{n}.1")
        yield [["ip", "netns", "exec", name] for name in names]
    finally:
        for name in names:
            with suppress(subprocess.CalledProcessError):
                ip(f"netns delete {name}")


def test_workers_on_two_hosts_share_only_redis_and_s3(hosts, tmp_path, tables):
    hub, first, second = hosts
    s3 = {
        "COORD_STORE": "s3://coord/store",
        "AWS_ENDPOINT_URL": "http://10.77.0.1:8333",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with Fleet(tmp_path, **s3) as fleet:
        socket = Path(f"/tmp/coord-{uuid.uuid4().hex[:8]}.sock")  # For this test to look in.
        fleet.use(f"unix://:pw@{socket}")
        fleet.env["COORD_REDIS_URL"] = "redis://:pw@10.77.0.1:6379"
        redis = [redis_binary.ensure(), "--bind", "10.77.0.1", "--requirepass", "pw"]
        fleet.spawn([*hub, *redis, "--unixsocket", socket, "--save", ""])
        weed = ["weed", "server", "-s3", "-ip=10.77.0.1", f"-dir={tmp_path}"]
        fleet.spawn([*hub, *weed, "-master.volumeSizeLimitMB=64", "-master.telemetry=false"])
        fleet.spawn([*hub, COORD, "coordinator", "--wait", 60])

        def on_hub(*command):
            return subprocess.run([*hub, *command], env=fleet.env, cwd=tmp_path, check=False)

        bucket = "import s3fs; s = s3fs.S3FileSystem(); s.makedirs('coord', True); "
        bucket += "s.pipe('coord/a', b'a')"
        wait_for(lambda: not on_hub(sys.executable, "-c", bucket).returncode, "S3")

        def worker(host, name):
            options = ["--slots", 1, "--threads", 1, "--name", name]
            home = str(tmp_path / name)
            return fleet.ready(fleet.spawn([*host, COORD, "worker", *options], COORD_HOME=home))

        early = worker(first, "early")
        search = {"algorithm": "hyperband", "min_budget": 3, "max_budget": 81}
        file = fleet.write({"data": tables["binary"], "search": search, "stop": {"seconds": 900}})
        assert not on_hub(COORD, "submit", file, "--detach").returncode
        [study] = map(Replay, fleet.journal.names())
        fleet.until(study, lambda state: state.best)
        late = worker(second, "late")

        def crossed(state):
            """The hosts that have resumed a checkpoint which the other wrote."""
            resumed = [
                job for job in state.search_jobs() if job.outcome and job.outcome.resumed_from
            ]
            parents = [state.jobs[f"{job.job.trial}-{job.job.parent.budget}"] for job in resumed]
            return {j.worker for j, p in zip(resumed, parents, strict=True) if j.worker != p.worker}

        fleet.until(study, lambda state: crossed(state) == {early, late})
        assert not on_hub(COORD, "submit", file, "stop.seconds=1").returncode
        valid = tables["binary"]["valid"]
        assert not on_hub(COORD, "predict", file, valid, "--out", "out.csv").returncode
        state = fleet.ended(study)
        assert (state.phase, state.failures) == ("finished", [])
        loss = samples.loss(tmp_path / "out.csv", valid)
        assert loss == pytest.approx(state.best.result.value, abs=1e-6)
        assert list((tmp_path / "late/cache").iterdir()) and not (tmp_path / "home/store").exists()
    socket.unlink()
