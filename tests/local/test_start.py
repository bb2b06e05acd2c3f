"""What keeps a cold start short, and what a running stack refuses."""

import inspect
import json
import subprocess
import sys

import pytest
from ray._private import node, services

from coord.errors import InputError
from coord.local.stack import Stack
from coord.schema import events


def modules_loaded_by(code):
    code += "\nimport json, sys; print(json.dumps(list(sys.modules)))"
    return set(json.loads(subprocess.check_output([sys.executable, "-c", code])))


def test_slots_can_start_before_the_worker_imports_redis_and_celery():
    loaded = modules_loaded_by("import workers.__main__, workers.node, workers.slots.actors")
    assert "ray" in loaded and not {"redis", "celery"} & loaded


def test_supervisor_imports_no_large_library():
    loaded = modules_loaded_by("import coord.local.supervisor")
    assert not {"numpy", "pydantic", "redis"} & loaded


@pytest.mark.parametrize(
    ("caller", "call"),
    [
        (services.start_raylet, "ray._private.utils.get_dashboard_dependency_error()"),
        (node.Node.start_gcs_server, " wait_for_persisted_port("),
        (node.Node.__init__, "ray._private.services.get_node("),
    ],
)
def test_ray_calls_the_slow_steps_by_the_names_that_are_patched(caller, call):
    assert call in inspect.getsource(caller)


@pytest.mark.stack
def test_stack_of_another_release_is_not_asked_to_serve(tmp_path, monkeypatch):
    monkeypatch.setenv("COORD_HOME", str(tmp_path))
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(events, "FORMAT", events.FORMAT - 1)
        stack = Stack()
    try:
        with pytest.raises(InputError, match="another release of coord. Run `coord down`"):
            stack.request("serve")
    finally:
        stack.close()
    assert not (tmp_path / "logs/worker.log").exists()
