"""One connection pool to Redis, with errors that name the fix and no secret."""

import logging
import math
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any, TypeVar

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from coord.base import environment
from coord.errors import CoordError, InputError, redacted

log = logging.getLogger(__name__)
T = TypeVar("T")
SCRIPT = files("coord.backend") / "journal.lua"
TIMEOUTS = {"socket_timeout": 20, "socket_connect_timeout": 5}
FULL_BYTES = 2**20  # A disk with less to spare is called full.
OUTAGE_SECONDS = 300  # How long a client that follows a study waits for Redis.
RETRY_SECONDS = 0.25


class Outage(CoordError):
    """Redis did not do what was asked. It may have, if only its answer was lost."""


def full_disk() -> str | None:
    """Return what to say if the local Redis has no room for its journal.

    Redis then exits without a word.
    """
    home = environment.home()
    if environment.redis_url() or not home.is_dir():
        return None
    if shutil.disk_usage(home).free >= FULL_BYTES:
        return None
    return f"COORD_HOME: the disk that holds {home} is full. Free some space, and run this again."


class Connection:
    """The Redis at a URL. Nothing is opened until the first call."""

    def __init__(self, url: str) -> None:
        self.url = url
        try:
            # No retries: a write whose answer was lost must not be made twice unnoticed.
            self.redis: Any = redis.Redis.from_url(
                url,
                decode_responses=True,
                protocol=2,
                retry=Retry(NoBackoff(), 0),
                **TIMEOUTS,
            )
            self.redis.connection_pool.make_connection()  # Opens nothing, but checks the options.
        except (ValueError, TypeError, redis.RedisError):
            raise InputError(
                "COORD_REDIS_URL is not a Redis URL. Write redis://[:PASSWORD@]HOST:PORT/DB, "
                "rediss://... for TLS or unix:///PATH, and percent-encode the password."
            ) from None
        self._script = self.redis.register_script(SCRIPT.read_text())

    @contextmanager
    def explained(self) -> Iterator[Any]:
        """Yield the Redis client, and turn any failure of it into an `Outage`."""
        try:
            yield self.redis
        except (redis.RedisError, OSError) as error:
            # After a failover, the other sockets lead to a replica, or to nothing.
            self.redis.connection_pool.disconnect(inuse_connections=False)
            raise Outage(full_disk() or self._describe(error)) from None

    def _describe(self, error: Exception) -> str:
        cause = redacted(str(error)).rstrip(".")
        return (
            f"Cannot use Redis at {redacted(self.url)}: {cause}. "
            "Check that it is running, and check COORD_REDIS_URL."
        )

    def call(self, operation: str, *arguments: str | float) -> Any:
        """Run one of journal.lua's operations."""
        with self.explained():
            return self._script(args=[operation, *arguments])

    def check_durability(self) -> None:
        """Refuse a Redis that deletes keys when it is full, and warn of one that keeps no log."""
        info = {}
        with suppress(Outage), self.explained() as client:  # A hosted one may refuse INFO.
            info = client.info()
        policy = info.get("maxmemory_policy", "")
        if info.get("maxmemory") and policy.startswith("allkeys"):
            raise InputError(
                f"COORD_REDIS_URL: this Redis has maxmemory-policy {policy}, so "
                "it deletes studies when it is full. Set maxmemory-policy to noeviction."
            )
        if info.get("aof_enabled") == 0:
            log.warning("Redis loses studies if it is killed. Start it with `--appendonly yes`.")

    def now(self) -> float:
        """Return the time by Redis's clock, which all of a fleet shares."""
        with self.explained() as client:
            seconds, microseconds = client.time()
        return float(seconds + microseconds / 1e6)


def patiently(
    action: Callable[[], T], give_up: Callable[[], bool] = lambda: False, seconds: float = math.inf
) -> T:
    """Repeat an action until Redis is back, and return its result. It must be safe to repeat.

    The outage is raised after `seconds`, or once `give_up` returns true.
    """
    deadline = time.monotonic() + seconds
    has_warned = False
    while True:
        try:
            return action()
        except Outage as error:
            if give_up() or time.monotonic() >= deadline:
                raise
            if not has_warned:
                log.warning("%s Waiting for it.", error)
                has_warned = True
            time.sleep(RETRY_SECONDS)
