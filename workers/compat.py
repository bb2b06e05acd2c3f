"""All use of Ray's private names. A test fails when a release moves one.

`ray.init` has no switch for any of these changes. Together they save most of the time that a
one-node Ray takes to start.
"""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

UNUSED_STARTERS = ("start_monitor", "start_api_server", "start_log_monitor")
DASHBOARD_PORTS = (
    "METRICS_AGENT_PORT_NAME",
    "METRICS_EXPORT_PORT_NAME",
    "DASHBOARD_AGENT_LISTEN_PORT_NAME",
)
NO_PORT = -1
RAYLET = "raylet"
DASHBOARD_AGENT = "--dashboard_agent_command"
RUNTIME_AGENT = "--runtime_env_agent_command"
IDLE_COMMAND = 'sh -c "exec sleep 2000000000"'  # The raylet ends if one of its agents does.
POLL_MILLISECONDS = 5
RAYLET_SECONDS = 10  # After this long, Ray's own wait takes over, and reports any failure.


def adapt_processes(users_home: str) -> None:
    """Make the next `ray.init` start only what coord uses, and give its slots the user's HOME."""
    _skip_unused_processes()
    _adapt_raylet(users_home)
    _poll_often()


def _skip_unused_processes() -> None:
    from ray._private import utils
    from ray._private.node import Node

    for starter in UNUSED_STARTERS:
        setattr(Node, starter, lambda *_, **__: None)
    # Ray would import the dashboard's web server, only to learn whether that is installed.
    utils.get_dashboard_dependency_error = lambda: ImportError("coord runs no dashboard")


def _adapt_raylet(users_home: str) -> None:
    from ray._private import services

    start_process = services.start_ray_process

    def start_adapted(command: list[str], process_type: str, *args: Any, **kwargs: Any) -> Any:
        if process_type == RAYLET:
            command = _without_agents(command)
            # Every slot and task is the raylet's child, and inherits this.
            kwargs["env_updates"] = {**(kwargs.get("env_updates") or {}), "HOME": users_home}
        return start_process(command, process_type, *args, **kwargs)

    services.start_ray_process = start_adapted


def _without_agents(command: list[str]) -> list[str]:
    """Return the raylet's command with stand-ins for its two Python agents.

    The raylet waits until each agent has put its ports in files, so those are written for them.
    """
    from ray import _raylet

    options = {}
    for word in command:
        name, _, value = word.partition("=")
        options[name] = value
    if not {DASHBOARD_AGENT, RUNTIME_AGENT, "--session_dir", "--node_id"} <= options.keys():
        return command
    session_folder = options["--session_dir"]
    node_id = options["--node_id"]
    native: Any = _raylet  # Its type stubs lack these names.

    for port_name in DASHBOARD_PORTS:
        native.persist_port(session_folder, node_id, getattr(native, port_name), NO_PORT)
    port_file = native.get_port_filename(node_id, native.RUNTIME_ENV_AGENT_PORT_NAME)
    standby_script = Path(__file__).with_name("standby.py")
    standby = [sys.executable, "-IS", str(standby_script), str(Path(session_folder, port_file))]

    stand_ins = {
        DASHBOARD_AGENT: IDLE_COMMAND,
        RUNTIME_AGENT: f"{subprocess.list2cmdline(standby)} {options[RUNTIME_AGENT]}",
    }
    kept = [word for word in command if word.partition("=")[0] not in stand_ins]
    return kept + [f"{name}={value}" for name, value in stand_ins.items()]


def _poll_often() -> None:
    """Notice at once when a server is up.

    Ray looks for the GCS's port every 0.1 s, and sleeps for 1 s if the raylet is not yet there.
    """
    from ray._private import node, services

    node.wait_for_persisted_port = partial(
        node.wait_for_persisted_port, poll_interval_ms=POLL_MILLISECONDS
    )
    get_node = services.get_node

    def get_registered_node(gcs_address: str, node_id: str) -> Any:
        _wait_for_raylet(gcs_address)
        return get_node(gcs_address, node_id)

    services.get_node = get_registered_node


def _wait_for_raylet(gcs_address: str) -> None:
    from ray._raylet import GcsClient  # type: ignore[attr-defined]

    gcs = GcsClient(address=gcs_address)
    deadline = time.monotonic() + RAYLET_SECONDS
    while not gcs.get_all_node_info(timeout=RAYLET_SECONDS) and time.monotonic() < deadline:
        time.sleep(POLL_MILLISECONDS / 1000)
