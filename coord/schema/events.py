"""What a journal holds. An event's time is that of its entry, on Redis's clock."""

from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, SerializeAsAny, TypeAdapter

from coord.schema.jobs import Job
from coord.schema.plan import Plan, Settings
from coord.schema.record import Record, if_set
from coord.schema.results import Result

# Every entry and every journal.jsonl is written in this format. journal.lua knows it too.
FORMAT = 7

Order = Literal["run", "stop", "pause", "lost"]  # What a running job is told.
BEAT_SECONDS = 0.5  # It renews its lease this often, and hears its order then.


class Provenance(Record):
    """The code, libraries and data of the machine that submitted a study."""

    commit: str | None = None
    branch: str | None = None
    dirty: bool | None = None
    libraries: dict[str, str] = {}
    platform: str = ""
    data: dict[str, str] = {}  # The SHA-256 of each set, as encoded.
    seed: int = 0


class Submitted(Record):
    """Opens a study, or opens it again with new settings."""

    kind: Literal["submitted"] = "submitted"
    plan: SerializeAsAny[Plan]
    settings: Settings
    provenance: Provenance | None = None
    retry: bool = False  # Its failed jobs run again.
    fingerprint: str | None = if_set(None)
    planning_seconds: float = if_set(0)  # They count towards stop.seconds. May be below 0.
    sizes: dict[str, int] = if_set({})  # The rows of each set that is scored.


class Amended(Record):
    """New settings that give a finished study nothing more to do."""

    kind: Literal["amended"] = "amended"
    settings: Settings


class Paused(Record):
    """Nothing runs until the study is submitted again."""

    kind: Literal["paused"] = "paused"


class Queued(Record):
    kind: Literal["queued"] = "queued"
    job: Job


class Started(Record):
    kind: Literal["started"] = "started"
    job: str
    attempt: int
    worker: str
    # Where it runs, and what it holds there.
    pool: str | None = if_set(None)
    cpus: float = if_set(1)
    gpus: float = if_set(0)


class Released(Record):
    """An attempt ended with no outcome, and its job is queued again."""

    kind: Literal["released"] = "released"
    job: str
    attempt: int
    cause: Literal["silent", "crashed", "returned", "store"]
    seen: float  # The attempt's last sign of life.
    detail: str = ""


class Excused(Record):
    """A silent attempt's worker was alive, and could not reach Redis. That was no crash."""

    kind: Literal["excused"] = "excused"
    job: str


class Stalled(Record):
    """No running job was heard from between `since` and this event. That is no search time."""

    kind: Literal["stalled"] = "stalled"
    since: float


class Finished(Record):
    """A job's outcome: a result or an error."""

    kind: Literal["finished"] = "finished"
    job: str
    attempt: int
    worker: str | None = None
    result: Result | None = None
    error: str | None = None
    resumed_from: int | None = None
    cpu_seconds: float = 0
    booster_seconds: float = 0


class Stopping(Record):
    """No search job starts after this. Running ones report what they have."""

    kind: Literal["stopping"] = "stopping"
    reason: str


class Ended(Record):
    kind: Literal["ended"] = "ended"
    state: Literal["finished", "failed", "cancelled"]
    reason: str


class Erased(Record):
    """All before this is gone. What follows is a new study with the same signature."""

    kind: Literal["erased"] = "erased"
    revision: int


Change = Submitted | Amended | Paused | Ended  # Each raises a study's revision.
Event = Change | Queued | Started | Released | Excused | Stalled | Finished | Stopping | Erased
History = list[tuple[float, Event]]


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Event, Field(discriminator="kind")])


def parse(text: str | bytes) -> Event:
    return _adapter().validate_json(text)


def from_json(value: Any) -> Event:
    """Return the event for JSON that has been decoded already."""
    return _adapter().validate_python(value)
