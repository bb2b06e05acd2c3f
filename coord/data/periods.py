"""Validation in time with a gap or a sliding window: each fold trains on one run of rows."""

import datetime

import numpy as np

from coord.errors import InputError
from coord.schema import Config

Span = tuple[int, int]


def spans(times: np.ndarray, fold: np.ndarray, gap: float, window: float | None) -> list[Span]:
    """For rows in order of time: each fold's, and last those that a refit trains on."""
    found = []
    for number in range(int(fold.max()) + 1):
        edge = times[fold == number].min() - gap
        start = 0 if window is None else np.searchsorted(times, edge - window)
        if (stop := np.searchsorted(times, edge)) - start < 2:
            raise InputError(
                f"fold {number + 1} has no rows to train on. Lower data.gap, or raise data.window."
            )
        found.append((int(start), int(stop)))
    latest = 0 if window is None else np.searchsorted(times, times[-1] - window, "right")
    return [*found, (int(latest), len(times))]


def described(trained: np.ndarray, held: np.ndarray, are_days: bool) -> Config:
    """Of one fold, from the times of its rows."""

    def spelt(time: float) -> str | float:
        at = are_days and datetime.datetime(1970, 1, 1) + datetime.timedelta(
            seconds=round(time * 86_400)
        )
        return str(at).removesuffix(" 00:00:00") if are_days else float(time)

    found: Config = {}
    for name, times in ("train", trained), ("valid", held):
        found |= {f"{name}_from": spelt(times.min()), f"{name}_to": spelt(times.max())}
        found[f"{name}_rows"] = len(times)
    return found
