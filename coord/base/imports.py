"""Import large libraries without the garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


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
