"""Catch what a job prints, and put it in the store as it comes."""

import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from coord.base import limits
from coord.storage import Store, StoreError, checkpoints

log = logging.getLogger(__name__)

SHIP_SECONDS = 1.0  # At first. A long job's output goes out less often.
LONGEST_WAIT = 10.0
TAIL_BYTES = 64 << 10


@contextmanager
def captured(path: str) -> Iterator[None]:
    """At the descriptors, so that it catches C libraries and child processes too."""
    if not path:
        yield
        return
    saved = os.dup(1), os.dup(2)
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    try:
        _redirect(file, file)
        yield
    finally:
        _redirect(*saved)
        for descriptor in file, *saved:
            os.close(descriptor)


def _redirect(stdout: int, stderr: int) -> None:
    for stream in sys.stdout, sys.stderr:
        with suppress(OSError, ValueError):  # A user's code may have closed it.
            stream.flush()
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)


class Shipper:
    """It keeps an attempt's first `LOG_BYTES`, and its last lines."""

    def __init__(self, store: Store, study: str, job: str, attempt: int, files: list[Path]) -> None:
        self._store, self._attempt = store, (study, job, attempt)
        self._sent = dict.fromkeys(files, 0)
        self._began = time.monotonic()
        self._next = self._began + SHIP_SECONDS
        self._thread: threading.Thread | None = None

    def nudge(self) -> None:
        """In a thread, because a slow store must not hold up the job's heartbeat."""
        now = time.monotonic()
        if now >= self._next and not (self._thread and self._thread.is_alive()):
            self._next = now + min(LONGEST_WAIT, max(SHIP_SECONDS, (now - self._began) / 60))
            self._thread = threading.Thread(target=self._ship_all, args=[False], daemon=True)
            self._thread.start()

    def finish(self) -> None:
        if self._thread:
            self._thread.join()
        self._ship_all(is_last=True)

    def _ship_all(self, is_last: bool) -> None:
        for path in self._sent:
            try:
                self._ship(path, is_last)
            except FileNotFoundError:
                continue
            except (OSError, StoreError) as error:  # A log is not worth a result.
                log.warning("The output of job %s is not stored: %s", self._attempt[1], error)

    def _ship(self, path: Path, is_last: bool) -> None:
        size, sent = path.stat().st_size, self._sent[path]
        if size <= sent:
            return
        with path.open("rb") as file:
            file.seek(sent)
            content = file.read(max(0, limits.LOG_BYTES - sum(self._sent.values())))
            if not is_last:  # Whole lines, so that no character is cut in two.
                content = content[: max(content.rfind(b"\n"), content.rfind(b"\r")) + 1]
            sent += len(content)
            if is_last and size > sent:
                file.seek(start := max(sent, size - TAIL_BYTES))
                notice = (
                    f"\n== {start - sent:,} bytes are left out: a job's log keeps its first "
                    f"{limits.LOG_BYTES >> 20} MiB and its end. Print less, or write a file.\n"
                )
                content += notice.encode() * (start > sent) + file.read(TAIL_BYTES)
        if content:
            self._store.write(checkpoints.log_piece(*self._attempt), content)
        self._sent[path] = sent
