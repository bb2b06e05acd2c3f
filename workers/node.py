"""The first half of a worker's start: its Ray, and an actor for each of its slots.

The actors take longest to be ready, so they are started first. This module therefore imports
neither Redis nor Celery, which `service` loads while the actors load their booster.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from coord import boosters
from coord.base import environment
from coord.errors import InputError
from coord.schema import DEFAULT_BOOSTER
from workers import cluster, devices
from workers.options import Options, Size
from workers.slots import allocation
from workers.slots.allocation import SlotState

if TYPE_CHECKING:
    from workers.slots.actors import Actors


@dataclass(frozen=True)
class Node:
    """A worker's share of its machine. The actors may still be starting."""

    cores: int
    gpus: list[str]
    slots: list[SlotState]
    actors: "Actors"
    ray_processes: list[psutil.Process]  # Empty if the worker joined a cluster.
    code_folder: Path  # Where the worker was started.
    heartbeat_file: Path | None


def start(options: Options, scratch: Path) -> Node:
    """Check the options against this machine, then start Ray and the slots' actors."""
    gpus = devices.find(options.gpus) if options.wants_gpus else []
    cores = environment.usable_cores()
    size = Size.of(options, cores, len(gpus))
    boosters.openmp.check(DEFAULT_BOOSTER)
    heartbeat_file = _clear_heartbeat_file(options.heartbeat_file)
    code_folder = Path.cwd()

    # Either may be a relative path, which the change of folder would break.
    os.environ.update(COORD_HOME=str(environment.home()), COORD_STORE=environment.store_url())
    os.chdir(scratch)  # Ray puts this folder on its actors' import path.
    cluster.start(scratch, size.resources, options.ray_address)

    # Ray reads its settings as it is imported, so this import must follow `cluster.start`.
    from workers.slots.actors import LEAN, Actors

    # Only so many boosters fit the cores at once. The other slots wait for a user's code.
    lean_slots = cores // size.threads
    workloads = [LEAN if index < lean_slots else None for index in range(size.slots)]
    slots = allocation.slots(size.slots, gpus, workloads)
    return Node(
        cores=cores,
        gpus=gpus,
        slots=slots,
        actors=Actors(slots),
        ray_processes=cluster.server_processes(),
        code_folder=code_folder,
        heartbeat_file=heartbeat_file,
    )


def _clear_heartbeat_file(name: str | None) -> Path | None:
    """Remove the file that an earlier worker may have left, and return its path."""
    if not name:
        return None
    path = Path(name).absolute()
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(
            f"--heartbeat-file: cannot write {path}. Name a file in a writable folder."
        )
    path.unlink(missing_ok=True)
    return path
