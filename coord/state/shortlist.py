"""The models that a study may end with: its best, and for an ensemble the next best too."""

from bisect import insort
from typing import TYPE_CHECKING

from coord.schema.events import Job, Member
from coord.schema.plan import Plan

if TYPE_CHECKING:
    from coord.state.fold import JobState

PER_MEMBER = 3  # Models kept for each place in an ensemble.


def is_always_kept(plan: Plan, job: Job) -> bool:
    """The best models are much alike. Starting configurations add some that err differently."""
    return plan.ensemble > 1 and job.origin == "portfolio"


class Shortlist:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._length = 1 if plan.ensemble == 1 else PER_MEMBER * plan.ensemble
        self._ranked: list[JobState] = []
        self._changes = 0

    @property
    def jobs(self) -> list["JobState"]:
        """Best first."""
        return self._ranked

    @property
    def bar(self) -> float | None:
        """The loss that a job must beat to get on the list."""
        is_full = len(self._ranked) >= self._length
        return self._loss(self._ranked[self._length - 1]) if is_full else None

    @property
    def edition(self) -> str:
        """Differs whenever an ensemble would have to be chosen again."""
        return f"-{self._changes}" if self._plan.ensemble > 1 else ""

    def offer(self, job: "JobState") -> None:
        if not self._plan.training or not job.result or not job.result.model:
            return
        insort(self._ranked, job, key=self._loss)
        rest = self._ranked[self._length :]
        self._ranked[self._length :] = [j for j in rest if is_always_kept(self._plan, j.job)]
        self._changes += any(job is kept for kept in self._ranked)

    def members(self) -> list[Member]:
        training = self._plan.training
        if not training or self._plan.ensemble == 1:
            return []
        return [
            Member(
                job=job.job.id,
                booster=training.choose(job.job.config)[0],
                result=job.result.brief(),
                config=job.job.config if self._plan.refit else {},
            )
            for job in self._ranked
            if job.result
        ]

    def row_seconds(self) -> float:
        """About what an ensemble will take to predict a row."""
        times = [job.result.row_seconds for job in self._ranked if job.result]
        return sum(times) * min(1, self._plan.ensemble / len(times)) if times else 0

    def _loss(self, job: "JobState") -> float:
        assert job.result
        return self._plan.loss(job.result.value)
