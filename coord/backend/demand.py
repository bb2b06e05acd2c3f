"""How many workers a pool's studies could use, whatever the queue happens to hold."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

from coord.backend.need import Need
from coord.backend.roster import Worker
from coord.schema import TrainingPlan
from coord.state import StudyState

GROWTH = 2  # A pool grows at most so many times at once, since a search may have less to do.


def workers_wanted(
    pool: str, studies: Iterable[StudyState], workers: list[Worker], quotas: Mapping[str, int]
) -> int:
    """Count for the studies that wait for this pool. Others use it only while it is there."""
    members = [worker for worker in workers if worker.pool == pool]
    reserved_for = members[0].reserved_for if members else None
    by_owner: dict[str, float] = defaultdict(float)
    busy: set[str | None] = set()
    for study in studies:
        if pool in study.settings.home_pools and study.settings.may_use(pool, reserved_for):
            by_owner[study.settings.owner] += _workers_for(study, members)
        busy.update(job.worker for job in study.running())
    slots_each = max((worker.slots for worker in members), default=1)
    usable = sum(
        min(wanted, quotas.get(owner, math.inf) / slots_each) for owner, wanted in by_owner.items()
    )
    busy_workers = sum(worker.name in busy for worker in members)
    has_idle_worker = busy_workers < len(members)
    most = busy_workers + 1 if has_idle_worker else max(1, GROWTH * busy_workers)
    return math.ceil(min(usable, most))


def _workers_for(study: StudyState, members: list[Worker]) -> float:
    plan, settings = study.plan, study.settings
    jobs = settings.max_parallel or math.inf
    if isinstance(plan, TrainingPlan) and plan.promotion == "rows" and not study.stopping:
        return min(jobs, max(3, plan.members.most))  # Each last fit has a worker to itself.
    if study.stopping or (plan.search.algorithm == "none" and study.trials):
        jobs = max(1, len(study.open))
    elif settings.stop.trials:
        trials_left = max(0, settings.stop.trials - study.trials)
        jobs_each = plan.folds if isinstance(plan, TrainingPlan) and plan.blend else 1
        jobs = min(jobs, max(1, len(study.open) + trials_left * jobs_each))
    jobs_on_each = max(map(Need.of(plan, settings).capacity, members), default=1)
    return jobs / jobs_on_each if jobs_on_each else 0
