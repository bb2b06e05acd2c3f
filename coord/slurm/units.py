"""Read `coord launch`'s time limit and memory, as Slurm spells them or with a unit."""

import math
import re
from datetime import timedelta

from coord.errors import InputError, quoted

LEAST_MINUTES = 3  # Slurm's warning may come two minutes before the end.
LEAST_MEGABYTES = 1000
MEGABYTES_PER_UNIT = {"": 1, "m": 1, "g": 1024, "t": 1024**2}

_TIME_SPELLINGS = (
    r"(?P<minutes>\d{1,6})m?",
    r"(?P<hours>\d{1,6})h",
    r"(?P<days>\d{1,6})d",
    r"(?P<days>\d{1,4})-(?P<hours>\d\d?)(:(?P<minutes>\d\d))?(:(?P<seconds>\d\d))?",
    r"((?P<hours>\d{1,4}):)?(?P<minutes>\d{1,4}):(?P<seconds>\d\d)",
)
_MEMORY = r"(?P<amount>\d{1,7}(\.\d+)?) ?(?P<unit>[mgt]?)(i?b)?"


def minutes(text: str) -> int:
    """Return a time limit in whole minutes, rounded up."""
    for spelling in _TIME_SPELLINGS:
        match = re.fullmatch(spelling, text)
        if match:
            parts = {unit: int(digits) for unit, digits in match.groupdict("0").items()}
            limit = math.ceil(timedelta(**parts) / timedelta(minutes=1))
            if limit >= LEAST_MINUTES:
                return limit
    raise InputError(
        f"--time: got {quoted(text)}. Write 3 minutes or more, like 90, 4h or 4:00:00."
    )


def megabytes(text: str) -> int:
    """Return an amount of memory in Slurm's megabytes, which is also the unit of a bare number."""
    match = re.fullmatch(_MEMORY, text, re.IGNORECASE)
    if match:
        size = float(match["amount"]) * MEGABYTES_PER_UNIT[match["unit"].lower()]
        if size >= LEAST_MEGABYTES:
            return round(size)
    raise InputError(f"--memory: got {quoted(text)}. Write 1G or more, with its unit: 32G.")
