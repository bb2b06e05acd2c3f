"""The second half of a worker's start: its place on the roster and its Celery consumer."""

import logging
import math
import os
import signal
import socket
import uuid
from contextlib import suppress

from coord import boosters
from coord.backend import Connection, Journal, Outage, Roster, Worker, broker
from coord.base import environment, memory
from coord.errors import CoordError
from coord.schema import ByBooster
from workers import cluster, devices, succession
from workers.announcer import Announcer
from workers.attempts import Attempts
from workers.consumer import Consumer
from workers.node import Node
from workers.options import Options, Size
from workers.slots.allocation import Allocator

log = logging.getLogger(__name__)

SLOT_BYTES = 280e6  # With a large table's samples and their bins.
CLIENT_BYTES = 450e6  # With the coordinator and Redis.
LEAST_BYTES = 10e6


def describe(options: Options, cores: int, gpus: int) -> Worker:
    """Return what the roster is to say of a worker with these options, cores and GPUs."""
    size = Size.of(options, cores, gpus)
    host = socket.gethostname()
    return Worker(
        name=f"{options.name or options.pool}-{uuid.uuid4().hex[:6]}@{host}",
        pool=options.pool,
        host=host,
        pid=os.getpid(),
        slots=size.slots,
        threads=size.threads,
        resources=size.resources,
        boosters=boosters.installed(),
        allow_code=options.allow_code,
        versions=boosters.versions(),
    )


def serve(options: Options, node: Node) -> None:
    """Take jobs until a signal asks the worker to stop."""
    connection = Connection(environment.redis_url() or "")
    roster = Roster(connection)
    attempts = _prepare_attempts(options, node, Journal(connection))
    consumer = Consumer(broker.app(connection.url), attempts)

    node.actors.wait_until_warm()
    worker = attempts.worker.model_copy(update={"memory": _free_memory(options, node)})
    attempts.worker = worker

    for stop_signal in signal.SIGTERM, signal.SIGINT:
        signal.signal(stop_signal, lambda *_: consumer.drain())
    if options.is_in_local_stack:
        with suppress(Outage):  # The dead workers' leases then run out.
            succession.release_dead(attempts.journal, roster, worker)
    announcer = Announcer(roster, attempts, consumer, node)
    announcer.start()
    log.info(
        "%s is ready: %d slot(s) of %d thread(s) in pool %s, for %s.",
        worker.name,
        worker.slots,
        worker.threads,
        worker.pool,
        " and ".join(worker.boosters),
    )
    if worker.on_gpu:
        log.info("Its GPUs train %s.", " and ".join(worker.on_gpu))
    try:
        consumer.run()
    finally:
        was_asked_to_stop = attempts.draining.is_set()
        attempts.draining.set()
        announcer.join()
    if not was_asked_to_stop or not cluster.are_alive(node.ray_processes):
        raise CoordError("This worker's Ray or Celery stopped by itself. Start the worker again.")


def _prepare_attempts(options: Options, node: Node, journal: Journal) -> Attempts:
    """Find out what this worker can run, and return the object that runs its jobs."""
    worker = describe(options, node.cores, len(node.gpus))
    if options.ray_address:
        worker = _with_cluster(worker)
    gpu_params: ByBooster = {}
    if node.gpus:
        gpu_params = _probe_gpus(node)
        worker = worker.model_copy(update={"on_gpu": list(gpu_params)})
    allocator = Allocator(node.slots, worker.resources)
    return Attempts(
        journal, worker, allocator, node.actors, gpu_params, node.code_folder, options.keep_scratch
    )


def _with_cluster(worker: Worker) -> Worker:
    """Add the nodes of the cluster that the worker joined, and its own node's custom resources."""
    resources = cluster.this_node()
    resources.pop("GPU", None)  # A worker has only the GPUs that it probes.
    resources.update(worker.resources)
    return worker.model_copy(update={"resources": resources, "cluster": cluster.nodes()})


def _probe_gpus(node: Node) -> ByBooster:
    """Return the parameters of each booster that trains on all of the worker's GPUs."""
    slots_per_gpu = math.ceil(len(node.slots) / len(node.gpus))
    first_slot_of_each_gpu = node.slots[: len(node.gpus)]
    probes = node.actors.probe(first_slot_of_each_gpu, share=1 / slots_per_gpu)
    return devices.agree(probes)


def _free_memory(options: Options, node: Node) -> float:
    """Return the bytes that are left for a large table's bins.

    COORD_MEMORY_GB is for the worker with its slots, or for all of the local stack.
    """
    if options.is_in_local_stack and node.gpus:
        return LEAST_BYTES  # The stack's other worker counts on all of it.
    free = memory.available() - len(node.slots) * SLOT_BYTES
    if options.is_in_local_stack:
        free -= CLIENT_BYTES
    return max(LEAST_BYTES, free)
