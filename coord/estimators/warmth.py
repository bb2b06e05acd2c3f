"""Keep the local stack running between one estimator's fit and the next."""

import threading
from dataclasses import dataclass
from pathlib import Path

from coord.base import environment
from coord.errors import CoordError
from coord.local.stack import Stack

IDLE_SECONDS = 900  # From the start of the last fit. Its study holds the stack for itself.


@dataclass(frozen=True)
class _Hold:
    stack: Stack
    home: Path
    store_url: str
    timer: threading.Timer

    def is_usable(self) -> bool:
        """Say whether the stack still runs, and is the one that the environment now names."""
        if self.home != environment.home() or self.store_url != environment.store_url():
            return False
        try:
            self.stack.check()
        except CoordError:
            return False
        return True


_lock = threading.RLock()
_current: _Hold | None = None


def hold() -> None:
    """Hold it until `release`, the end of this process, or `IDLE_SECONDS` with no other call."""
    global _current
    if environment.redis_url():
        return
    with _lock:
        if _current and _current.is_usable():
            _current.timer.cancel()
            stack = _current.stack
        else:
            release()
            stack = Stack()
        stack.request("serve")
        timer = threading.Timer(IDLE_SECONDS, release)
        timer.daemon = True
        timer.start()
        _current = _Hold(stack, environment.home(), environment.store_url(), timer)


def release() -> None:
    global _current
    with _lock:
        released = _current
        _current = None
        if released:
            released.timer.cancel()
            released.stack.close()
