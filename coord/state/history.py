"""A journal as a file: a line of JSON for each event, after one that gives the format."""

import json
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from coord.errors import InputError
from coord.schema import History, events, require_format
from coord.state.fold import StudyState

FILE = "journal.jsonl"


def dump(signature: str, history: History) -> bytes:
    head = json.dumps({"format": events.FORMAT, "study": signature})
    lines = (f'{{"at":{at!r},"event":{event.model_dump_json()}}}' for at, event in history)
    return "".join(f"{line}\n" for line in (head, *lines)).encode()


def load(content: bytes) -> tuple[StudyState, History]:
    """It may come from anywhere, so it must fold, and its plan must give its signature."""
    number, history = 1, History()
    try:
        head, *lines = content.splitlines()
        about = json.loads(head)
        require_format(about["format"], events.FORMAT, "A journal")
        state = StudyState(about["study"])
        for line in lines:
            number += 1
            entry = json.loads(line)
            at, event = float(entry["at"]), events.parse(json.dumps(entry["event"]))
            signature = event.plan.signature() if type(event) is events.Submitted else None
            state.apply(at, event)
            if signature not in (None, state.signature) or not state.exists or not 0 < at < 1e11:
                raise ValueError
            history.append((at, event))
        if not history:
            raise ValueError
    except (ValidationError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{FILE} is damaged at line {number}. Get a new copy.") from None
    return state, history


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
        if lacks_end or state.counts()["done"] < summary["counts"]["done"]:
            raise InputError(f"{FILE} is cut short after line {len(history) + 1}. Get a new copy.")
    return state, history
