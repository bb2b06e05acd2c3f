"""Start a worker: its Ray, its slots, its place on the roster and its Celery consumer."""

import logging
import math
import os
import signal
import socket
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from coord import boosters
from coord.backend import Amounts, Outage, Roster, Worker
from coord.base import environment, memory
from coord.errors import CoordError, InputError
from coord.schema import BOOSTERS, ByBooster, Record
from workers import cluster, devices, succession
from workers.slots import allocation

if TYPE_CHECKING:
    from workers.attempts import Attempts

log = logging.getLogger(__name__)

# More would give a search little to learn from between one draw and the next.
MOST_DEFAULT_SLOTS = 8
SLOT_BYTES = 280e6  # With a large table's samples and their bins.
CLIENT_BYTES = 450e6  # With the coordinator and Redis.
LEAST_BYTES = 10e6


class Options(Record):
    pool: str = "cpu"
    slots: int | None = None
    threads: int | None = None
    gpus: int | None = None
    custom: Amounts = {}
    ray_address: str | None = None
    allow_code: bool = False
    name: str | None = None
    optional: bool = False
    keep_scratch: bool = False
    scratch: str | None = None
    heartbeat_file: str | None = None


def describe(options: Options, cores: int, gpus: int) -> Worker:
    """Jobs that run at once never have more threads than there are cores: see `Allocator`."""
    if (options.threads or 1) > cores:
        raise InputError(f"--threads: this process may use {cores} core(s). Ask for no more.")
    threads = options.threads or max(1, cores // (options.slots or gpus or MOST_DEFAULT_SLOTS))
    host = socket.gethostname()
    return Worker(
        name=f"{options.name or options.pool}-{uuid.uuid4().hex[:6]}@{host}",
        pool=options.pool,
        host=host,
        pid=os.getpid(),
        slots=options.slots or gpus or cores // threads,
        threads=threads,
        resources={**options.custom, "CPU": cores, **({"GPU": gpus} if gpus else {})},
        boosters=boosters.installed(),
        allow_code=options.allow_code,
        versions=boosters.versions(),
    )


def serve(options: Options, scratch: Path) -> None:
    wants_gpus = options.gpus or (options.pool == "gpu" and options.gpus is None)
    gpus = devices.find(options.gpus) if wants_gpus else []
    cores = environment.usable_cores()
    worker = describe(options, cores, len(gpus))
    boosters.openmp.check(BOOSTERS[0])
    code_folder, heartbeat = Path.cwd(), _heartbeat(options.heartbeat_file)
    os.environ.update(COORD_HOME=str(environment.home()), COORD_STORE=environment.store_url())
    os.chdir(scratch)  # Ray puts this folder on its actors' import path.
    cluster.start(scratch, worker.resources, options.ray_address)
    if options.ray_address:
        custom = {k: v for k, v in cluster.nodes(only_this=True)[0].items() if k != "GPU"}
        resources = custom | worker.resources
        worker = worker.model_copy(update={"resources": resources, "cluster": cluster.nodes()})
    ray_processes = [p for p in psutil.Process().children() if p.name() in ("raylet", "gcs_server")]

    from workers.slots.actors import LEAN, Actors

    lean = cores // worker.threads
    slots = allocation.slots(worker.slots, gpus, [LEAN] * lean + [None] * worker.slots)
    actors = Actors(slots)

    # These imports overlap the actors' start.
    from coord.backend import broker
    from coord.backend.connection import Connection
    from coord.backend.journal import Journal
    from workers import app
    from workers.attempts import Attempts

    connection = Connection(environment.redis_url() or "")
    on_gpu: ByBooster = {}
    if gpus:
        share = 1 / math.ceil(worker.slots / len(gpus))
        probes = [actors.get(slot, LEAN).probe.remote(share) for slot in slots[: len(gpus)]]
        on_gpu = devices.agree(import_module("ray").get(probes))
        worker = worker.model_copy(update={"boosters": list(on_gpu)})
    allocator = allocation.Allocator(slots, worker.resources)
    attempts = Attempts(
        Journal(connection), worker, allocator, actors, on_gpu, code_folder, options.keep_scratch
    )
    consumer = app.controller(broker.app(connection.url), attempts)
    actors.wait_until_warm()
    attempts.worker = worker.model_copy(update={"memory": _memory(worker, options)})

    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: _drain(attempts))
    roster = Roster(connection)
    if options.scratch:
        with suppress(Outage):  # Their leases then run out.
            succession.release_dead(attempts.journal, roster, worker)
    watched = roster, attempts, ray_processes, lambda: app.reconnect(consumer), heartbeat
    announcer = threading.Thread(target=_announce, args=watched)
    announcer.start()
    log.info(
        "%s is ready: %d slot(s) of %d thread(s) in pool %s, for %s.",
        *(worker.name, worker.slots, worker.threads, worker.pool, " and ".join(worker.boosters)),
    )
    try:
        consumer.start()
    finally:
        was_asked = attempts.draining.is_set()
        attempts.draining.set()
        announcer.join()
    if not was_asked or not all(map(_is_alive, ray_processes)):
        raise CoordError("This worker's Ray or Celery stopped by itself. Start the worker again.")


def _heartbeat(name: str | None) -> Path | None:
    if not name:
        return None
    if not os.access((path := Path(name).absolute()).parent, os.W_OK) or path.is_dir():
        raise InputError(
            f"--heartbeat-file: cannot write {path}. Name a file in a writable folder."
        )
    path.unlink(missing_ok=True)
    return path


def _memory(worker: Worker, options: Options) -> float:
    """COORD_MEMORY_GB is for the worker with its slots, or for all of the local stack."""
    free = memory.available() - worker.slots * SLOT_BYTES - CLIENT_BYTES * bool(options.scratch)
    return max(LEAST_BYTES, free)


def _drain(attempts: "Attempts") -> None:
    """Running jobs checkpoint and go back to their queue, and then the consumer returns."""
    attempts.draining.set()
    import_module("celery.worker.state").should_stop = 0  # type: ignore[attr-defined]


def _announce(
    roster: Roster,
    attempts: "Attempts",
    ray_processes: list[psutil.Process],
    after_outage: Callable[[], None],
    heartbeat: Path | None,
) -> None:
    was_cut_off = False
    while True:
        if heartbeat:  # Even while Redis is down: a new process would only lose its jobs.
            with suppress(OSError):
                heartbeat.touch()
        try:
            roster.announce(attempts.worker, attempts.lease)
        except CoordError:
            was_cut_off = True
        else:
            if was_cut_off:
                after_outage()
            was_cut_off = False
        if attempts.draining.wait(min(1, attempts.lease / 4)):
            break
        if not all(map(_is_alive, ray_processes)):
            _drain(attempts)
        elif attempts.worker.cluster:
            with suppress(Exception):  # The last view stands while Ray's head is out of reach.
                attempts.worker = attempts.worker.model_copy(update={"cluster": cluster.nodes()})
    with suppress(CoordError):
        roster.leave(attempts.worker)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
