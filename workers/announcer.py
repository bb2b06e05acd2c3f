"""The thread that keeps a worker on the roster for as long as it can run jobs."""

import threading
from contextlib import suppress

from coord.backend import Roster
from coord.errors import CoordError
from workers import cluster
from workers.attempts import Attempts
from workers.consumer import Consumer
from workers.node import Node

LONGEST_PAUSE_SECONDS = 1
ANNOUNCEMENTS_PER_LEASE = 4


class Announcer(threading.Thread):
    """Announces the worker until it drains, and drains it if its Ray dies."""

    def __init__(self, roster: Roster, attempts: Attempts, consumer: Consumer, node: Node) -> None:
        super().__init__()
        self._roster = roster
        self._attempts = attempts
        self._consumer = consumer
        self._node = node
        self._was_cut_off = False

    def run(self) -> None:
        pause = min(LONGEST_PAUSE_SECONDS, self._attempts.lease / ANNOUNCEMENTS_PER_LEASE)
        self._announce()
        while not self._attempts.draining.wait(pause):
            if not cluster.are_alive(self._node.ray_processes):
                self._consumer.drain()
                break
            if self._attempts.worker.cluster:
                self._refresh_cluster()
            self._announce()
        with suppress(CoordError):
            self._roster.leave(self._attempts.worker)

    def _announce(self) -> None:
        # The file is touched even while Redis is down: a restart would only lose the worker's jobs.
        if self._node.heartbeat_file:
            with suppress(OSError):
                self._node.heartbeat_file.touch()
        try:
            self._roster.announce(self._attempts.worker, self._attempts.lease)
        except CoordError:
            self._was_cut_off = True
            return
        if self._was_cut_off:
            self._consumer.reconnect()
            self._was_cut_off = False

    def _refresh_cluster(self) -> None:
        with suppress(Exception):  # The last view stands while Ray's head is out of reach.
            nodes = cluster.nodes()
            self._attempts.worker = self._attempts.worker.model_copy(update={"cluster": nodes})
