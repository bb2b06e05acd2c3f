"""The models that a study may end with: its best, and for an ensemble the next best too."""

from bisect import insort

from coord.schema import Plan, TrainingPlan
from coord.schema.events import Job, Member
from coord.state.jobs import JobState

PER_MEMBER = 3  # Models kept for each place in an ensemble.


def is_always_kept(plan: TrainingPlan, job: Job) -> bool:
    """The best models are much alike. Starting configurations add some that err differently."""
    return plan.ensemble > 1 and job.origin == "portfolio"


class Shortlist:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._size = plan.ensemble if isinstance(plan, TrainingPlan) else 1
        self._length = 1 if self._size == 1 else PER_MEMBER * self._size
        self._ranked: list[JobState] = []
        self._changes = 0
        self._winners: dict[int, list[float]] = {}  # For each half, both losses of its best job.

    @property
    def jobs(self) -> list[JobState]:
        """Best first."""
        return self._ranked

    @property
    def threshold(self) -> float | None:
        """The loss that a job must beat to get on the list."""
        is_full = len(self._ranked) >= self._length
        return self._loss(self._ranked[self._length - 1]) if is_full else None

    @property
    def edition(self) -> str:
        """Differs whenever an ensemble would have to be chosen again."""
        return f"-{self._changes}" if self._size > 1 else ""

    def optimism(self) -> float:
        """How much worse than the best job each half's winner does on the other half."""
        best = self._ranked[0].result if self._ranked else None
        if not best or not best.halves:
            return 0
        unseen = sum(losses[1 - half] for half, losses in self._winners.items())
        return max(0, unseen - sum(map(self._plan.loss, best.halves))) / 2

    def offer(self, job: JobState) -> None:
        losses = list(map(self._plan.loss, job.result.halves)) if job.result else []
        for half, loss in enumerate(losses):
            if half not in self._winners or loss < self._winners[half][half]:
                self._winners[half] = losses
        if not isinstance(self._plan, TrainingPlan) or not job.result:
            return
        # After a search for one model, the final job trains an ensemble's members again.
        is_repeat = job.job.parent and job.job.parent.result.converged
        if not job.result.model and (self._size == 1 or is_repeat):
            return
        insort(self._ranked, job, key=self._loss)
        rest = self._ranked[self._length :]
        self._ranked[self._length :] = [j for j in rest if is_always_kept(self._plan, j.job)]
        self._changes += any(job is kept for kept in self._ranked)

    def members(self) -> list[Member]:
        if not isinstance(self._plan, TrainingPlan) or self._size == 1:
            return []
        found = []
        for job, result in ((one.job, one.result.brief()) for one in self._ranked if one.result):
            booster, config = self._plan.training.choose(job.config)[0], job.config
            found.append(Member(job=job.id, booster=booster, result=result, config=config))
        return found

    def row_seconds(self) -> float:
        """About what an ensemble will take to predict a row."""
        times = [job.result.row_seconds for job in self._ranked if job.result]
        return sum(times) * min(1, self._size / len(times)) if times else 0

    def _loss(self, job: JobState) -> float:
        assert job.result
        return self._plan.loss(job.result.value)
