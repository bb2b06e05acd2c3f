"""Read journals in one thread and call trackers in another, which may hang."""

import queue
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from coord.backend import OUTAGE_SECONDS, Replay, patiently
from coord.base import environment
from coord.errors import CoordError, redacted
from coord.local.link import Link
from coord.schema import TrialJob, events
from coord.state import views
from coord.tracking import Row

POLL_SECONDS = 0.2
PATIENCE_SECONDS = 30  # With a silent tracker, unless COORD_TRACKER_SECONDS is set.
LONGEST_ERROR = 500  # Characters.


@dataclass(frozen=True)
class _Call:
    study: str
    method: str
    argument: Row


class Pump:
    def __init__(self, trackers: Mapping[str, Any], complain: Callable[[str], None]) -> None:
        """`trackers` has one for each study. Any of a tracker's methods may be missing."""
        self._trackers = trackers
        self._complain = complain
        self._calls: queue.SimpleQueue[_Call | None] = queue.SimpleQueue()  # None ends them.
        self._answered = time.monotonic()
        self._patience = environment.number("COORD_TRACKER_SECONDS", PATIENCE_SECONDS)

    def run(self, stop: threading.Event) -> None:
        """Read until the studies end or `stop` is set, then wait while the trackers answer."""
        caller = threading.Thread(target=self._make_calls, daemon=True)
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
        # For each study that is still followed, the number of its events that were passed on.
        told = {Replay(study): 0 for study in self._trackers}
        with Link() as link:
            while told:
                is_last_look = stop.is_set()
                for replay in list(told):
                    read = partial(replay.catch_up, link.journal)
                    state = patiently(read, stop.is_set, OUTAGE_SECONDS)
                    was_erased = len(replay.history) < max(1, told[replay])
                    if was_erased:
                        del told[replay]
                        continue
                    self._queue_news(replay, told[replay])
                    told[replay] = len(replay.history)
                    if state.ended or state.paused or is_last_look:
                        self._calls.put(_Call(state.signature, "on_end", _info(replay)))
                        del told[replay]
                if told:
                    stop.wait(POLL_SECONDS)

    def _queue_news(self, replay: Replay, told: int) -> None:
        """Queue the calls for the events after the first `told`."""
        state = replay.state
        if not told:
            self._calls.put(_Call(state.signature, "on_start", _info(replay)))
        for _, event in replay.history[told:]:
            if not isinstance(event, events.Finished):
                continue
            job = state.jobs[event.job]
            is_its_latest_outcome = job.outcome is event
            if is_its_latest_outcome and isinstance(job.job, TrialJob):
                self._calls.put(_Call(state.signature, "on_job", views.row(job).model_dump()))

    def _make_calls(self) -> None:
        not_started = set()  # The studies whose trackers failed in `on_start`.
        has_complained = False
        while call := self._calls.get():
            try:
                tracker = self._trackers[call.study]
                if call.study not in not_started and hasattr(tracker, call.method):
                    getattr(tracker, call.method)(call.argument)
            except BaseException as error:  # Also a SystemExit, in a user's callback.
                if call.method == "on_start":
                    not_started.add(call.study)
                if not has_complained:
                    self._complain(_complaint(error))
                has_complained = True
            self._answered = time.monotonic()


def _complaint(error: BaseException) -> str:
    message = " ".join(str(error).split())[:LONGEST_ERROR].rstrip(".")
    return redacted(f"failed: {type(error).__name__}: {message}.")


def _info(replay: Replay) -> Row:
    first_time, _ = replay.history[0]
    last_time, _ = replay.history[-1]
    return views.summary(replay.state, last_time).model_dump() | {"submitted": first_time}
