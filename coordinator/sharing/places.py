"""A job's place in a pool. The journal has a job as queued long before it may get one."""

from dataclasses import dataclass

from coord.state.jobs import AnyJobState
from coordinator.sharing.room import Fit


@dataclass(eq=False)
class Place:
    job: AnyJobState
    attempt: int  # The one that it is for.
    pool: str
    fit: Fit
    seconds: float  # That the job is expected to take there.
    charged_seconds: float = 0  # Those that its owner has been charged for.
    is_yielding: bool = False  # Its job has been told to pause.

    @property
    def is_waiting(self) -> bool:
        return self.job.state == "queued"

    @property
    def is_over(self) -> bool:
        """Whether its attempt has ended. If the job is still open, it needs a new place."""
        return not self.job.is_open or (self.is_waiting and self.job.attempt >= self.attempt)

    @property
    def slots(self) -> float:
        return self.fit.slots_taken
