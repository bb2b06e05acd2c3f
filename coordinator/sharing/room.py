"""What the fleet has for one study. It holds until the workers or the study's settings change."""

from dataclasses import dataclass
from functools import cached_property

from coord.backend import Need, Worker, fleet
from coord.backend.broker import Message
from coord.schema import Config, TrainingPlan
from coord.state import StudyState
from coord.state.jobs import AnyJobState


@dataclass(frozen=True)
class Fit:
    """The workers of one pool that can run a job."""

    workers: list[Worker]
    jobs: int  # How many such jobs they can run at once.

    @cached_property
    def slots(self) -> int:
        return sum(worker.slots for worker in self.workers)

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(worker.name for worker in self.workers)

    @property
    def slots_taken(self) -> float:
        """By each such job. One that needs a whole worker keeps all of its slots from others."""
        return self.slots / self.jobs


class Room:
    def __init__(self, state: StudyState, workers: list[Worker]) -> None:
        self._state = state
        self._revision = state.revision
        self._all_workers = workers
        self._workers = fleet.serving(state.settings, workers)
        self._fits: dict[str, dict[str, Fit]] = {}  # By what a job's message says.
        self._needs: dict[str, dict[str, Fit]] = {}  # By the need, which many of those share.
        self.pools = self._fits_of(Need.of(state.plan, state.settings))  # For its usual job.
        self.lacking = fleet.lacking(state.plan, state.settings, self._workers)

    def is_for(self, state: StudyState, workers: list[Worker]) -> bool:
        return self._revision == state.revision and self._all_workers is workers

    @property
    def jobs(self) -> int:
        """How many of its jobs can run at once."""
        return sum(fit.jobs for fit in self.pools.values())

    @cached_property
    def workers(self) -> int:
        """How many can each run one of its jobs. For a large table, one beyond the sample."""
        plan, rows = self._state.plan, 0
        if isinstance(plan, TrainingPlan) and plan.promotion == "rows":
            rows = min(plan.training.data.rows, 2 * plan.training.data.sample_rows)
        return len(fleet.able(Need.of(plan, self._state.settings, rows=rows), self._workers))

    def most_rows(self, config: Config) -> float:
        return fleet.most_rows(self._state.plan, self._state.settings, self._workers, config)

    def fits(self, job: AnyJobState) -> dict[str, Fit]:
        """Return the pools that can run a job, as its workers will judge that."""
        state = self._state
        message = Message.about(state, job)
        key = repr((message.config, message.rows))
        if key not in self._fits:
            need = Need.of(state.plan, state.settings, message.config, message.rows)
            self._fits[key] = self._fits_of(need)
        return self._fits[key]

    def _fits_of(self, need: Need) -> dict[str, Fit]:
        if repr(need) not in self._needs:
            pools = fleet.by_pool(fleet.able(need, self._workers))
            fits = {pool: Fit(own, sum(map(need.capacity, own))) for pool, own in pools.items()}
            self._needs[repr(need)] = fits
        return self._needs[repr(need)]
