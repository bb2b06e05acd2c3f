"""The boosters' wheels need the system's OpenMP, which a Mac or a slim Linux lacks."""

import ctypes
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from coord.errors import InputError

_OPENMP_FILE = re.compile(r"lib[gi]?omp\b")


def fix() -> str:
    """Return the sentence that says how to install OpenMP here."""
    if sys.platform == "darwin":
        return "Run `brew install libomp`."
    return "Run `sudo apt-get install libgomp1`, or `sudo dnf install libgomp`."


@contextmanager
def needed_by(library: str) -> Iterator[None]:
    """Turn an error about a missing OpenMP into an InputError that gives the fix."""
    try:
        yield
    except (OSError, ImportError, ValueError) as error:  # XGBoost's own error is a ValueError.
        missing = _OPENMP_FILE.search(str(error))
        if not missing:
            raise
        raise InputError(f"{library} needs OpenMP, and cannot load {missing[0]}. {fix()}") from None


def check(library: str) -> None:
    """Raise InputError if the library lacks OpenMP.

    Only its compiled part is loaded, since importing it all takes a second or more.
    """
    spec = find_spec(library)
    if spec is None or spec.origin is None:
        return
    for path in Path(spec.origin).parent.glob("lib/lib*"):
        with suppress(OSError), needed_by(library):  # Its import will name any other problem.
            ctypes.CDLL(str(path))
