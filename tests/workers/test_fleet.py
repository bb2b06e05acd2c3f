"""Studies on a fleet that was started by hand, with a password and TLS."""

import base64
import json
import shutil
import subprocess
import urllib.error
import urllib.request

import psutil
import pytest

from coord.backend import broker
from coord.base import environment
from coord.schema import events
from tests.support import trials
from tests.support.machines import Fleet, idle_worker
from tests.support.rig import COORD, free_port, wait_for

PASSWORD = "s3cr3t-pw"
pytestmark = [
    pytest.mark.stack,
    pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed"),
]


def certificate(folder, name):
    key, cert = folder / f"{name}.key", folder / f"{name}.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject]
    subprocess.run([*command, "-keyout", key, "-out", cert], check=True, capture_output=True)
    return key, cert


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    env = {"COORD_LEASE_SECONDS": "4"}
    with Fleet(tmp_path_factory.mktemp("fleet"), **env) as fleet:
        key, cert = certificate(fleet.folder, "redis")
        fleet.redis_options = [
            *("--bind", "127.0.0.1", "--port", 0, "--tls-port", fleet.port),
            *("--tls-key-file", key, "--tls-cert-file", cert, "--tls-auth-clients", "no"),
            *("--requirepass", PASSWORD),
        ]
        fleet.use(f"rediss://:{PASSWORD}@127.0.0.1:{fleet.port}/1?ssl_ca_certs={cert}")
        trials.install(fleet.folder)
        fleet.redis()
        fleet.metrics_port = free_port()
        fleet.coordinator("--metrics-port", fleet.metrics_port)
        workers = fleet.worker("--slots", 1), fleet.worker("--pool", "code", "--allow-code")
        fleet.cpu_worker, fleet.code_worker = map(fleet.ready, workers)
        fleet.roster.reserve("code", [])
        yield fleet


def code_study(stop, seed, **params):
    return trials.study("random", stop, seed, **params) | {"resources": {"pool": "code"}}


def get(port, path, login=None):
    headers = {"Authorization": f"Basic {base64.b64encode(login).decode()}"} if login else {}
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(request, timeout=20) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""
    except OSError:
        return None


def test_jobs_go_to_their_pool_and_a_gpu_study_waits_and_says_why(shared, tables):
    study = {"data": tables["binary"], "stop": {"trials": 3}}
    gpu = shared.detach(study | {"resources": {"gpus": 1}, "search": {"seed": 1}})
    cpu, code = shared.detach(study), shared.detach(code_study({"trials": 3}, 0))
    assert {job.worker for job in shared.ended(cpu).jobs.values()} == {shared.cpu_worker}
    assert {job.worker for job in shared.ended(code).jobs.values()} == {shared.code_worker}
    info = shared.json("info", gpu.state.signature)
    assert (info["state"], info["counts"]["queued"], info["counts"]["done"]) == ("queued", 1, 0)
    assert "coord worker --pool gpu" in info["waiting"]
    assert "coord worker --pool gpu" in shared.run("doctor").stdout
    metrics = get(shared.metrics_port, "/metrics")[1]
    assert 'coord_queue_depth{pool="gpu"} 1.0' in metrics
    assert 'coord_workers_wanted{pool="gpu"} 1.0' in metrics
    assert 'coord_slots{pool="cpu"} 1.0' in metrics
    assert [w["pool"] for w in shared.json("workers")] == ["code", "cpu"]

    # The same study, sent to a pool that has a worker.
    assert shared.ended(shared.detach(study | {"search": {"seed": 1}})).phase == "finished"


@pytest.mark.parametrize("kind", ["function", "command"])
def test_worker_without_allow_code_runs_none(shared, kind):
    log = shared.folder / "ran"
    spec = trials.study("random", {"trials": 1}, 1, log=str(log))
    study = shared.detach(
        spec | ({"trial": {"command": ["touch", str(log)]}} if kind == "command" else {})
    )
    queued = shared.until(study, lambda state: state.open)
    assert "--allow-code" in shared.json("info", study.state.signature)["waiting"]
    shared.run("cancel", study.state.signature)
    assert [job.attempt for job in shared.ended(study).jobs.values()] == [0]
    assert not queued and not log.exists()


def test_worker_passes_on_a_job_that_only_another_in_its_pool_may_run(shared):
    strict = shared.worker("--pool", "code")
    shared.ready(strict)
    state = shared.ended(shared.detach(code_study({"trials": 12}, 7)))
    strict.terminate()
    assert {job.worker for job in state.jobs.values()} == {shared.code_worker}
    assert strict.wait(60) == 0 and "ERROR" not in shared.log(strict)


def test_request_that_no_worker_can_hold_is_an_error(shared, tables):
    file = shared.write({"data": tables["binary"], "resources": {"cpus": 4096}})
    assert "can hold 1 actor(s) with 4096 CPU" in shared.run("submit", file, status=2).stderr


@pytest.mark.skipif(environment.usable_cores() < 2, reason="needs two cores")
def test_openmp_has_the_threads_that_a_job_asks_for(shared):
    for cpus in 1, 2:  # The second study finds OpenMP loaded.
        study = code_study({"trials": 1}, 20 + cpus)
        study["trial"]["function"], study["resources"]["cpus"] = "trials:openmp_threads", cpus
        assert shared.ended(shared.detach(study)).best.result.value == cpus


