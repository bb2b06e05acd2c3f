"""A client's trackers and callbacks, for as long as it follows its studies."""

import json
import logging
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import IO, Any

from coord.base import environment
from coord.planning.resolve import Resolved
from coord.tracking.pump import Pump

log = logging.getLogger(__name__)

Studies = Mapping[str, Resolved]


class Feeds:
    def __init__(self, studies: Studies, callbacks: Iterable[Any], detached: bool) -> None:
        self._stop, self._waits = threading.Event(), not detached
        self._processes: dict[str, tuple[subprocess.Popen[bytes], IO[bytes]]] = {}
        for name in sorted({name for study in studies.values() for name in study.track}):
            theirs = ((key, study) for key, study in studies.items() if name in study.track)
            wanting = {key: (study.track[name], str(study.folder)) for key, study in theirs}
            try:
                self._start(name, {"tracker": name, "studies": wanting, "detached": detached})
            except OSError as error:
                log.warning("track.%s could not start: %s. The study is unharmed.", name, error)
        self._threads = [self._call_back(callback, studies) for callback in callbacks]

    def _start(self, name: str, order: dict[str, Any]) -> None:
        (folder := environment.home() / "logs").mkdir(parents=True, exist_ok=True)
        complaints = tempfile.TemporaryFile()  # noqa: SIM115
        with (folder / f"{name}.log").open("ab") as printed:
            process = subprocess.Popen(
                environment.python_command("coord.tracking"),
                stdin=subprocess.PIPE,
                stdout=complaints,
                stderr=printed,
                bufsize=0,
                start_new_session=True,
            )
        self._processes[name] = process, complaints
        assert process.stdin
        process.stdin.write(json.dumps(order).encode() + b"\n")

    def _call_back(self, callback: Any, studies: Iterable[str]) -> threading.Thread:
        name = getattr(callback, "__name__", type(callback).__name__)
        has_methods = any(hasattr(callback, one) for one in ("on_start", "on_job", "on_end"))
        tracker = callback if has_methods else SimpleNamespace(on_job=callback)
        complain = partial(log.warning, "The callback %s %s The study is unharmed.", name)
        pump = Pump(dict.fromkeys(studies, tracker), complain)
        thread = threading.Thread(target=pump.run, args=[self._stop], daemon=True)
        thread.start()
        return thread

    def hurry(self) -> None:
        """After Ctrl-C, trackers send what is left by themselves."""
        self._waits = False

    def finish(self) -> None:
        if self._waits:
            self._stop.set()
        for process, _ in self._processes.values():
            with suppress(OSError):
                assert process.stdin
                process.stdin.close()
        for thread in self._threads if self._waits else ():
            if thread is not threading.current_thread():
                thread.join()
        for name, (process, complaints) in self._processes.items():
            with complaints:
                if self._waits:
                    _report(name, process, complaints)


def _report(name: str, process: subprocess.Popen[bytes], complaints: IO[bytes]) -> None:
    log.debug("Waiting for track.%s.", name)
    is_whole = process.wait() == -9  # It ends its own group.
    complaints.seek(0)
    for text in complaints.read().decode().splitlines() or ([] if is_whole else ["crashed."]):
        log.warning(
            "track.%s %s The study is unharmed: submit it again to send the rest. See %s.",
            *(name, text, environment.home() / f"logs/{name}.log"),
        )
