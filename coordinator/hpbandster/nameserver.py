"""The Pyro nameserver, and the studies whose jobs go to HpBandSter's own workers."""

import logging
import re
import threading
from contextlib import suppress

import Pyro4
from Pyro4.naming import NameServerDaemon

from coord.backend import Connection, Journal, Outage
from coord.backend.nameserver import Address, Book, write_credentials
from coord.state import StudyState
from coordinator.hpbandster.stock_workers import Offer, Receiver, StockWorker

log = logging.getLogger(__name__)

WORKER_NAME = re.compile(r"hpbandster\.run_(?P<run_id>[\w-]+)\.worker\.(?P<name>.+)")


class Nameserver:
    """It starts no broadcast server. Raises OSError if it cannot listen."""

    def __init__(self, connection: Connection, host: str, port: int | None) -> None:
        # Whatever PYRO_* variables say: with pickle, anyone who can connect could run code.
        Pyro4.config.SERIALIZER, Pyro4.config.SERIALIZERS_ACCEPTED = "serpent", {"serpent", "json"}
        Pyro4.config.THREADPOOL_SIZE = 1000
        self._connection, self._book = connection, Book(connection)
        self._names, last = self._book.names(), self._book.address()
        try:
            self._daemon = NameServerDaemon(host, port or (last.port if last else 0))
        except OSError:
            if port or not last:
                raise
            self._daemon = NameServerDaemon(host, 0)
        self.address = Address(host, self._daemon.sock.getsockname()[1])
        for name, uri in self._names.items():
            self._daemon.nameserver.register(name, uri)
        self._workers: dict[str, StockWorker] = {}
        self._receivers: dict[str, Receiver] = {}  # By their Pyro names.
        self._offers: list[Offer] = []
        self._written: set[str] = set()
        self._is_announced = False
        threading.Thread(target=self._daemon.requestLoop, daemon=True).start()
        log.info("The Pyro nameserver is at %s:%d.", *self.address)

    def serve(self, studies: list[StudyState]) -> None:
        """Offer these studies' queued jobs, and take in the workers that have come or gone."""
        if not self._is_announced:
            self._book.serve(self.address)
            self._is_announced = True
        self._offer(studies)
        for state in studies:
            if state.settings.run_id and state.signature not in self._written:
                self._written.add(state.signature)
                with suppress(OSError):  # `coord info` writes it too, and says if it cannot.
                    write_credentials(state.signature, state.settings.run_id, self.address)
        self._follow_names()

    def _offer(self, studies: list[StudyState]) -> None:
        """Give every open job a receiver, so that a result on its way across a restart counts."""
        receivers, offers = {}, []
        for state in studies:
            for job in state.open.values():
                name = f"coord.{state.signature}.{job.job.id}"
                receiver = self._receivers.pop(name, None)
                if not receiver:
                    receiver = Receiver(Journal(self._connection), state, job)
                    self._daemon.register(receiver, name)
                receivers[name] = receiver
                if job.state == "queued" and not state.stopping:
                    uri = self._daemon.uriFor(receiver)
                    offers.append(Offer(state.settings, receiver, uri, job.crashes))
        for closed in self._receivers.values():
            self._daemon.unregister(closed)
        self._receivers, self._offers = receivers, offers

    def _follow_names(self) -> None:
        """Stand in for each worker that has registered, and for none that has gone."""
        for name, worker in list(self._workers.items()):
            if worker.is_gone:
                self._daemon.nameserver.remove(name)
        names = self._daemon.nameserver.list(prefix="hpbandster.")
        for name in self._names.keys() | self._workers.keys():
            if names.get(name) != self._names.get(name):
                self._book.remove(name)
                self._names.pop(name, None)
                if name in self._workers:
                    self._workers.pop(name).stop()
        for name, uri in names.items():
            # Any other kind of URI would be looked up by a broadcast.
            parts = WORKER_NAME.fullmatch(name) if uri.startswith("PYRO:") else None
            if parts and name not in self._workers:
                self._book.register(name, uri)
                self._names[name] = uri
                self._workers[name] = StockWorker(
                    self._connection, parts["name"], parts["run_id"], uri, lambda: self._offers
                )

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()
        with suppress(Outage, OSError):
            self._daemon.shutdown()
