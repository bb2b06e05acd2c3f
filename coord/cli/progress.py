"""What `submit` shows on stderr while a study runs."""

import time
from contextlib import ExitStack
from typing import Self

from coord.cli import activity
from coord.client import Study, following
from coord.client.following import describe

DRAW_SECONDS = 0.3
# Services that are started together with a study need this long.
START_SECONDS = 3.0


class Progress:
    def __init__(self) -> None:
        self._began, self._drawn, self._stack = time.monotonic(), 0.0, ExitStack()

    def __enter__(self) -> Self:
        self._step = self._stack.enter_context(activity.shown("Starting"))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def __call__(self, study: Study) -> None:
        now, step = time.monotonic(), self._step
        if now < self._drawn + DRAW_SECONDS:
            return
        self._drawn = now
        with study.connected() as link:
            state = study.snapshot()
            if state.ended:
                return
            pool, clock = state.settings.queue, link.connection.now()
            slots = sum(worker.slots for worker in link.roster.workers() if worker.pool == pool)
            waiting = following.waiting(link, state) if now > self._began + START_SECONDS else None
            is_starting = link.stack and not (slots or waiting)
        step.title, step.share = "Starting the workers", following.share_done(state, clock)
        step.lines = [] if is_starting else describe(state, clock, slots, waiting)
        step.news = is_starting, waiting, following.best_value(state), bool(state.stopping)