def test_long_job_runs_once_and_celery_holds_no_copy_to_deliver_again(shared):
    log = shared.folder / "long"
    study = shared.detach(code_study({"trials": 1}, 2, seconds=9, log=str(log)))
    [job] = shared.until(study, lambda state: state.running())
    # The visibility timeout works on these keys.
    assert not shared.connection.redis.keys("*unacked*")
    message = vars(broker.Message.about(study.state, job))
    broker.app(shared.connection.url).send_task(broker.TASK, kwargs=message, queue="code")
    assert (shared.ended(study).best.attempt, len(log.read_text().splitlines())) == (1, 1)


def test_job_whose_message_is_lost_is_published_again(shared):
    study = shared.detach(code_study({"trials": 1}, 8) | {"resources": {"pool": "nobody"}})
    with idle_worker(shared.roster, "nobody"):
        for _ in range(2):
            assert shared.connection.redis.brpop(f"{broker.PREFIX}nobody", 15)
    shared.run("cancel", study.state.signature)


def test_cancel_stops_running_jobs(shared):
    endless = shared.detach(code_study({"trials": 9}, 3, seconds=900))
    shared.until(endless, lambda state: len(state.running()) == 2)
    assert shared.json("cancel", endless.state.signature)["state"] == "cancelled"
    assert shared.ended(shared.detach(code_study({"trials": 2}, 4)), 60).phase == "finished"


def test_job_past_job_seconds_fails_and_says_so(shared):
    study = code_study({"trials": 1, "job_seconds": 1}, 5, seconds=900)
    assert "ran past stop.job_seconds (1)" in shared.ended(shared.detach(study)).ended.reason


@pytest.mark.parametrize("end", ["timeout", "cancel"])
def test_timeout_or_cancel_ends_a_commands_whole_process_group(shared, end):
    file = shared.folder / end
    command = ["sh", "-c", 'sleep 600 & echo $! > "$0.new"; mv "$0.new" "$0"; wait', str(file)]
    stop = {"trials": 1, "job_seconds": 1 if end == "timeout" else 600}
    study = shared.detach(code_study(stop, 1) | {"trial": {"command": command}})
    wait_for(file.exists, "the command")
    if end == "cancel":
        shared.run("cancel", study.state.signature)
    assert ("stop.job_seconds" if end == "timeout" else "request") in shared.ended(
        study
    ).ended.reason
    assert wait_for(lambda: not psutil.pid_exists(int(file.read_text())), "its child to end", 20)


def test_job_that_kills_its_slot_fails_alone(shared):
    code = "import os\ndef f(config, budget):\n    return config['x'] or os._exit(9)\n"
    (shared.folder / "crash.py").write_text(code)
    study = code_study({"trials": 6}, 0) | {
        "trial": {"function": "crash:f"},
        "space": {"x": {"type": "int", "low": 0, "high": 5}},
    }
    state = shared.ended(shared.detach(study))
    assert (state.phase, state.counts()["done"]) == ("finished", 5)
    [failed] = state.failures
    assert (failed.job.config, failed.attempt) == ({"x": 0}, 4)


def test_wrong_password_or_certificate_is_refused_without_showing_the_secret(shared):
    url = shared.env["COORD_REDIS_URL"]
    _, other = certificate(shared.folder, "other")
    for wrong in url.replace(PASSWORD, PASSWORD + "x"), f"{url.partition('=')[0]}={other}":
        message = shared.run("status", status=1, COORD_REDIS_URL=wrong).stderr
        assert "COORD_REDIS_URL" in message and PASSWORD not in message


def test_flower_shows_jobs_behind_a_login_and_no_secret_is_anywhere(shared):
    assert "needs a login" in shared.run("flower", "--host", "0.0.0.0", status=2).stderr
    port, login = free_port(), b"me:flower-pw"
    shared.spawn([COORD, "flower", "--port", port], COORD_FLOWER_AUTH=login.decode())
    assert wait_for(lambda: get(port, "/"), "Flower")[0] == 401
    wait_for(lambda: shared.code_worker in get(port, "/workers?json=1", login)[1], "a worker")
    state = shared.ended(shared.detach(code_study({"trials": 1}, 6, seconds="wrong")))

    def tasks():
        found = json.loads(get(port, "/api/tasks", login)[1]).values()
        return [task for task in found if task["state"] == "FAILURE"]

    [task] = wait_for(tasks, "the task")
    assert task["args"] == f"{state.signature} trial 0, budget 27"
    paths = "/api/workers?refresh=1", f"/worker/{shared.code_worker}", "/broker"
    pages = [get(port, path, login) for path in paths]
    assert [status for status, _ in pages] == [200] * 3 and "broker_url" in pages[0][1]
    journals = [entry.event for study in shared.journal.names() for entry in shared.entries(study)]
    assert any(isinstance(event, events.Finished) for event in journals)
    logs = [path.read_text() for path in shared.logs.values()]
    assert PASSWORD not in str([pages, journals, logs])
