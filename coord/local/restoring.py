"""Bring studies back from their folders into a local Redis that has lost them."""

import fcntl
import logging
import os
from contextlib import suppress
from pathlib import Path

from coord.backend import Journal, Replay
from coord.errors import CoordError
from coord.local.append_only import BEHIND
from coord.schema import History, events
from coord.state import history
from coord.storage import Store

log = logging.getLogger(__name__)

# A start of the stack releases jobs and pauses studies, so the other events are no progress.
Progress = events.Submitted | events.Amended | events.Finished | events.Ended


def catch_up(home: Path, journal: Journal, store: Store) -> None:
    """Restore what Redis lacks, if it is marked as behind. Other clients wait meanwhile."""
    marker = home / "redis" / BEHIND
    with suppress(FileNotFoundError), marker.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not marker.exists():
            return  # Another client did it while this one waited for the lock.
        files = home.glob(f"studies/*/{history.FILE}")
        restored = 0
        for file in sorted(files, key=os.path.getmtime):
            if _restore(file.parent, journal, store):
                restored += 1
        marker.unlink()
        if restored:
            log.warning(
                "The local Redis had lost %d study(s). Each is back from its folder, in %s.",
                restored,
                home / "studies",
            )


def _restore(folder: Path, journal: Journal, store: Store) -> bool:
    """Write the folder's journal to Redis, and return whether Redis lacked any of it."""
    try:
        state, past = history.of_folder(folder)
    except CoordError as error:
        log.warning("The local Redis has lost data, and %s cannot restore any: %s", folder, error)
        return False
    model = state.best.result.model if state.best and state.best.result else None
    if model and not store.exists(model):
        return False  # It is a fleet's study, or its store is gone too. Its folder still predicts.
    in_redis = Replay(state.signature)
    is_known = in_redis.catch_up(journal).exists
    if is_known and _last_progress(in_redis.history) >= _last_progress(past):
        return False
    if not state.ended:
        last_time, _ = past[-1]
        past.append((last_time, events.Ended(state="cancelled", reason="Redis lost its end")))
    journal.erase(state.signature)
    return journal.restore(state.signature, past)


def _last_progress(past: History) -> float:
    """Return the time of the study's last progress."""
    return max(timestamp for timestamp, event in past if isinstance(event, Progress))
