"""The studies' append-only events in Redis. journal.lua describes the keys."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from coord.backend.connection import Connection
from coord.errors import CoordError
from coord.schema import Event, Job, events, require_format
from coord.schema.events import Order
from coord.state import StudyState
from coord.upgrade import journal as upgrade

WAKE = "wake"  # Read it like a study to hear of new studies and workers.
PAGE = 5000


class Entry(NamedTuple):
    id: str
    event: Event
    time: float | None = None  # Of an imported event.

    @property
    def at(self) -> float:
        return self.time or int(self.id.partition("-")[0]) / 1000


@dataclass
class Cursor:
    """How far a journal has been read."""

    last_id: str = "0-0"
    upgrader: upgrade.Upgrader = field(default_factory=upgrade.Upgrader)

    def entry(self, entry_id: str, fields: dict[str, str]) -> Entry:
        version = int(fields["v"])
        require_format(version, events.FORMAT, "A journal")
        if version == events.FORMAT:
            event = events.parse(fields["e"])
        else:
            event = events.from_json(self.upgrader.event(json.loads(fields["e"]), version))
        imported_at = float(fields["t"]) if "t" in fields else None
        return Entry(entry_id, event, imported_at)


@dataclass(frozen=True)
class Attempt:
    study: str
    job: Job
    number: int


class Fenced(CoordError):
    """Another coordinator leads."""


class Journal:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._call = connection.call

    def names(self) -> dict[str, str]:
        """Every study's name, or "", by signature. The last to be submitted comes last."""
        with self.connection.explained() as redis:
            order, names = redis.zrange("coord:order", 0, -1), redis.hgetall("coord:studies")
        return {study: names[study] for study in order}

    def active(self) -> set[str]:
        with self.connection.explained() as redis:
            return set(redis.smembers("coord:active"))

    def read(self, cursors: Mapping[str, Cursor], wait: float = 0) -> dict[str, list[Entry]]:
        """Return up to a page of each study's entries after its cursor, which is moved on."""
        studies = {_stream(study): study for study in cursors}
        with self.connection.explained() as redis:
            streams = {stream: cursors[study].last_id for stream, study in studies.items()}
            found = redis.xread(streams, count=PAGE, block=int(wait * 1000) or None)
        pages = {}
        for stream, rows in found or []:
            study = studies[stream]
            cursor = cursors[study]
            pages[study] = [] if study == WAKE else [cursor.entry(*row) for row in rows]
            cursor.last_id = rows[-1][0]
        return pages

    def tell(self, study: str, event: Event) -> None:
        """Journal a client's event. Pausing or ending a study that has ended does nothing."""
        self._call("tell", _checked(study), *_fields(event))

    def erase(self, study: str) -> None:
        self._call("erase", _checked(study))

    def restore(self, study: str, history: events.History) -> bool:
        """Write the whole journal of a study that is not running. False if the study exists."""
        changes = [event for _, event in history if isinstance(event, events.Change)]
        *_, named = (e for e in changes if isinstance(e, events.Submitted | events.Amended))
        *_, submitted = (e for e in changes if isinstance(e, events.Submitted))
        order = "pause" if isinstance(changes[-1], events.Paused) else "end"
        name = named.settings.name or ""
        arguments = [name, str(len(changes)), order, submitted.model_dump_json()]
        for at, event in history:
            arguments += [repr(at), event.model_dump_json()]
        return bool(self._call("restore", _checked(study), *arguments))

    def remember(self, fingerprint: str, study: str) -> None:
        """An import does not do this: a stranger's archive must not capture a user's study file."""
        self._call("remember", fingerprint, _checked(study))

    def recall(self, fingerprint: str) -> events.Submitted | None:
        with self.connection.explained() as redis:
            study = redis.hget("coord:fingerprints", fingerprint)
        return self.submitted(study) if study else None

    def without_fingerprint(self) -> set[str]:
        """The studies that only their signature can find."""
        with self.connection.explained() as redis:
            unknown = self.names().keys() - set(redis.hvals("coord:fingerprints"))
        submits = {study: self.submitted(study) for study in unknown}
        return {study for study, last in submits.items() if last and not last.fingerprint}

    def want(self, study: str, wanter: str, is_wanted: bool) -> None:
        self._call("want", _checked(study), wanter, int(is_wanted))

    def wanters(self, study: str) -> set[str]:
        """The grids that want a study that exists, and "submit" if a plain submit does."""
        with self.connection.explained() as redis:
            wants = redis.hgetall(f"coord:study:{_checked(study)}:wants") or {"submit": "1"}
        return {wanter for wanter, is_wanted in wants.items() if is_wanted == "1"}

    def wanted_by(self, grid: str) -> set[str]:
        with self.connection.explained() as redis:
            return set(redis.smembers(f"coord:grid:{grid}"))

    def lead(self, token: str, seconds: float, renew: bool) -> bool:
        return bool(self._call("lead", token, int(seconds * 1000), int(renew)))

    def resign(self, token: str) -> None:
        self._call("resign", token)

    def has_leader(self) -> bool:
        with self.connection.explained() as redis:
            return bool(redis.exists("coord:leader"))

    def decide(self, study: str, token: str, revision: int, decisions: Sequence[Event]) -> bool:
        """Journal the leader's events, unless a client has changed the study since `revision`."""
        fields = [text for event in decisions for text in _fields(event)]
        answer = self._call("decide", _checked(study), token, revision, *fields)
        if answer == "fenced":
            raise Fenced("Another coordinator has taken over.")
        return bool(answer == "ok")

    def hold(self, study: str, token: str, job: str, is_held: bool) -> None:
        """Make a job pause and keep it from starting, or let it start again."""
        if self._call("hold", _checked(study), token, job, int(is_held)) == "fenced":
            raise Fenced("Another coordinator has taken over.")

    def reap(self, study: str) -> None:
        """Release every attempt whose lease has ended."""
        self._call("reap", _checked(study))

    def submitted(self, study: str) -> events.Submitted | None:
        """The plan and settings in force."""
        with self.connection.explained() as redis:
            text = redis.hget(f"coord:study:{_checked(study)}:meta", "submitted")
        if not text:
            return None
        return events.Submitted.model_validate(upgrade.submitted(json.loads(text)))

    def is_open(self, study: str, job: str) -> bool:
        """Whether a job of a study that is going on has no outcome yet."""
        with self.connection.explained() as redis:
            is_active = redis.sismember("coord:active", _checked(study))
            return bool(is_active and redis.hexists(f"coord:study:{study}:open", job))

    def claim(
        self,
        study: str,
        job: str,
        worker: str,
        lease: float,
        crashes: int | None = None,
        **place: Any,
    ) -> Attempt | None:
        """None if the job is running, has an outcome, or its study is not starting jobs.

        Also None if the job has crashed more often than `crashes`, the count when it was sent.
        `place` has the other fields of `Started`.
        """
        known = [] if crashes is None else [crashes]
        started = events.Started(job=job, attempt=0, worker=worker, **place).model_dump_json()
        claimed = self._call("claim", _checked(study), job, started, lease, *known)
        if not claimed:
            return None
        number, queued = claimed[0], json.loads(claimed[1])
        if upgrade.is_old_job(queued):  # Upgrading it takes the events before it.
            return Attempt(study, Replay(study).catch_up(self).jobs[job].job, number)
        return Attempt(study, events.Queued.model_validate(queued).job, number)

    def beat(self, attempt: Attempt) -> Order:
        order: Order = self._call("beat", attempt.study, attempt.job.id, attempt.number)
        return order

    def finish(self, attempt: Attempt, outcome: events.Finished) -> bool:
        """False if the outcome was late or doubled, and so dropped."""
        fields = attempt.number, int(outcome.result is not None), outcome.model_dump_json()
        return bool(self._call("finish", attempt.study, attempt.job.id, *fields))

    def release(
        self, attempt: Attempt, cause: Literal["crashed", "returned", "store"], detail: str = ""
    ) -> None:
        self._call("release", attempt.study, attempt.job.id, attempt.number, cause, detail)

    def excuse(self, attempt: Attempt) -> None:
        """Take back the crash that was counted if this attempt's lease ran out."""
        self._call("excuse", attempt.study, attempt.job.id, attempt.number)

    def beats(self, study: str) -> dict[str, float]:
        """When each running job last renewed its lease."""
        with self.connection.explained() as redis:
            running = redis.hgetall(f"coord:study:{_checked(study)}:running")
        owners = {job: text.split() for job, text in running.items()}
        return {job: float(owner[2]) for job, owner in owners.items() if len(owner) > 2}

    def recover(self, boot: str) -> None:
        self._call("recover", boot)


