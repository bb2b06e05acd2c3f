import ast
import ssl
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.overhead import HEAVY
from coord.backend import broker
from coord.cli.output import cell
from coord.errors import CoordError, redacted
from coord.state.clock import SearchClock
from coord.storage.store import Store

ROOT = Path(__file__).parents[2]


def imports(folder):
    found = set()
    for file in (ROOT / folder).rglob("*.py"):
        if folder == "coord" and file.parent.name == "tune":
            continue
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                found |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                found.add(node.module.partition(".")[0])
    assert found
    return found


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("coord", {"coordinator", "workers", "ray", "pickle"}),
        ("coord/tune", {"coordinator", "workers", "pickle"}),
        ("coord/sampling", {"redis", "celery", "time", "datetime", "os"}),
        ("coordinator", {"workers", "ray", "pickle"}),
        ("coordinator/search", {"redis", "celery", "time", "datetime", "os"}),
        ("workers", {"coordinator", "pickle"}),
    ],
)
def test_package_keeps_to_its_side(folder, forbidden):
    assert not imports(folder) & forbidden


def test_help_imports_nothing_heavy():
    code = "import sys, coord.cli; coord.cli.main(); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code, "--help"], text=True)
    assert "Run a study and follow it" in output
    assert not HEAVY & set(output.splitlines()[-1].split())


@pytest.mark.parametrize("key", ["../x", "a/../../x", "/etc/x", "a//b", "a/.", "a\n", "a/*", ""])
def test_no_key_leads_out_of_the_store(tmp_path, key):
    with pytest.raises(CoordError, match="not a key"):
        Store(str(tmp_path)).write(key, b"")


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2@host:1/0",
        "rediss://me:p@ss/hunter2@host",
        "unix:///run/r?db=1&password=hunter2",
        "https://host/t.csv?X-Amz-Signature=hunter2",
    ],
)
def test_secret_in_a_url_is_masked(url):
    assert "hunter2" not in redacted(f"Cannot reach {url} today")


def test_celery_takes_json_only_checks_certificates_and_ignores_other_apps(monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "amqp://elsewhere")
    conf = broker.app("rediss://host:1/2?password=hunter2").conf
    assert (conf.accept_content, conf.broker_url) == (["json"], "redis://:hunter2@host:1/2")
    assert conf.broker_use_ssl["ssl_cert_reqs"] == ssl.CERT_REQUIRED
    assert "hunter2" not in str(conf.table(censored=True))


def test_users_text_cannot_drive_the_terminal():
    assert cell({"a\x1b[2J": "Köln\n"}) == "a\\x1b[2J=Köln\\n"


def test_search_time_counts_overlaps_once_and_outages_never():
    clock = SearchClock()
    for span in (2, 6), (0, 4), (6.5, 8), (500, 503):
        clock.add(*span)
    assert (clock.seconds(), clock.seconds([(502, 510)])) == (11, 18)
