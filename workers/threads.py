"""Give a job its threads.

Ray sets OMP_NUM_THREADS to 1 in an actor that reserves no core, and XGBoost and scikit-learn take
no more threads than that, whatever they are asked for.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

_VARIABLE = "OMP_NUM_THREADS"


@contextmanager
def allowed(count: int) -> Iterator[None]:
    """Let OpenMP use `count` threads for the calling thread.

    The limit reaches the libraries that are loaded, and the variable those that load meanwhile.
    """
    if count <= 1:  # Finding the loaded libraries would cost a short job more than it takes.
        yield
        return
    before = os.environ.get(_VARIABLE, "1")
    os.environ[_VARIABLE] = str(count)
    try:
        with threadpool_limits(count, "openmp"):
            yield
    finally:
        os.environ[_VARIABLE] = before
