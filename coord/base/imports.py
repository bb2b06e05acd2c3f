"""Import large libraries quickly."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

SLOW_LIBRARIES = "sklearn", "pandas"  # The boosters import them if they can, and work without.


def hide_slow_libraries() -> None:
    """Make this process's imports of them fail, as if they were not installed."""
    sys.modules.update(dict.fromkeys(SLOW_LIBRARIES))  # type: ignore[arg-type]


def show_slow_libraries() -> None:
    """Undo `hide_slow_libraries`, for code that needs them."""
    for name in SLOW_LIBRARIES:
        if name in sys.modules and sys.modules[name] is None:
            del sys.modules[name]


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector, and afterwards exempt all that exists from its scans.

    Imports leave almost no garbage, and a tenth of their time goes on looking for it. Use this
    only at the start of one of coord's own processes, since what is exempt is never collected.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
