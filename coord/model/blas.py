"""Keep NumPy's matrix products to one thread, for a while."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# The limit is the whole process's, so two threads that overlap would restore each other's.
_limiting = threading.Lock()


@contextmanager
def one_thread() -> Iterator[None]:
    with _limiting, _libraries().limit(limits=1):
        yield


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
