"""A journal as a file: a line of JSON for each event, after one that gives the format."""

import json
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from coord.errors import InputError
from coord.schema import Event, History, events, require_format
from coord.state.fold import StudyState
from coord.upgrade.journal import Upgrader

FILE = "journal.jsonl"
LATEST_TIME = 1e11  # Seconds since 1970. No real event is later.

_DAMAGE = ValidationError, ValueError, LookupError, TypeError, AttributeError, RecursionError


def dump(signature: str, history: History) -> bytes:
    lines = [json.dumps({"format": events.FORMAT, "study": signature})]
    lines += [f'{{"at":{at!r},"event":{event.model_dump_json()}}}' for at, event in history]
    return "".join(f"{line}\n" for line in lines).encode()


def load(content: bytes) -> tuple[StudyState, History]:
    """Read a journal that may come from anywhere. It must fold, and give its own signature."""
    history: History = []
    line_number = 1
    try:
        first_line, *lines = content.splitlines()
        head = json.loads(first_line)
        require_format(head["format"], events.FORMAT, "A journal")
        state, upgrader = StudyState(head["study"]), Upgrader()
        for line in lines:
            line_number += 1
            entry = json.loads(line)
            at = float(entry["at"])
            event = events.from_json(upgrader.event(entry["event"], head["format"]))
            state.apply(at, event)
            _check(state, at, event)
            history.append((at, event))
        if not history:
            raise ValueError("it has no event")
    except _DAMAGE:
        raise InputError(f"{FILE} is damaged at line {line_number}. Get a new copy.") from None
    return state, history


def _check(state: StudyState, at: float, event: Event) -> None:
    if not state.exists or not 0 < at < LATEST_TIME:
        raise ValueError("the event is outside its study")
    if isinstance(event, events.Submitted) and event.plan.signature() != state.signature:
        raise ValueError("the plan is another study's")


def of_folder(folder: Path) -> tuple[StudyState, History]:
    """Load a study folder's journal, which must reach as far as the summary beside it."""
    try:
        state, history = load((folder / FILE).read_bytes())
    except OSError as error:
        raise InputError(
            f"cannot read {FILE}: {error.strerror}. `coord info STUDY` writes it while Redis has "
            "the study. summary.json, results.csv and `coord predict` do without it."
        ) from None
    with suppress(OSError, ValueError, LookupError, TypeError):
        summary = json.loads((folder / "summary.json").read_bytes())
        lacks_end = summary["state"] not in ("queued", "running") and not state.ended
        lacks_results = state.counts()["done"] < summary["counts"]["done"]
        if lacks_end or lacks_results:
            raise InputError(f"{FILE} is cut short after line {len(history) + 1}. Get a new copy.")
    return state, history