class Replay:
    """A study's state, kept up with its journal."""

    def __init__(self, study: str) -> None:
        self.state = StudyState(study)
        self.cursors = {study: Cursor()}
        self.history: events.History = []

    @property
    def exists(self) -> bool:
        return self.state.exists

    def catch_up(self, journal: Journal, wait: float = 0) -> StudyState:
        while True:
            pages: Mapping[str, list[Entry]] = journal.read(self.cursors, wait)
            page = pages.get(self.state.signature, [])
            for entry in page:
                self.state.apply(entry.at, entry.event)
                self.history.append((entry.at, entry.event))
                if not self.state.exists:
                    self.history = []
            if len(page) < PAGE:
                break
            wait = 0
        if self.state.running():
            self.state.beats = journal.beats(self.state.signature)
        return self.state


def _checked(study: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{16}", study):
        raise CoordError(f"{study!r} is not a signature.")
    return study


def _stream(study: str) -> str:
    return "coord:wake" if study == WAKE else f"coord:study:{_checked(study)}:journal"


def _fields(event: Event) -> tuple[str, str, str]:
    subject = ""
    if isinstance(event, events.Queued):
        subject = event.job.id
    elif isinstance(event, events.Finished):
        subject = event.job
    elif isinstance(event, events.Submitted | events.Amended):
        subject = event.settings.name or ""
    return event.kind, subject, event.model_dump_json()
