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


class Link:
    """With no COORD_REDIS_URL, the local Redis runs for as long as a link is open."""

    def __init__(self) -> None:
        self.store = Store(environment.store_url())
        url = environment.redis_url()
        with suppress(OSError):  # Whatever must write there says so.
            environment.home().mkdir(0o700, parents=True)  # It will hold models and cached rows.
        self.stack = None if url else Stack()
        try:
            self.connection = Connection(self.stack.url if self.stack else str(url))
            self.journal = Journal(self.connection)
            self.roster = Roster(self.connection)
            if self.stack:
                self.journal.recover(self.stack.boot)
                restoring.catch_up(environment.home(), self.journal, self.store)
            else:
                self.connection.now()
            log.debug("Redis is %s; the store, %s.", redacted(self.connection.url), self.store.name)
        except BaseException:
            if self.stack:
                self.stack.close()
            raise

    def wait_until_served(self) -> list[Worker]:
        """The local stack's workers, once they and its coordinator are up."""
        assert self.stack
        deadline = time.monotonic() + READY_SECONDS
        while not ((workers := self.roster.workers()) and self.journal.has_leader()):
            self.stack.check()
            if time.monotonic() > deadline:
                raise CoordError(f"The stack did not start. See {environment.home() / 'logs'}.")
            time.sleep(0.1)
        return workers

    def close(self) -> None:
        self.connection.redis.close()
        if self.stack:
            self.stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
