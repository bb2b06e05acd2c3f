"""A client's trackers and callbacks, for as long as it follows its studies."""

import json
import logging
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from coord.base import environment
from coord.planning.resolve import Resolved
from coord.tracking.pump import Pump

log = logging.getLogger(__name__)

_TRACKER_METHODS = "on_start", "on_job", "on_end"


@dataclass(frozen=True)
class _TrackerProcess:
    name: str
    process: subprocess.Popen[bytes]
    complaints: IO[bytes]  # Its stdout, with a line for each.

    def tell_to_stop(self) -> None:
        """Close its input. Unless it is detached, it then sends what is left, and ends."""
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()

    def wait(self) -> None:
        """Wait for its end, and warn of whatever went wrong in it."""
        log.debug("Waiting for track.%s.", self.name)
        has_crashed = self.process.wait() != -signal.SIGKILL  # It ends by killing its own group.
        self.complaints.seek(0)
        complaints = self.complaints.read().decode().splitlines()
        if has_crashed and not complaints:
            complaints = ["crashed."]
        for complaint in complaints:
            log.warning(
                "track.%s %s The study is unharmed: submit it again to send the rest. See %s.",
                self.name,
                complaint,
                _log_file(self.name),
            )


class Feeds:
    """A process for each tracker that the studies name, and a thread for each callback."""

    def __init__(
        self, studies: Mapping[str, Resolved], callbacks: Iterable[Any], detached: bool
    ) -> None:
        self._stop = threading.Event()
        self._waits = not detached
        self._trackers: list[_TrackerProcess] = []
        names = {name for study in studies.values() for name in study.track}
        for name in sorted(names):
            try:
                self._start_tracker(name, _order(name, studies, detached))
            except OSError as error:
                log.warning("track.%s could not start: %s. The study is unharmed.", name, error)
        self._threads = [self._start_callback(callback, studies) for callback in callbacks]

    def hurry(self) -> None:
        """Make `finish` return at once. After Ctrl-C, trackers send what is left by themselves."""
        self._waits = False

    def finish(self) -> None:
        """Stop following the studies, and wait until everything is sent."""
        for tracker in self._trackers:
            tracker.tell_to_stop()
        if self._waits:
            self._stop.set()
            for thread in self._threads:
                if thread is not threading.current_thread():  # A callback may close its study.
                    thread.join()
        for tracker in self._trackers:
            with tracker.complaints:
                if self._waits:
                    tracker.wait()

    def _start_tracker(self, name: str, order: dict[str, Any]) -> None:
        log_file = _log_file(name)
        log_file.parent.mkdir(parents=True, exist_ok=True)
        complaints = tempfile.TemporaryFile()  # noqa: SIM115
        with log_file.open("ab") as printed:
            process = subprocess.Popen(
                environment.python_command("coord.tracking"),
                stdin=subprocess.PIPE,
                stdout=complaints,
                stderr=printed,
                bufsize=0,
                start_new_session=True,
            )
        self._trackers.append(_TrackerProcess(name, process, complaints))
        assert process.stdin
        process.stdin.write(json.dumps(order).encode() + b"\n")

    def _start_callback(self, callback: Any, studies: Iterable[str]) -> threading.Thread:
        name = getattr(callback, "__name__", type(callback).__name__)
        has_methods = any(hasattr(callback, method) for method in _TRACKER_METHODS)
        tracker = callback if has_methods else SimpleNamespace(on_job=callback)
        complain = partial(log.warning, "The callback %s %s The study is unharmed.", name)
        pump = Pump(dict.fromkeys(studies, tracker), complain)
        thread = threading.Thread(target=pump.run, args=[self._stop], daemon=True)
        thread.start()
        return thread


def _order(name: str, studies: Mapping[str, Resolved], detached: bool) -> dict[str, Any]:
    """Return what a tracker's process is told: each of its studies' options and folder."""
    tracked = {
        signature: (study.track[name], str(study.folder))
        for signature, study in studies.items()
        if name in study.track
    }
    return {"tracker": name, "studies": tracked, "detached": detached}


def _log_file(name: str) -> Path:
    return environment.home() / "logs" / f"{name}.log"
