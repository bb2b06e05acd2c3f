"""What is known of one job."""

from dataclasses import dataclass
from typing import Literal

from coord.schema import Job, Result, events

JobPhase = Literal["queued", "running", "done", "failed", "cancelled"]


@dataclass
class JobState:
    job: Job
    state: JobPhase = "queued"
    attempt: int = 0
    worker: str | None = None
    started: float | None = None
    finished: float | None = None
    outcome: events.Finished | None = None
    crashes: int = 0

    @property
    def seconds(self) -> float:
        """That its last attempt took."""
        return (self.finished or 0) - (self.started or 0)

    @property
    def result(self) -> Result | None:
        return self.outcome.result if self.outcome else None
