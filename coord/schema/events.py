"""What a journal holds. An event's time is that of its entry, on Redis's clock."""

from functools import cache
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, SerializeAsAny, TypeAdapter

from coord.schema.plan import Plan, Settings
from coord.schema.record import Config, Record, if_set
from coord.schema.spec import BoosterName

# Every `Submitted` and every journal.jsonl is written in this format. journal.lua knows it too.
FORMAT = 6

Order = Literal["run", "stop", "pause", "lost"]  # What a running job is told.
BEAT_SECONDS = 0.5  # It renews its lease this often, and hears its order then.
Origin = Literal["portfolio", "random", "model", "user"]
# Of two classes, a row is positive if its probability is above this number. Of several, each class
# has a positive number, and a row gets the class whose probability is the largest multiple of it.
Threshold = float | list[float]


class Expected(Record):
    """The metric to expect on new rows, corrected for the choices that were made by it."""

    value: float
    low: float  # The ends of a 90% interval for the score on `rows` new rows.
    high: float
    constant: float | None = None  # What to expect of predicting the same for every row.
    untuned: float | None = None
    rows: int = if_set(0)  # With 0, the interval is for the score on endless rows.
    error: float = if_set(0)  # The standard error of `value` itself.


class Calibration(Record):
    """A blend's margin is its members' mean, `scale` times as far from `centre`."""

    scale: float = 1
    centre: list[float] = [0]


class Blend(Record):
    weights: dict[int, float]  # By trial, the largest first.
    shipped: dict[int, list[int]] = {}  # By trial, the folds whose models predict, if not all.
    calibration: Calibration
    folds: list[float | None]  # Each one's part in `expected`.
    untuned: float | None  # Its validation score, comparable with the blend's.


class Diagnostics(Record):
    """Of predictions for held-out rows. Each list has a tuple for each point of a chart."""

    calibration: list[tuple[float, float, float]] = []  # The probability, the share, the rows.
    precision_recall: list[tuple[float, float, float]] = []  # The threshold comes first.
    residuals: list[tuple[float, ...]] = []  # The prediction; the error's 10th, 50th, 90th centile.


class Option(Record):
    """A blend that could be shipped."""

    models: dict[int, int]  # How many, by trial.
    ms: float  # To predict one row, from its models' times in their jobs.
    value: float  # What to expect of the study's metric.


class Result(Record):
    value: float  # The study's metric, on the validation set.
    metrics: dict[str, dict[str, float]] = {}  # By set, then by metric.
    rounds: int = 0  # Rounds in the checkpoint.
    best_round: int = 0  # The round that `value` was measured at.
    converged: bool = False  # It stopped improving, so more budget would change nothing.
    cut: bool = False  # Time ended before the budget did.
    model: str | None = None  # The checkpoint's key in the store, if anything can use it.
    row_seconds: float = 0  # What predicting a row takes, for a model that may join an ensemble.
    weights: dict[str, float] = {}  # An ensemble's members, by job.
    curve: list[tuple[int, float]] = []  # The metric at some of this job's rounds.
    starts: list[int] = []  # The rounds at which training resumed, each with a new seed.
    refits: dict[str, str] = {}  # The keys of an ensemble's members, trained again.
    features: str | None = if_set(None)  # The key of the generated features that the model takes.
    halves: list[float] = if_set([])  # The metric on each half of the validation set.
    blend: Blend | None = if_set(None)
    expected: Expected | None = if_set(None)
    threshold: Threshold | None = if_set(None)
    intervals: str | None = if_set(None)  # Their key.
    profile: str | None = if_set(None)  # The key of how train's columns are spread.
    diagnostics: Diagnostics | None = if_set(None)
    front: list[Option] = if_set([])  # The fastest first. Each is better than all before it.
    latency_ms: float | None = if_set(None)  # As it was timed, under final.max_latency_ms.
    rebuilt: list[str] = if_set([])  # The members whose lost models were trained again.
    refit_refused: bool = if_set(False)  # A refit disagreed with the models that were scored.

    def brief(self) -> "Result":
        """As another job needs it."""
        return self.model_copy(update={"curve": []})


class Member(Record):
    """A model that may join an ensemble."""

    job: str
    booster: BoosterName
    result: Result
    config: Config = {}


class Candidate(Record):
    """A trial that may join a blend, by the keys of its models."""

    trial: int
    folds: list[str]
    rounds: int = 0  # The mean of their best.
    refit: str | None = None
    refit_rounds: int = if_set(0)
    refit_config: Config = if_set({})  # With a lower learning rate, if it has one.
    config: Config = if_set({})
    row_seconds: float = if_set(0)  # What one of its models takes to predict a row alone.


class Parent(Record):
    budget: int
    result: Result


class Job(Record):
    """A `search` job belongs to a trial. `baseline` scores the defaults; `final` exports.

    In a blend, `blend` weighs the trials so far, and `refit` trains one on all rows.
    """

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    id: str
    kind: Literal["search", "baseline", "final", "blend", "refit"] = "search"
    trial: int | None = None
    config: Config = {}
    budget: int
    origin: Origin = "portfolio"
    bracket: int = 0
    rung: int = 0
    parent: Parent | None = None  # The job that this one continues.
    keep_threshold: float | None = Field(None, alias="bar")  # Its model is kept below this loss.
    pruning_threshold: float | None = Field(None, alias="rival")  # It stops if this is too far.
    members: list[Member] = []  # What a final job may choose from, or a refit is checked by.
    fold: int | None = if_set(None)
    rows: int = if_set(0)  # Of a large table, where they are the budget.
    candidates: list[Candidate] = if_set([])
    untuned: Candidate | None = if_set(None)
    optimism: float = if_set(0)  # By how much choosing among the trials has lowered the loss.

    def as_final(self, name: str, result: Result, members: list[Member]) -> "Job":
        changes = {"id": name, "kind": "final", "trial": None, "members": members}
        parent = Parent(budget=self.budget, result=result)
        return self.model_copy(update={**changes, "parent": parent})


class Provenance(Record):
    """Of the machine that submitted."""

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
    planning_seconds: float = if_set(0)  # A blend takes them out of stop.seconds. May be < 0.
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
