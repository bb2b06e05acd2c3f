"""All use of Ray's private names. A test fails when a release moves one."""

import subprocess
import sys
from pathlib import Path
from typing import Any

UNUSED_STARTERS = "start_monitor", "start_api_server", "start_log_monitor"
DASHBOARD_PORTS = (
    "METRICS_AGENT_PORT_NAME",
    "METRICS_EXPORT_PORT_NAME",
    "DASHBOARD_AGENT_LISTEN_PORT_NAME",
)
RAYLET = "raylet"
DASHBOARD_AGENT, RUNTIME_AGENT = "--dashboard_agent_command", "--runtime_env_agent_command"


def adapt_processes(users_home: str) -> None:
    """Skip the processes that go unused, and give the slots the user's HOME.

    Those are half of a one-node Ray's start-up, and ray.init() has no switch for either.
    """
    from ray._private import services
    from ray._private.node import Node

    for starter in UNUSED_STARTERS:
        setattr(Node, starter, lambda *_, **__: None)
    start = services.start_ray_process

    def adapted(command: list[str], process_type: str, *rest: Any, **keys: Any) -> Any:
        if process_type == RAYLET:  # Every slot and task is its child.
            keys["env_updates"] = {**(keys.get("env_updates") or {}), "HOME": users_home}
        return start(_without_agents(command), process_type, *rest, **keys)

    services.start_ray_process = adapted


def _without_agents(command: list[str]) -> list[str]:
    """The raylet starts two Python agents, and waits until each has put its ports in files."""
    from ray import _raylet

    options = dict(word.partition("=")[::2] for word in command)
    if not {DASHBOARD_AGENT, RUNTIME_AGENT, "--session_dir", "--node_id"} <= options.keys():
        return command
    folder, node, names = options["--session_dir"], options["--node_id"], vars(_raylet)
    for port in DASHBOARD_PORTS:
        names["persist_port"](folder, node, names[port], -1)
    file = Path(folder, names["get_port_filename"](node, names["RUNTIME_ENV_AGENT_PORT_NAME"]))
    standby = [sys.executable, "-IS", str(Path(__file__).with_name("standby.py")), str(file)]
    changes = {DASHBOARD_AGENT: 'sh -c "exec sleep 2000000000"'}  # The raylet ends if it does.
    changes[RUNTIME_AGENT] = f"{subprocess.list2cmdline(standby)} {options[RUNTIME_AGENT]}"
    kept = [word for word in command if word.partition("=")[0] not in changes]
    return [*kept, *(f"{option}={value}" for option, value in changes.items())]
