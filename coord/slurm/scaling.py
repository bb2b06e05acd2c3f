"""Decide how many workers a pool's studies can use, from none up to a ceiling."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from coord.backend import Worker
from coord.slurm import queue
from coord.slurm.queue import Job
from coord.state import StudyState


class Decision(NamedTuple):
    submit: int  # How many jobs.
    cancel: list[str]  # Their ids.


class Scaler:
    """Grows a pool while all of its slots are busy, and drops workers that stay idle."""

    def __init__(self, ceiling: int, idle_seconds: float) -> None:
        self._ceiling = ceiling
        self._idle_seconds = idle_seconds
        self._last_busy: dict[str, float] = {}  # By the id of the Slurm job.

    def decide(
        self,
        jobs: Sequence[Job],
        workers: Sequence[Worker],
        studies: Sequence[StudyState],
        now: float,
    ) -> Decision:
        """Return what to do about one pool's Slurm jobs, given its workers and its studies."""
        busy_slots = [job.worker for study in studies for job in study.running()]
        starting = []  # A job that is ending counts as starting, since it may be queued again.
        idle = []
        for job in jobs:
            names = {worker.name for worker in workers if queue.is_worker_of(worker.name, job.id)}
            if not names:
                starting.append(job.id)
            if not names or names.intersection(busy_slots):
                self._last_busy[job.id] = now
            elif now - self._last_busy.setdefault(job.id, now) >= self._idle_seconds:
                idle.append(job.id)

        if not studies:
            return Decision(submit=0, cancel=idle + starting)
        slots = sum(worker.slots for worker in workers)
        if len(busy_slots) < slots:
            # With no job running, the coordinator may simply have none for the workers yet.
            return Decision(submit=0, cancel=idle if busy_slots else [])
        lacking_slots = sum(map(_usable_slots, studies)) - slots
        if starting or lacking_slots <= 0:
            return Decision(submit=0, cancel=[])
        lacking_workers = lacking_slots * len(workers) / slots if slots else 1
        return Decision(submit=self._growth(len(jobs), lacking_workers), cancel=[])

    def _growth(self, jobs: int, lacking_workers: float) -> int:
        """Return how many jobs to add. The pool at most doubles, and stays under its ceiling."""
        room = max(0, self._ceiling - jobs)
        doubling = max(1, jobs)
        return math.ceil(min(room, doubling, lacking_workers))


def _usable_slots(study: StudyState) -> float:
    if study.stopping:
        return 1
    return study.settings.max_parallel or math.inf
