"""What is known of one job."""

from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from coord.schema import (
    ModelResult,
    RefitJob,
    RefitResult,
    SelectionJob,
    TrialJob,
    TrialResult,
    events,
)

JobPhase = Literal["queued", "running", "done", "failed", "cancelled"]

J = TypeVar("J")
R = TypeVar("R")


@dataclass(eq=False)
class JobState(Generic[J, R]):
    job: J
    result: R | None = None
    outcome: events.Finished | None = None
    state: JobPhase = "queued"
    attempt: int = 0
    worker: str | None = None
    started: float | None = None
    finished: float | None = None
    place: events.Started | None = None  # Of its last attempt.
    crashes: int = 0
    losses: int = 0  # Those of its crashes in which the whole worker fell silent.
    was_interrupted: bool = False  # An attempt was released.
    stalled: float = 0  # Seconds of this attempt in which its study was stalled.
    counted_from: float = 0  # Its start, or the end of the last stall.

    def elapsed(self, now: float) -> float:
        """Return the seconds that its attempt has run for, without stalls."""
        if self.started is None:
            return 0
        return max(0, now - self.started - self.stalled)

    @property
    def seconds(self) -> float:
        """What its last attempt took."""
        return self.elapsed(self.finished or 0)

    @property
    def pool(self) -> str | None:
        return self.place.pool if self.place else None

    @property
    def is_open(self) -> bool:
        return self.state in ("queued", "running")


TrialState = JobState[TrialJob, TrialResult]
RefitState = JobState[RefitJob, RefitResult]
SelectionState = JobState[SelectionJob, ModelResult]
AnyJobState = JobState[Any, Any]
