"""A study's log: what its jobs printed, from the store, among what the journal says of them."""

import time
from dataclasses import dataclass

from coord.schema import History, events
from coord.state import JobState, StudyState
from coord.storage import NotStored, Store, checkpoints

OfAnAttempt = events.Started | events.Released | events.Finished


@dataclass(frozen=True)
class Piece:
    job: str
    trial: int | None
    attempt: int
    text: str


class LogReader:
    """Each call of `news` gives what the calls before it did not."""

    def __init__(self, store: Store, trial: int | None = None, job: str | None = None) -> None:
        self._store, self._trial, self._job = store, trial, job
        self._told = 0
        self._read: set[str] = set()

    def wants(self, job: JobState) -> bool:
        return self._trial in (None, job.job.trial) and self._job in (None, job.job.id)

    def news(self, state: StudyState, history: History) -> list[Piece]:
        """A job's pieces come together, in the order of its attempts."""
        found: dict[str, list[tuple[int, int, str]]] = {job.job.id: [] for job in state.running()}
        for at, event in history[self._told :]:
            if isinstance(event, OfAnAttempt):
                place = 0 if isinstance(event, events.Started) else 2
                line = _line(state, at, event)
                found.setdefault(event.job, []).append((event.attempt, place, line))
        found = {name: parts for name, parts in found.items() if self.wants(state.jobs[name])}
        folders = [checkpoints.logs(state.signature, name) for name in found]
        if len(folders) > 20:
            folders = [checkpoints.logs(state.signature)]
        self._told = len(history)
        for key in (key for folder in folders for key in self._store.sizes(folder)):
            *_, name, file = key.split("/")
            if name in found and key not in self._read:
                self._read.add(key)
                attempt = int(file.removesuffix(".log").rpartition("-")[2])
                found[name].append((attempt, 1, self._text(key)))
        return [
            Piece(name, state.jobs[name].job.trial, attempt, text)
            for name, parts in sorted(found.items(), key=lambda i: state.jobs[i[0]].started or 0)
            for attempt, _, text in sorted(parts, key=lambda part: part[:2])
        ]

    def _text(self, key: str) -> str:
        try:
            text = self._store.read(key).decode(errors="replace")
        except NotStored:  # It was cleaned just now.
            return ""
        return text if text.endswith("\n") else text + "\n"


def _line(state: StudyState, at: float, event: OfAnAttempt) -> str:
    job = state.jobs[event.job].job
    what = f"{job.kind} job" if job.trial is None else f"trial {job.trial}, budget {job.budget}"
    if isinstance(event, events.Started):
        news = f"attempt {event.attempt} started on {event.worker}"
    elif isinstance(event, events.Released):
        news = f"went back to its queue ({event.cause}). {event.detail}".strip()
    elif result := event.result:
        news = f"done, {state.plan.metric} {result.value:.6g}"
        news += f" at round {result.best_round} of {result.rounds}" if result.rounds else ""
    else:
        news = f"failed: {event.error}"
    return f"== {time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(at))} {what}: {news}\n"
