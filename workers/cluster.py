"""Start this worker's own Ray without touching the network, or join a cluster."""

import os
import secrets
import signal
from importlib import import_module
from pathlib import Path

from coord.errors import InputError
from coord.schema import Amounts
from workers import compat

_before: dict[str, str] = {}


def users_environment() -> dict[str, str]:
    """The environment as it was before it was set up for Ray."""
    return dict(_before or os.environ)


def start(scratch: Path, resources: Amounts, address: str | None) -> None:
    _before.update(os.environ)
    os.environ.update(
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
        RAY_IGNORE_UNHANDLED_ERRORS="1",
        OPENBLAS_NUM_THREADS="1",
    )
    if address:
        _join(address)
        return
    import_module("fsspec")  # It reads the store's endpoint from HOME, once, as it is imported.
    users_home, home = str(Path.home()), scratch / "home"
    home.mkdir(exist_ok=True)
    # Without this file in its HOME, Ray asks cloud metadata addresses where it runs.
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    os.environ.update(
        HOME=str(home),
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # Or it finds its address by way of public DNS.
        RAY_AUTH_MODE="token",  # Its ports are on loopback, which other users can reach.
        RAY_AUTH_TOKEN=secrets.token_hex(32),
    )
    import ray

    compat.adapt_processes(users_home)
    # Slurm sends SIGTERM to all of a job's processes, and the slots must live to checkpoint.
    mask = signal.pthread_sigmask(
        signal.SIG_BLOCK, [signal.SIGTERM] * ("SLURM_JOB_ID" in os.environ)
    )
    try:
        ray.init(
            "local",
            num_cpus=int(resources["CPU"]),
            num_gpus=int(resources.get("GPU", 0)),
            resources={k: v for k, v in resources.items() if k not in ("CPU", "GPU")},
            object_store_memory=256 << 20,
            include_dashboard=False,
            log_to_driver=False,
            configure_logging=False,
            _temp_dir=str(scratch / "ray"),  # Ray opens this folder to every user.
            _system_config={
                "enable_metrics_collection": False,
                "task_events_report_interval_ms": 0,
            },
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        os.environ["HOME"] = users_home


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address, log_to_driver=False, configure_logging=False)
    except Exception as error:  # Ray raises many kinds here.
        raise InputError(
            f"--ray-address: cannot join {address}: {error} "
            "Run the worker on a machine where `ray start` has joined that cluster."
        ) from None


def nodes(only_this: bool = False) -> list[Amounts]:
    import ray

    def is_asked_for(name: str) -> bool:
        return ":" not in name and "memory" not in name and "_group_" not in name

    here = ray.get_runtime_context().get_node_id()
    wanted = (node for node in ray.nodes() if node["NodeID"] == here or not only_this)
    alive = (node["Resources"] for node in wanted if node["Alive"])
    return [{name: v for name, v in node.items() if is_asked_for(name)} for node in alive]
