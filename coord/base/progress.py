"""What this process is busy with. Any layer says so here, and a command may show it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(eq=False)
class Step:
    title: str
    lines: list[str] = field(default_factory=list)  # If set, they are shown in the title's place.
    share: float | None = None  # That is done, if known.
    news: object = None  # A change of it is worth a line in a log.
    began: float = field(default_factory=time.monotonic)  # Or when it was last returned to.


_steps: list[Step] = []


@contextmanager
def step(title: str) -> Iterator[Step]:
    _steps.append(own := Step(title))
    try:
        yield own
    finally:
        _steps.remove(own)
        for outer in _steps:
            outer.began = time.monotonic()


def current() -> Step | None:
    """The innermost. Any thread may ask."""
    return next(iter(_steps[-1:]), None)
