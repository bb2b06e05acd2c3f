"""A client's way to Redis and the store: the fleet's, or the local stack's."""

import logging
import time
from contextlib import suppress
from typing import Self

from coord.backend import Connection, Journal, Roster, Worker
from coord.base import environment
from coord.errors import CoordError, redacted
from coord.local import restoring
from coord.local.stack import Stack
from coord.storage import Store

log = logging.getLogger(__name__)

READY_SECONDS = 180
POLL_SECONDS = 0.1


class Link:
    """An open connection to Redis, with the journal, the roster and the store.

    With no COORD_REDIS_URL, the local Redis runs for as long as a link is open.
    """

    def __init__(self) -> None:
        self.store = Store(environment.store_url())
        with suppress(OSError):  # Whatever must write there says so.
            environment.home().mkdir(0o700, parents=True)  # It will hold models and cached rows.
        self.stack: Stack | None = None
        fleet_url = environment.redis_url()
        if fleet_url:
            self._connect(fleet_url)
            self.connection.now()  # This fails if Redis is out of reach.
        else:
            self.stack = Stack()
            self._connect_to_stack(self.stack)
        log.debug("Redis is %s; the store, %s.", redacted(self.connection.url), self.store.name)

    def _connect(self, url: str) -> None:
        self.connection = Connection(url)
        self.journal = Journal(self.connection)
        self.roster = Roster(self.connection)

    def _connect_to_stack(self, stack: Stack) -> None:
        try:
            self._connect(stack.url)
            self.journal.recover(stack.boot)
            restoring.catch_up(environment.home(), self.journal, self.store)
        except BaseException:
            stack.close()
            raise

    def wait_until_served(self) -> list[Worker]:
        """Return the local stack's workers, once they and its coordinator are up."""
        assert self.stack
        deadline = time.monotonic() + READY_SECONDS
        while True:
            workers = self.roster.workers()
            if workers and self.journal.has_leader():
                return workers
            self.stack.check()
            if time.monotonic() > deadline:
                raise CoordError(f"The stack did not start. See {environment.home() / 'logs'}.")
            time.sleep(POLL_SECONDS)

    def close(self) -> None:
        self.connection.redis.close()
        if self.stack:
            self.stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
