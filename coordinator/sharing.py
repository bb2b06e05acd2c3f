"""How many jobs each study may queue.

Queues stay shallow. So no study waits behind another's backlog, and each configuration is drawn
as late, and as well informed, as it can be.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from coord.backend import Need, Worker, fleet
from coord.schema.events import Event, Queued
from coordinator.scheduler import Scheduler
from coordinator.search.steps import MostRows

SPARE_SHARE = 0.25  # Of the slots: the jobs that wait in a queue.
# A queue also holds this long's worth of jobs, which matters only when they are very short.
BUFFER_SECONDS = 0.1
MOST_PER_SLOT = 8  # Of those.


@dataclass(frozen=True)
class _Room:
    """What a study's pool has for it."""

    slots: int  # How many of its jobs can run at once.
    workers: int
    rows: MostRows
    most_open: float  # Of its jobs.
    lacking: frozenset[str]  # The optional kinds that it cannot train.


@dataclass
class Decisions:
    events: dict[str, list[Event]] = field(default_factory=dict)  # By study.
    errors: dict[str, Exception] = field(default_factory=dict)  # What a study's search raised.


class Shares:
    def __init__(self) -> None:
        self._turn = 0
        self._last_turn: dict[str, int] = {}  # When each study last got a job.
        self._recent: dict[str, deque[float]] = defaultdict(deque)  # When each pool got jobs.

    def fill(self, studies: Iterable[Scheduler], workers: list[Worker], now: float) -> Decisions:
        """Ask the studies in turn for jobs. Those are folded into their states at once."""
        rooms = {study: self._room(study, workers, now) for study in studies}
        free = self._free_places(rooms, workers, now)
        decisions, asking = Decisions(), list(rooms)
        while asking:
            study = min(asking, key=self._claim_on_next_job)
            state, room = study.state, rooms[study]
            pool = state.settings.queue
            has_place = len(state.open) < room.most_open and free[pool] > 0
            event = None
            if has_place or not state.open:  # A study always has one job out, to keep its turn.
                try:
                    event = study.propose(now, room.slots, room.workers, room.rows, room.lacking)
                except Exception as error:
                    decisions.errors[state.signature] = error
            if event:
                decisions.events.setdefault(state.signature, []).append(event)
            if isinstance(event, Queued):
                study.apply(0, event)
                free[pool] -= 1
                self._count_job(study, now)
            else:
                asking.remove(study)
        return decisions

    def _room(self, study: Scheduler, workers: list[Worker], now: float) -> _Room:
        plan, settings = study.state.plan, study.state.settings
        pool = settings.queue
        slots = fleet.capacity(Need.of(plan, settings), pool, workers)
        return _Room(
            slots=slots,
            workers=sum(worker.pool == pool for worker in workers),
            rows=partial(fleet.most_rows, plan, settings, workers),
            most_open=min(self._depth(pool, slots, now), settings.max_parallel or math.inf),
            lacking=fleet.lacking(plan, settings, workers),
        )

    def _free_places(
        self, rooms: dict[Scheduler, _Room], workers: list[Worker], now: float
    ) -> dict[str, int]:
        """Return how many more jobs each pool's queue may take."""
        free = {}
        for study, room in rooms.items():
            pool = study.state.settings.queue
            if pool not in free:
                slots = sum(worker.slots for worker in workers if worker.pool == pool)
                free[pool] = self._depth(pool, slots, now)
            if room.slots:  # A study that waits for the right worker takes no place from others.
                free[pool] -= len(study.state.open)
        return free

    def _depth(self, pool: str, slots: int, now: float) -> int:
        """Return a few more jobs than slots, so that a freed slot finds its next job waiting."""
        last_second = self._recent[pool]
        while last_second and last_second[0] <= now - 1:
            last_second.popleft()
        for_pace = min(int(len(last_second) * BUFFER_SECONDS), MOST_PER_SLOT * slots)
        return slots + max(1, math.ceil(SPARE_SHARE * slots), for_pace)

    def _count_job(self, study: Scheduler, now: float) -> None:
        self._recent[study.state.settings.queue].append(now)
        self._turn += 1
        self._last_turn[study.state.signature] = self._turn

    def _claim_on_next_job(self, study: Scheduler) -> tuple[int, int]:
        return len(study.state.open), self._last_turn.get(study.state.signature, 0)
