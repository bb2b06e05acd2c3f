"""What this process is busy with. Any layer says so here, and a command may show it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(eq=False)
class Step:
    title: str
    lines: list[str] = field(default_factory=list)  # If set, they are shown in the title's place.
    share: float | None = None  # Of the step that is done, if that is known.
    news: object = None  # A change of it is worth a line in a log.
    began: float = field(default_factory=time.monotonic)  # Or when it was last returned to.


_steps: list[Step] = []


@contextmanager
def step(title: str) -> Iterator[Step]:
    """Make this the current step for the block. The block may change its title and its share."""
    new_step = Step(title)
    _steps.append(new_step)
    try:
        yield new_step
    finally:
        _steps.remove(new_step)
        for outer in _steps:
            outer.began = time.monotonic()


def current() -> Step | None:
    """Return the innermost step, if there is one. Any thread may ask."""
    try:
        return _steps[-1]
    except IndexError:  # Another thread may end the last step between a check and this.
        return None
