"""A study's log: what its jobs printed, from the store, among what the journal says of them."""

import time
from dataclasses import dataclass
from enum import IntEnum

from coord.schema import History, RefitResult, TrialResult, events
from coord.state import JobState, StudyState
from coord.storage import NotStored, Store, checkpoints

OfAnAttempt = events.Started | events.Released | events.Finished

MOST_LISTINGS = 20  # For more jobs than this, one listing of all of the study's logs is faster.


@dataclass(frozen=True)
class Piece:
    job: str
    trial: int | None
    attempt: int
    text: str


class _Place(IntEnum):
    """Where a text stands within its attempt."""

    START = 0
    OUTPUT = 1
    END = 2


@dataclass(frozen=True)
class _Entry:
    attempt: int
    place: _Place
    text: str


class LogReader:
    """Reads the log of a study, or of one of its trials or jobs, as it grows."""

    def __init__(self, store: Store, trial: int | None = None, job: str | None = None) -> None:
        self._store = store
        self._trial = trial
        self._job = job
        self._events_read = 0
        self._keys_read: set[str] = set()

    def wants(self, job: JobState) -> bool:
        return self._trial in (None, job.job.trial) and self._job in (None, job.job.id)

    def news(self, state: StudyState, history: History) -> list[Piece]:
        """Return what no earlier call did, job by job and in the order of each job's attempts."""
        entries = self._new_entries_of_journal(state, history)
        self._add_new_output(state.signature, entries)
        pieces = []
        for job in sorted(entries, key=lambda job: state.jobs[job].started or 0):
            trial = state.jobs[job].job.trial
            for entry in sorted(entries[job], key=lambda entry: (entry.attempt, entry.place)):
                pieces.append(Piece(job, trial, entry.attempt, entry.text))
        return pieces

    def _new_entries_of_journal(
        self, state: StudyState, history: History
    ) -> dict[str, list[_Entry]]:
        """Return the new entries of each wanted job that is running or has new events."""
        entries: dict[str, list[_Entry]] = {job.job.id: [] for job in state.running()}
        for timestamp, event in history[self._events_read :]:
            if isinstance(event, OfAnAttempt):
                place = _Place.START if isinstance(event, events.Started) else _Place.END
                entry = _Entry(event.attempt, place, _line(state, timestamp, event))
                entries.setdefault(event.job, []).append(entry)
        self._events_read = len(history)
        return {job: entries[job] for job in entries if self.wants(state.jobs[job])}

    def _add_new_output(self, study: str, entries: dict[str, list[_Entry]]) -> None:
        """Add what the jobs in `entries` have printed since the last call."""
        if len(entries) > MOST_LISTINGS:
            folders = [checkpoints.logs(study)]
        else:
            folders = [checkpoints.logs(study, job) for job in entries]
        for folder in folders:
            for key in self._store.sizes(folder):
                *_, job, file = key.split("/")  # The key ends in JOB/TIME-ATTEMPT.log.
                if job in entries and key not in self._keys_read:
                    self._keys_read.add(key)
                    attempt = int(file.removesuffix(".log").rpartition("-")[2])
                    entries[job].append(_Entry(attempt, _Place.OUTPUT, self._text(key)))

    def _text(self, key: str) -> str:
        try:
            text = self._store.read(key).decode(errors="replace")
        except NotStored:  # It was cleaned just now.
            return ""
        return text if text.endswith("\n") else text + "\n"


def _line(state: StudyState, timestamp: float, event: OfAnAttempt) -> str:
    """Return the line that stands for an event in the log."""
    job = state.jobs[event.job].job
    subject = f"{job.kind} job" if job.trial is None else f"trial {job.trial}, budget {job.budget}"
    clock = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(timestamp))
    return f"== {clock} {subject}: {_describe(event, state.plan.metric)}\n"


def _describe(event: OfAnAttempt, metric: str) -> str:
    if isinstance(event, events.Started):
        return f"attempt {event.attempt} started on {event.worker}"
    if isinstance(event, events.Released):
        return f"went back to its queue ({event.cause}). {event.detail}".strip()
    result = event.result
    if not result:
        return f"failed: {event.error}"
    if isinstance(result, RefitResult):
        return f"done, {result.rounds} rounds on all rows"
    text = f"done, {metric} {result.value:.6g}"
    if isinstance(result, TrialResult) and result.rounds:
        text += f" at round {result.best_round} of {result.rounds}"
    return text
