"""The loop of `coord launch --auto`: watch a pool, and submit and cancel its workers' jobs."""

import logging
import math
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from coord.backend import Replay, Worker, demand, patiently
from coord.errors import CoordError
from coord.local.link import Link
from coord.slurm import queue
from coord.slurm.queue import Job
from coord.slurm.scaling import Scaler

log = logging.getLogger(__name__)

REDIS_SECONDS = 2  # Between looks at Redis.
SLURM_SECONDS = 15  # Between looks at Slurm, while nothing else changes.
MOST_FAILURES = 3  # Jobs in a row that end before their worker joins.


@dataclass(frozen=True)
class _Pool:
    workers: list[Worker]
    busy: set[str | None]  # The workers' names.
    wanted: int

    def is_like(self, other: "_Pool") -> bool:
        return self.workers == other.workers and self.wanted == other.wanted


class Launcher:
    """Carries out a scaler's decisions. It cancels only the jobs that it submitted itself."""

    def __init__(self, link: Link, request: queue.Request, scaler: Scaler) -> None:
        self._link = link
        self._request = request
        self._scaler = scaler
        self._replays: dict[str, Replay] = {}
        self._jobs: list[Job] = []  # All of the pool's, as Slurm last listed them.
        self._listed_at = -math.inf
        self._pool_when_listed = _Pool([], set(), 0)
        self._submitted: set[str] = set()  # The ids of this launcher's jobs that have not ended.
        self._joined: set[str] = set()  # The ids of those whose worker has been seen.
        self._failures = 0

    def run(self, stop: threading.Event) -> None:
        """Follow the pool until `stop` or `coord launch --stop`, and then cancel the jobs."""
        began = time.time()
        try:
            while not stop.is_set() and not _was_asked_to_stop(self._request.pool, began):
                self._step(patiently(self._read_pool, stop.is_set))
                stop.wait(REDIS_SECONDS)
        finally:
            queued = {job.id for job in queue.jobs(self._request.pool)}
            queue.cancel(self._submitted & queued)

    def _step(self, pool: _Pool) -> None:
        now = time.monotonic()
        self._refresh_jobs(pool, now)
        self._note_joined(pool.workers)
        self._forget_ended()
        decision = self._scaler.decide(self._jobs, pool.workers, pool.busy, pool.wanted, now)
        spare = [job_id for job_id in decision.cancel if job_id in self._submitted]
        if spare:
            self._cancel(spare)
        if decision.submit:
            self._submit(decision.submit)

    def _read_pool(self) -> _Pool:
        journal = self._link.journal
        name = self._request.pool
        self._replays = {
            study: self._replays.get(study) or Replay(study) for study in journal.active()
        }
        states = [replay.catch_up(journal) for replay in self._replays.values()]
        studies = [state for state in states if state.exists]
        workers = [worker for worker in self._link.roster.workers() if worker.pool == name]
        busy = {job.worker for study in studies for job in study.running()}
        wanted = demand.workers_wanted(name, studies, workers, self._link.roster.quotas())
        return _Pool(workers, busy, wanted)

    def _refresh_jobs(self, pool: _Pool, now: float) -> None:
        """Ask Slurm for its queue, if that may have changed or was last listed long ago."""
        has_changed = not pool.is_like(self._pool_when_listed)
        is_any_ending = any(job.is_ending for job in self._jobs)
        is_stale = now > self._listed_at + SLURM_SECONDS
        if not (has_changed or is_any_ending or is_stale):
            return
        self._pool_when_listed = pool
        self._listed_at = now
        try:
            self._jobs = queue.jobs(self._request.pool)
        except CoordError as error:  # A busy controller often times out.
            log.warning("%s", error)

    def _note_joined(self, workers: list[Worker]) -> None:
        for job_id in self._submitted:
            if any(queue.is_worker_of(worker.name, job_id) for worker in workers):
                self._joined.add(job_id)

    def _forget_ended(self) -> None:
        """Drop the jobs that have left the queue, and raise if too many never had a worker."""
        ended = self._submitted - {job.id for job in self._jobs}
        self._submitted -= ended
        for job_id in ended:
            if job_id in self._joined:
                self._failures = 0
            else:
                self._failures += 1
            if self._failures >= MOST_FAILURES:
                raise CoordError(
                    f"{self._failures} jobs ended before their worker joined. See why in "
                    f"{queue.folder()}/{job_id}_0_log.out."
                )
        self._joined &= self._submitted

    def _cancel(self, job_ids: list[str]) -> None:
        log.info("Cancelling job(s) %s, which the pool does not need.", ", ".join(job_ids))
        queue.cancel(job_ids)
        self._jobs = [job for job in self._jobs if job.id not in job_ids]
        self._submitted.difference_update(job_ids)

    def _submit(self, count: int) -> None:
        job_ids = queue.submit(self._request, count)
        self._submitted.update(job_ids)
        log.info("Submitted job(s) %s.", ", ".join(job_ids))
        for job_id in job_ids:
            self._jobs.append(Job(id=job_id, pool=self._request.pool, state="pending", reason=""))


def ask_to_stop(pool: str | None) -> None:
    """Make this fleet's launchers for `pool` stop, or with none, all of them."""
    queue.make_folder()
    _stop_file(pool).touch()


def _was_asked_to_stop(pool: str, since: float) -> bool:
    files = [_stop_file(pool), _stop_file(None)]
    return any(file.exists() and file.stat().st_mtime >= since for file in files)


def _stop_file(pool: str | None) -> Path:
    return queue.folder() / f"stop-{queue.fleet_id()}-{pool or ''}"
