"""Keep the local stack running between one estimator's fit and the next."""

import threading
from contextlib import suppress

from coord.base import environment
from coord.errors import CoordError
from coord.local.stack import Stack

IDLE_SECONDS = 900  # From the start of the last fit. Its study holds the stack for itself.

_lock = threading.RLock()
_held: list[tuple[object, Stack, threading.Timer]] = []


def hold() -> None:
    """Until `release`, the end of this process, or a quarter of an hour with no other call."""
    if environment.redis_url():
        return
    with _lock:
        where, stack = (environment.home(), environment.store_url()), None
        if _held and _held[0][0] == where:
            with suppress(CoordError):
                _held[0][1].check()
                _, stack, timer = _held.pop()
                timer.cancel()
        release()
        (stack := stack or Stack()).request("serve")
        timer = threading.Timer(IDLE_SECONDS, release)
        timer.daemon = True
        timer.start()
        _held.append((where, stack, timer))


def release() -> None:
    with _lock:
        while _held:
            _, stack, timer = _held.pop()
            timer.cancel()
            stack.close()
