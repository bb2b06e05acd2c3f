"""Catch what a job prints, and put it in the store as it comes."""

import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from coord.base import limits
from coord.storage import Store, StoreError, checkpoints

log = logging.getLogger(__name__)

STDOUT = 1
STDERR = 2
# The pause between shipments is a share of the job's age, within these limits.
PAUSE_SHARE = 1 / 60
SHORTEST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 10.0
TAIL_BYTES = 64 * 2**10


@contextmanager
def captured(path: str) -> Iterator[None]:
    """Append this process's output to the file at `path`, if there is one.

    The descriptors are redirected, which catches C libraries and child processes too.
    """
    if not path:
        yield
        return
    saved_stdout = os.dup(STDOUT)
    saved_stderr = os.dup(STDERR)
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    try:
        _redirect(file, file)
        yield
    finally:
        _redirect(saved_stdout, saved_stderr)
        for descriptor in file, saved_stdout, saved_stderr:
            os.close(descriptor)


def _redirect(stdout: int, stderr: int) -> None:
    for stream in sys.stdout, sys.stderr:
        with suppress(OSError, ValueError):  # A user's code may have closed it.
            stream.flush()
    os.dup2(stdout, STDOUT)
    os.dup2(stderr, STDERR)


class Shipper:
    """Stores an attempt's output as its files grow: the first `LOG_BYTES`, and the last lines."""

    def __init__(self, store: Store, study: str, job: str, attempt: int, files: list[Path]) -> None:
        self._store = store
        self._study = study
        self._job = job
        self._attempt = attempt
        self._bytes_sent = dict.fromkeys(files, 0)
        self._began = time.monotonic()
        self._next_shipment = self._began + SHORTEST_PAUSE_SECONDS
        self._thread: threading.Thread | None = None

    def nudge(self) -> None:
        """Start a shipment if one is due. It has a thread, so a slow store delays no heartbeat."""
        now = time.monotonic()
        is_shipping = self._thread is not None and self._thread.is_alive()
        if is_shipping or now < self._next_shipment:
            return
        pause = max(SHORTEST_PAUSE_SECONDS, PAUSE_SHARE * (now - self._began))
        self._next_shipment = now + min(pause, LONGEST_PAUSE_SECONDS)
        self._thread = threading.Thread(target=self._ship_all, daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """Ship the rest, once the attempt has ended."""
        if self._thread:
            self._thread.join()
        self._ship_all(is_last=True)

    def _ship_all(self, is_last: bool = False) -> None:
        for path in self._bytes_sent:
            try:
                self._ship(path, is_last)
            except FileNotFoundError:
                continue
            except (OSError, StoreError) as error:  # A log is not worth a result.
                log.warning("The output of job %s is not stored: %s", self._job, error)

    def _ship(self, path: Path, is_last: bool) -> None:
        size = path.stat().st_size
        sent = self._bytes_sent[path]
        if size <= sent:
            return
        room = max(0, limits.LOG_BYTES - sum(self._bytes_sent.values()))
        with path.open("rb") as file:
            file.seek(sent)
            content = file.read(room)
            if not is_last:
                content = _whole_lines(content)
            sent += len(content)
            if is_last and sent < size:
                content += _tail(file, sent, size)
        if content:
            self._store.write(checkpoints.log_piece(self._study, self._job, self._attempt), content)
        self._bytes_sent[path] = sent


def _whole_lines(content: bytes) -> bytes:
    """Return `content` up to its last line end, so that no character is cut in two."""
    last_line_end = max(content.rfind(b"\n"), content.rfind(b"\r"))
    return content[: last_line_end + 1]


def _tail(file: BinaryIO, sent: int, size: int) -> bytes:
    """Return the end of a file that is too long to store, after a notice of what is left out."""
    start = max(sent, size - TAIL_BYTES)
    file.seek(start)
    tail = file.read(TAIL_BYTES)
    if start == sent:
        return tail
    notice = (
        f"\n== {start - sent:,} bytes are left out: a job's log keeps its first "
        f"{limits.LOG_BYTES // 2**20} MiB and its end. Print less, or write a file.\n"
    )
    return notice.encode() + tail
