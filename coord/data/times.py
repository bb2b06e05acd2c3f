"""A row's time, from one column or from several, such as its year, month and day."""

import datetime
from collections.abc import Sequence

import numpy as np

BASE = 1000  # Each part after the first is below it.


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """One number that sorts as the parts do, the coarsest first."""
    found = parts[0]
    for part in parts[1:]:
        found = found * BASE + part
    return found


def spelt(time: float, parts: int, is_date: bool) -> str | float:
    if parts > 1:
        coarser, finest = divmod(round(time), BASE)
        start = spelt(coarser, parts - 1, False) if parts > 2 else coarser
        return f"{start}-{finest:02}"
    if not is_date:
        return float(time)
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=round(time * 86_400))
    return str(moment).removesuffix(" 00:00:00")
