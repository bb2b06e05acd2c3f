"""Measure how long a model takes to predict."""

import time
from collections.abc import Callable

import numpy as np

from coord.storage import Matrix


def row_seconds(predict: Callable[..., np.ndarray], rows: Matrix, count: int) -> float:
    """Return the median time to predict one row alone, over that many calls."""
    times = []
    for call in range(count):
        place = call % len(rows.y)
        row = rows.take(slice(place, place + 1))
        began = time.perf_counter()
        predict(row.x, row.margin)
        times.append(time.perf_counter() - began)
    return float(f"{np.median(times):.3g}")
