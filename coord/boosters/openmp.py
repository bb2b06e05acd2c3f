"""The boosters' wheels need the system's OpenMP, which a Mac or a slim Linux lacks."""

import ctypes
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from coord.errors import InputError

_LACKING = re.compile(r"lib[gi]?omp\b")


def fix() -> str:
    if sys.platform == "darwin":
        return "Run `brew install libomp`."
    return "Run `sudo apt-get install libgomp1`, or `sudo dnf install libgomp`."


@contextmanager
def needed_by(library: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ImportError, ValueError) as error:  # XGBoost's own kind is a ValueError.
        if not (found := _LACKING.search(str(error))):
            raise
        raise InputError(f"{library} needs OpenMP, and cannot load {found[0]}. {fix()}") from None


def check(library: str) -> None:
    """Load only its compiled part. Importing it all takes a second or more."""
    spec = find_spec(library)
    for path in Path(spec.origin).parent.glob("lib/lib*") if spec and spec.origin else ():
        with suppress(OSError), needed_by(library):  # Its import will name any other problem.
            ctypes.CDLL(str(path))
