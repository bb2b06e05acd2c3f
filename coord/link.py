"""A client's way to Redis and the store: the fleet's, or the local stack's."""

from typing import Self

from coord import environment
from coord.connection import Connection
from coord.fleet import Roster
from coord.journal import Journal
from coord.local.stack import Stack
from coord.store import Store


class Link:
    """With no COORD_REDIS_URL, the local Redis runs for as long as a link is open."""

    def __init__(self) -> None:
        self.store = Store(environment.store_url())
        url = environment.redis_url()
        self.stack = None if url else Stack()
        try:
            self.connection = Connection(self.stack.url if self.stack else str(url))
            self.journal = Journal(self.connection)
            self.roster = Roster(self.connection)
            if self.stack:
                self.journal.recover(self.stack.boot)
            else:
                self.connection.now()
        except BaseException:
            if self.stack:
                self.stack.close()
            raise

    def close(self) -> None:
        self.connection.redis.close()
        if self.stack:
            self.stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
