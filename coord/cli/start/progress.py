"""What `submit` shows on stderr while a study runs."""

import time
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from coord.cli.output import plain, say
from coord.client import Study, following
from coord.client.following import describe

LOG_SECONDS = 10.0
DRAW_SECONDS = 0.5
# Services that are started together with a study need this long.
START_SECONDS = 3.0


class Progress:
    """A live display on a terminal, and a line now and then anywhere else."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._live = Live(console=console, auto_refresh=False, transient=True)
        self._is_terminal = console.is_terminal
        self._began = time.monotonic()
        self._drawn = self._logged = 0.0
        self._news: object = None

    def __enter__(self) -> Self:
        if self._is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def __call__(self, study: Study) -> None:
        now = time.monotonic()
        if now < self._drawn + DRAW_SECONDS:
            return
        self._drawn = now
        with study.connected() as link:
            state = study.snapshot()
            if state.ended:
                return
            pool = state.settings.queue
            slots = sum(worker.slots for worker in link.roster.workers() if worker.pool == pool)
            waiting = following.waiting(link, state) if now > self._began + START_SECONDS else None
            lines = describe(state, link.connection.now(), slots, waiting)
        if self._is_terminal:
            self._live.update(Text("\n".join(map(plain, lines))), refresh=True)
        elif (news := (waiting, id(state.best))) != self._news or now > self._logged + LOG_SECONDS:
            self._news, self._logged = news, now
            say(" | ".join(lines))
