"""Decide which Slurm jobs to submit and to cancel, for the workers that a pool's studies want."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from coord.backend import Worker
from coord.slurm import queue
from coord.slurm.queue import Job


class Decision(NamedTuple):
    submit: int  # How many jobs.
    cancel: list[str]  # Their ids.


class Scaler:
    """Grows a pool to the workers that are wanted, and drops workers that stay idle."""

    def __init__(self, ceiling: int, idle_seconds: float) -> None:
        self._ceiling = ceiling
        self._idle_seconds = idle_seconds
        self._last_busy: dict[str, float] = {}  # By the id of the Slurm job.

    def decide(
        self,
        jobs: Sequence[Job],
        workers: Sequence[Worker],
        busy: Collection[str | None],
        wanted: int,
        now: float,
    ) -> Decision:
        """Return what to do about one pool's Slurm jobs, given the names of its `busy` workers."""
        starting = []  # A job that is ending counts as starting, since it may be queued again.
        idle = []
        for job in jobs:
            names = {worker.name for worker in workers if queue.is_worker_of(worker.name, job.id)}
            if not names:
                starting.append(job.id)
            if not names or names.intersection(busy):
                self._last_busy[job.id] = now
            elif now - self._last_busy.setdefault(job.id, now) >= self._idle_seconds:
                idle.append(job.id)

        if not wanted:
            return Decision(submit=0, cancel=idle + starting)
        if wanted <= len(workers):
            return Decision(submit=0, cancel=idle[: len(workers) - wanted])
        room = max(0, self._ceiling - len(jobs))
        return Decision(submit=0 if starting else min(room, wanted - len(workers)), cancel=[])
