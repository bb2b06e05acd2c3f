"""Keep as many workers as a pool's studies can use, from none up to a ceiling."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coord.backend import Replay, Worker, patiently
from coord.errors import CoordError
from coord.local.link import Link
from coord.slurm import queue
from coord.slurm.queue import Job
from coord.state import StudyState

log = logging.getLogger(__name__)

LOOK_SECONDS = 2  # At Redis.
QUEUE_SECONDS = 15  # Between looks at Slurm, while nothing else changes.
MOST_FAILURES = 3  # Jobs in a row that end before their worker joins.


@dataclass
class Scaler:
    ceiling: int
    idle_seconds: float
    _last_busy: dict[str, float] = field(default_factory=dict)

    def decide(
        self,
        jobs: Sequence[Job],
        workers: Sequence[Worker],
        studies: Sequence[StudyState],
        now: float,
    ) -> tuple[int, list[str]]:
        """How many jobs to submit, and which to cancel. All three are of one pool."""
        running = [job.worker for state in studies for job in state.running()]
        idle, starting = [], []  # One that is ending counts as starting: it may be queued again.
        for job in jobs:
            names = [one.name for one in workers if queue.is_of(one.name, job.id)]
            if not names:
                starting.append(job.id)
            if not names or set(names) & set(running):
                self._last_busy[job.id] = now
            elif now - self._last_busy.setdefault(job.id, now) >= self.idle_seconds:
                idle.append(job.id)
        if not studies:
            return 0, idle + starting
        wanted = sum(
            1 if one.stopping else one.settings.max_parallel or math.inf for one in studies
        )
        slots = sum(worker.slots for worker in workers)
        if len(running) < slots:  # A worker for which the coordinator has no job yet stays.
            return 0, idle if running else []
        if starting or wanted <= slots:
            return 0, []
        needed = (wanted - slots) * len(workers) / slots if slots else 1
        return math.ceil(max(0, min(self.ceiling - len(jobs), max(1, len(jobs)), needed))), []


def follow(link: Link, request: queue.Request, scaler: Scaler, stop: threading.Event) -> None:
    """Until `stop`, or until `coord launch --stop`. Then it cancels its jobs."""
    began, replays = time.time(), dict[str, Replay]()
    own: dict[str, bool] = {}  # Whether each one's worker has joined.
    failures, seen, looked, jobs = 0, object(), -math.inf, list[Job]()

    def look() -> tuple[list[Worker], list[StudyState]]:
        nonlocal replays
        replays = {one: replays.get(one) or Replay(one) for one in link.journal.active()}
        states = (replay.catch_up(link.journal) for replay in replays.values())
        studies = [s for s in states if s.exists and s.settings.queue == request.pool]
        return [one for one in link.roster.workers() if one.pool == request.pool], studies

    try:
        while not stop.is_set() and not _was_stopped(request.pool, began):
            workers, studies = patiently(look, stop.is_set)
            now, news = time.monotonic(), (workers, len(studies))
            is_changing = news != seen or any(job.state == "completing" for job in jobs)
            if is_changing or now > looked + QUEUE_SECONDS:
                seen, looked, jobs = news, now, _listed(request.pool, jobs)
            for number in own:
                own[number] |= any(queue.is_of(one.name, number) for one in workers)
            for number in own.keys() - {job.id for job in jobs}:
                if (failures := 0 if own.pop(number) else failures + 1) >= MOST_FAILURES:
                    raise CoordError(
                        f"{failures} jobs ended before their worker joined. See why in "
                        f"{queue.folder()}/{number}_0_log.out."
                    )
            count, spare = scaler.decide(jobs, workers, studies, now)
            if spare := [number for number in spare if number in own]:
                log.info("Cancelling job(s) %s, which the pool does not need.", ", ".join(spare))
                queue.cancel(spare)
                jobs = [job for job in jobs if job.id not in spare]
                own = {number: joined for number, joined in own.items() if number not in spare}
            if count:
                own |= dict.fromkeys(numbers := queue.submit(request, count), False)
                log.info("Submitted job(s) %s.", ", ".join(numbers))
                jobs += [Job(id=n, pool=request.pool, state="pending", reason="") for n in numbers]
            stop.wait(LOOK_SECONDS)
    finally:
        queue.cancel(own.keys() & {job.id for job in queue.jobs(request.pool)})


def _listed(pool: str, last: list[Job]) -> list[Job]:
    try:
        return queue.jobs(pool)
    except CoordError as error:  # A busy controller often times out.
        log.warning("%s", error)
        return last


def ask_to_stop(pool: str | None) -> None:
    queue.make_folder()
    _marker(pool).touch()


def _marker(pool: str | None) -> Path:
    return queue.folder() / f"stop-{queue.tag().partition(':')[2]}-{pool or ''}"


def _was_stopped(pool: str, since: float) -> bool:
    return any(p.exists() and p.stat().st_mtime >= since for p in map(_marker, (pool, None)))
