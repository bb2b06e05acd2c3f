"""Bring studies back from their folders into a local Redis that has lost them."""

import fcntl
import logging
from contextlib import suppress
from pathlib import Path

from coord.backend import Journal, Replay
from coord.errors import CoordError
from coord.local.append_only import BEHIND
from coord.schema import History, events
from coord.state import history
from coord.storage import Store

log = logging.getLogger(__name__)


def catch_up(home: Path, journal: Journal, store: Store) -> None:
    """Do nothing unless Redis is marked as behind. Other clients wait until it no longer is."""
    mark = home / "redis" / BEHIND
    with suppress(FileNotFoundError), mark.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not mark.exists():
            return
        files = sorted(home.glob(f"studies/*/{history.FILE}"), key=lambda one: one.stat().st_mtime)
        restored = [file.parent for file in files if _restore(file.parent, journal, store)]
        mark.unlink()
        if restored:
            said = "The local Redis had lost %d study(s). Each is back from its folder, in %s."
            log.warning(said, len(restored), home / "studies")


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
    here = Replay(state.signature)
    if here.catch_up(journal).exists and _last_time(here.history) >= _last_time(past):
        return False
    if not state.ended:
        past.append((past[-1][0], events.Ended(state="cancelled", reason="Redis lost its end")))
    journal.erase(state.signature)
    return journal.restore(state.signature, past)


def _last_time(past: History) -> float:
    """A start of the stack releases jobs and pauses studies, so those events are no news."""
    news = events.Submitted | events.Amended | events.Finished | events.Ended
    return max(at for at, event in past if isinstance(event, news))
