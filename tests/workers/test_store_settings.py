"""Slots look for a remote store where the user's own files and variables say that it is."""

import json

import pytest

from coord.errors import InputError
from coord.local.stack import Stack
from tests.support.machines import Machine

pytestmark = pytest.mark.stack

# It reads the settings, and connects to nothing.
TRIAL = """
import fsspec

def objective(config, budget):
    print("endpoint", fsspec.config.conf["s3"]["endpoint_url"])
    return 1
"""


def test_slot_has_the_endpoint_of_the_users_fsspec_file(tmp_path):
    settings = tmp_path / "user/.config/fsspec/s3.json"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"s3": {"endpoint_url": "http://127.0.0.1:1"}}))
    (tmp_path / "trial.py").write_text(TRIAL)
    study = {"name": "s", "trial": {"function": "trial:objective"}, "stop": {"trials": 1}}
    study |= {"space": {"x": {"type": "int", "low": 1, "high": 9}}}
    with Machine(tmp_path, HOME=str(tmp_path / "user")) as machine:
        machine.run("submit", machine.write(study))
        assert "endpoint http://127.0.0.1:1" in machine.run("logs", "s").stdout


def test_running_stack_is_not_used_by_a_client_with_another_endpoint(monkeypatch):
    monkeypatch.setenv("COORD_STORE", "memory://store")
    stack = Stack()
    try:
        monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
        with pytest.raises(InputError, match=r"AWS_ENDPOINT_URL: .*coord down"):
            stack.request("serve")
    finally:
        stack.close()
