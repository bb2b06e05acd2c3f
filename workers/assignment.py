"""What a worker hands to a slot, and what comes back."""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from coord.schema import Amounts, BaselineJob, ByBooster, Plan, Result, TrainingPlan, TrialJob
from coord.schema.events import Finished, Order

P = TypeVar("P", bound=Plan)
J = TypeVar("J")


@dataclass(frozen=True)
class Assignment(Generic[P, J]):
    study: str
    plan: P
    job: J
    attempt: int
    store: str
    threads: int = 1
    actors: int = 1
    each: Amounts = field(default_factory=dict)  # What each of several actors takes.
    placement: str = "spread"
    devices: ByBooster = field(default_factory=dict)  # Parameters for the GPU.
    code_folders: tuple[str, ...] = ()
    scratch: str = ""  # The job's own folder. Whoever needs it makes it, and the worker removes it.
    device: str | None = None
    log: str = ""  # The file for what it prints.
    in_foreground: bool = False  # It prints to a user's terminal.
    debugger: bool = False
    memory: float | None = None  # The worker's, for a large table.
    is_tight: bool = False  # Its bins fit in memory only in their smallest form, or not at all.


TrainingTask = Assignment[TrainingPlan, Any]  # With any kind of job.
ScoredTask = Assignment[TrainingPlan, TrialJob | BaselineJob]


@dataclass(frozen=True)
class Report:
    """A result, an error, or why the job goes back to its queue."""

    result: Result | None = None
    error: str | None = None
    released: Literal["returned", "crashed", "store"] | None = None
    resumed_from: int | None = None
    cpu_seconds: float = 0
    booster_seconds: float = 0

    def finished(self, job: str, attempt: int, worker: str) -> Finished:
        return Finished(job=job, attempt=attempt, worker=worker, **vars(self))


class Released(Exception):
    """The job goes back to its queue."""

    def __init__(self, cause: Literal["returned", "crashed"], why: str | None = None) -> None:
        self.report = Report(released=cause, error=why)


class Orders:
    """Set from another thread while the job runs."""

    def __init__(self) -> None:
        self.order: Order = "run"
        self.is_killed = False
