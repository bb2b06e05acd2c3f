"""How long a study's jobs take in each pool, learnt from those that have ended."""

from collections import defaultdict, deque
from statistics import fmean, median

from coord import boosters
from coord.backend import Worker
from coord.schema import Job, Plan, SelectionJob, TrainingPlan
from coord.state.jobs import AnyJobState

RECENT_JOBS = 15
FEWEST_JOBS = 3  # In a pool, before its times count. The first may have waited for an import.
USUAL_SECONDS = 1.0  # Before any job has ended.
# Until then, a job is taken to need so many times as long on a GPU worker.
WHERE_A_GPU_HELPS, WHERE_IT_DOES_NOT = 0.25, 1.5

# Jobs of one sort take about the same time for each round and row.
Sort = tuple[str, int]  # What trains it, and the digits in its number of rows.


class Paces:
    def __init__(self) -> None:
        self._paces: dict[Sort, dict[str, deque[float]]] = defaultdict(dict)  # Then by pool.
        self._sizes: dict[Sort, deque[float]] = {}

    def observe(self, plan: Plan, job: AnyJobState) -> None:
        if not job.result or not job.pool or job.was_interrupted:
            return
        sort, size = _sort(plan, job.job), _size(job)
        self._sizes.setdefault(sort, deque(maxlen=RECENT_JOBS)).append(size)
        paces = self._paces[sort].setdefault(job.pool, deque(maxlen=RECENT_JOBS))
        paces.append(job.seconds / size)

    def seconds(self, plan: Plan, job: Job, pools: dict[str, Worker]) -> dict[str, float]:
        """Return about how long a job would take in each pool, for which a worker stands."""
        sort = _sort(plan, job)
        guesses = {pool: _guess(plan, job, worker) for pool, worker in pools.items()}
        timed = self._paces[sort]
        if not timed:
            return {pool: USUAL_SECONDS * guess for pool, guess in guesses.items()}
        most_timed = max(timed, key=lambda pool: len(timed[pool]))
        usual_pace = median(timed[most_timed]) / guesses.get(most_timed, 1)
        size, seconds = fmean(self._sizes[sort]), {}
        for pool, guess in guesses.items():
            is_known = len(timed.get(pool, ())) >= FEWEST_JOBS
            seconds[pool] = size * (median(timed[pool]) if is_known else usual_pace * guess)
        return seconds


def _sort(plan: Plan, job: Job) -> Sort:
    if isinstance(job, SelectionJob) or not isinstance(plan, TrainingPlan):
        return job.kind, 0
    return plan.training.choose(job.config)[0], len(str(job.rows))


def _size(job: AnyJobState) -> float:
    """Return the rounds that a job has run, times its rows where those vary."""
    if isinstance(job.job, SelectionJob):
        return 1
    assert job.result and job.outcome
    rounds = (job.result.rounds or job.job.budget) - (job.outcome.resumed_from or 0)
    return float(max(1, rounds) * max(1, job.job.rows))


def _guess(plan: Plan, job: Job, worker: Worker) -> float:
    if not worker.has_gpu:
        return 1
    if isinstance(job, SelectionJob) or not isinstance(plan, TrainingPlan):
        return WHERE_IT_DOES_NOT
    name, _ = plan.training.choose(job.config)
    gpu, rows = boosters.kind(name).gpu, job.rows or plan.training.data.rows
    helps = name in worker.on_gpu and gpu and rows >= gpu.faster_from_rows
    return WHERE_A_GPU_HELPS if helps else WHERE_IT_DOES_NOT
