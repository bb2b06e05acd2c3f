"""Flower, the metrics and the Pyro nameserver answer nobody whom they should not."""

import os
import shutil
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import Pyro4
import pytest

from coord.backend.journal import Replay
from coord.base import access, environment
from coordinator import gauges
from tests.support.machines import call
from tests.support.rig import COORD, free_port, wait_for

CONFIGS = Path(__file__).parents[2] / "configs"


def get(port, path, **headers):
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return SimpleNamespace(
            status=response.status, headers=response.headers, text=response.read().decode()
        )
    return None


@pytest.mark.parametrize(
    ("host", "origin", "is_foreign"),
    [
        ("127.0.0.1:5555", None, False),
        ("[::1]:5555", "http://[::1]:5555", False),
        ("LOCALHOST:8000", None, False),
        ("127.0.0.1:5555", "http://127.0.0.1:8888", True),
        ("127.0.0.1:5555", "null", True),
        ("site.example:5555", "http://site.example:5555", True),
        ("127.0.0.1.site.example", None, True),
        ("[", None, True),
    ],
)
def test_request_is_foreign_by_its_origin_or_its_host_name(host, origin, is_foreign):
    assert access.is_foreign(host, origin) == is_foreign


@pytest.mark.parametrize(
    ("arguments", "variables", "said"),
    [
        ("flower", {"COORD_FLOWER_AUTH": "me:pässword"}, "COORD_FLOWER_AUTH must be printable"),
        ("coordinator --metrics-port 0 --metrics-host 0.0.0.0", {}, "Set COORD_METRICS_TOKEN"),
        ("coordinator --nameserver 192.0.2.1", {}, "--nameserver: off loopback"),
        ("coordinator", {"COORD_NAMESERVER": "node", "PYRO_SSL": "1"}, "REQUIRECLIENTCERT=1"),
    ],
)
def test_service_without_a_usable_login_does_not_start(monkeypatch, arguments, variables, said):
    for name, value in {"COORD_REDIS_URL": f"redis://127.0.0.1:{free_port()}", **variables}.items():
        monkeypatch.setenv(name, value)
    refused = call(*arguments.split(), "--wait", 0)
    assert refused.returncode == 2 and said in refused.stderr


def test_metrics_want_their_token_or_else_a_request_from_this_machine(monkeypatch):
    standby = SimpleNamespace(leading=False)
    port = gauges.serve(standby, "127.0.0.1", 0)
    assert "coord_leader 0" in get(port, "/metrics").text
    assert get(port, "/metrics", Host="site.example").status == 403
    monkeypatch.setenv("COORD_METRICS_TOKEN", "secret")
    port = gauges.serve(standby, "127.0.0.1", 0)
    for wrong in "", "Bearer other", "Bearer \xe9":
        assert get(port, "/metrics", Authorization=wrong).status == 401
    assert "coord_leader 0" in get(port, "/metrics", Authorization="Bearer secret").text


@pytest.mark.stack
def test_flower_without_a_login_answers_only_its_own_pages(fleet):
    fleet.redis()
    port = free_port()
    fleet.spawn([COORD, "flower", "--port", port])
    own = wait_for(lambda: get(port, "/api/tasks"), "Flower")
    assert (own.status, own.text) == (200, "{}")
    assert "Access-Control-Allow-Origin" not in own.headers
    assert get(port, "/tasks", Origin=f"http://127.0.0.1:{port}").status == 200
    for path in "/api/tasks", "/workers?json=1", "/metrics":
        assert get(port, path, Origin="https://site.example").status == 403
        assert get(port, path, Host=f"site.example:{port}").status == 403


@pytest.mark.stack
@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_stock_worker_logs_in_with_a_certificate_and_a_stranger_cannot(fleet, monkeypatch):
    pem = str(fleet.folder / "pyro.pem")
    subject = ["-subj", "/CN=coord", "-addext", "subjectAltName=IP:127.0.0.1"]
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject]
    subprocess.run([*make, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    login = dict.fromkeys(access.PYRO_SWITCHES, "1") | dict.fromkeys(access.PYRO_FILES, pem)
    with mock.patch.dict(os.environ, login):
        assert environment.nameserver("node:9090") == ("node", 9090)

    fleet.redis()
    fleet.spawn([COORD, "coordinator"], **login)
    wait_for(fleet.journal.has_leader, "a leader")
    info = fleet.json("submit", CONFIGS / "hpbandster.json", "--detach", "search.iterations=1")
    uri = f"PYRO:Pyro.NameServer@127.0.0.1:{info['nameserver']['port']}"
    for has_tls in False, True:
        monkeypatch.setattr(Pyro4.config, "SSL", has_tls)
        monkeypatch.setattr(Pyro4.config, "SSL_CACERTS", pem)
        with Pyro4.Proxy(uri) as stranger, pytest.raises(Pyro4.errors.CommunicationError):
            stranger.ping()
    folder = Path(info["nameserver"]["credentials"]).parent
    fleet.spawn([sys.executable, CONFIGS / "bowl_worker.py", folder], **login)
    state = fleet.ended(Replay(info["study"]))
    assert (state.phase, state.counts()["failed"]) == ("finished", 0)


@pytest.mark.stack
def test_fleets_home_is_private_and_a_redis_that_evicts_studies_is_refused(fleet):
    fleet.redis_options += ["--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"]
    fleet.redis()
    refused = fleet.run("coordinator", status=2, apart=True)
    assert "Set maxmemory-policy to noeviction" in refused.stderr
    assert fleet.home.stat().st_mode & 0o077 == 0
