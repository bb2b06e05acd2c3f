"""Read journals in one thread and call trackers in another, which may hang."""

import queue
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from coord.backend import OUTAGE_SECONDS, Replay, patiently
from coord.base import environment
from coord.errors import CoordError, redacted
from coord.local.link import Link
from coord.schema import events
from coord.state import views
from coord.tracking import Row

POLL_SECONDS = 0.2


class Pump:
    def __init__(self, trackers: Mapping[str, Any], complain: Callable[[str], None]) -> None:
        """`trackers` has one for each study. Any of a tracker's methods may be missing."""
        self._trackers, self._complain = trackers, complain
        self._calls: queue.SimpleQueue[tuple[str, str, Row] | None] = queue.SimpleQueue()
        self._answered = time.monotonic()
        self._patience = environment.number("COORD_TRACKER_SECONDS", 30)

    def run(self, stop: threading.Event) -> None:
        """Until its studies end or `stop` is set, and then while the trackers still answer."""
        caller = threading.Thread(target=self._call, daemon=True)
        caller.start()
        try:
            self._read(stop)
        except CoordError as error:
            self._complain(f"could not read the study: {error}")
        self._calls.put(None)
        self._answered = time.monotonic()
        while caller.is_alive():
            caller.join(POLL_SECONDS)
            if time.monotonic() > self._answered + self._patience:
                self._complain(f"did not answer for {self._patience:g} s, and was left.")
                return

    def _read(self, stop: threading.Event) -> None:
        told = dict.fromkeys(map(Replay, self._trackers), 0)
        with Link() as link:
            while told:
                is_last = stop.is_set()
                for replay in list(told):
                    read = partial(replay.catch_up, link.journal)
                    state = patiently(read, stop.is_set, OUTAGE_SECONDS)
                    if len(replay.history) < max(1, told[replay]):  # It was erased.
                        del told[replay]
                        continue
                    self._tell(replay, told[replay])
                    told[replay] = len(replay.history)
                    if state.ended or state.paused or is_last:
                        self._calls.put((state.signature, "on_end", _info(replay)))
                        del told[replay]
                stop.wait(POLL_SECONDS if told else 0)

    def _tell(self, replay: Replay, told: int) -> None:
        state = replay.state
        if not told:
            self._calls.put((state.signature, "on_start", _info(replay)))
        for _, event in replay.history[told:]:
            job = state.jobs[event.job] if isinstance(event, events.Finished) else None
            if job and job.outcome is event and job.job.kind == "search":
                self._calls.put((state.signature, "on_job", views.row(job).model_dump()))

    def _call(self) -> None:
        broken, has_complained = set(), False
        while call := self._calls.get():
            study, method, value = call
            try:
                if study not in broken and hasattr(self._trackers[study], method):
                    getattr(self._trackers[study], method)(value)
            except BaseException as error:  # Also a SystemExit, in a user's callback.
                broken |= {study} if method == "on_start" else set()
                if not has_complained:
                    said = " ".join(str(error).split())[:500].rstrip(".")
                    self._complain(redacted(f"failed: {type(error).__name__}: {said}."))
                has_complained = True
            self._answered = time.monotonic()


def _info(replay: Replay) -> Row:
    summary = views.summary(replay.state, replay.history[-1][0])
    return summary.model_dump() | {"submitted": replay.history[0][0]}
