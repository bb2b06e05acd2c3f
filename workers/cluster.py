"""Start this worker's own Ray without touching the network, or join a cluster.

Ray reads its settings from the environment as it is imported, so each function imports it late.
"""

import os
import secrets
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import psutil

from coord.errors import InputError
from coord.schema import Amounts
from workers import compat

OBJECT_STORE_BYTES = 256 * 2**20
SERVERS = ("raylet", "gcs_server")

_users_environment: dict[str, str] = {}


def users_environment() -> dict[str, str]:
    """Return the environment as it was before it was set up for Ray."""
    return dict(_users_environment or os.environ)


def start(scratch: Path, resources: Amounts, address: str | None) -> None:
    """Join the cluster at `address`, or with none, start a Ray that has `resources`."""
    _users_environment.update(os.environ)
    os.environ.update(
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
        RAY_IGNORE_UNHANDLED_ERRORS="1",
        OPENBLAS_NUM_THREADS="1",
    )
    if address:
        _join(address)
    else:
        _start_locally(scratch, resources)


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address, log_to_driver=False, configure_logging=False)
    except Exception as error:  # Ray raises many kinds here.
        raise InputError(
            f"--ray-address: cannot join {address}: {error} "
            "Run the worker on a machine where `ray start` has joined that cluster."
        ) from None


def _start_locally(scratch: Path, resources: Amounts) -> None:
    os.environ.update(
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # Or it finds its address by way of public DNS.
        RAY_AUTH_MODE="token",  # Its ports are on loopback, which other users can reach.
        RAY_AUTH_TOKEN=secrets.token_hex(32),
        # Or `ray.init` starts a process for each core, and waits until all have imported Ray.
        RAY_prestart_worker_first_driver="0",
    )
    custom = {name: amount for name, amount in resources.items() if name not in ("CPU", "GPU")}
    users_home = str(Path.home())
    with _private_home(scratch / "home"):
        import ray

        compat.adapt_processes(users_home)
        with _shielded_from_slurm():
            ray.init(
                "local",
                num_cpus=int(resources["CPU"]),
                num_gpus=int(resources.get("GPU", 0)),
                resources=custom,
                object_store_memory=OBJECT_STORE_BYTES,
                include_dashboard=False,
                log_to_driver=False,
                configure_logging=False,
                _temp_dir=str(scratch / "ray"),  # Ray opens this folder to every user.
                _system_config={
                    "enable_metrics_collection": False,
                    "task_events_report_interval_ms": 0,
                },
            )


@contextmanager
def _private_home(home: Path) -> Iterator[None]:
    """Set HOME to a folder with the file without which Ray asks cloud metadata addresses."""
    import_module("fsspec")  # It reads the store's endpoint from HOME, once, as it is imported.
    home.mkdir(exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    users_home = str(Path.home())
    os.environ["HOME"] = str(home)
    try:
        yield
    finally:
        os.environ["HOME"] = users_home


@contextmanager
def _shielded_from_slurm() -> Iterator[None]:
    """In a Slurm job, make the processes that start meanwhile deaf to SIGTERM.

    Slurm sends it to all of a job's processes, and the slots must live to checkpoint.
    """
    blocked = [signal.SIGTERM] if "SLURM_JOB_ID" in os.environ else []
    old_mask = signal.pthread_sigmask(signal.SIG_BLOCK, blocked)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, old_mask)


def server_processes() -> list[psutil.Process]:
    """Return the servers of the Ray that this process started."""
    return [child for child in psutil.Process().children() if child.name() in SERVERS]


def are_alive(processes: list[psutil.Process]) -> bool:
    try:
        return all(
            process.is_running() and process.status() != psutil.STATUS_ZOMBIE
            for process in processes
        )
    except psutil.Error:
        return False


def nodes() -> list[Amounts]:
    """Return the resources of each live node of the cluster."""
    import ray

    return [_requestable(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def this_node() -> Amounts:
    """Return the resources of the node that this process runs on."""
    import ray

    node_id = ray.get_runtime_context().get_node_id()
    node = next(node for node in ray.nodes() if node["NodeID"] == node_id)
    return _requestable(node["Resources"])


def _requestable(resources: Amounts) -> Amounts:
    """Leave out what no study can ask for: Ray's labels, memory and placement groups."""
    return {
        name: amount
        for name, amount in resources.items()
        if ":" not in name and "memory" not in name and "_group_" not in name
    }
