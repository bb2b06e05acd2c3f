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
    was_interrupted: bool = False  # An attempt was released.
    stalled: float = 0  # Seconds of this attempt in which its study was stalled.
    counted_from: float = 0  # Its start, or the end of the last stall.

    def elapsed(self, now: float) -> float:
        """The seconds that its attempt has run for, without stalls."""
        if self.started is None:
            return 0
        return max(0, now - self.started - self.stalled)

    @property
    def seconds(self) -> float:
        """That its last attempt took."""
        return self.elapsed(self.finished or 0)

    @property
    def result(self) -> Result | None:
        return self.outcome.result if self.outcome else None
