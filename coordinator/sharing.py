"""How many jobs each study may queue.

Queues stay shallow. So no study waits behind another's backlog, and each configuration is drawn
as late, and as well informed, as it can be.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable

from coord.backend import Need, Worker, fleet
from coord.schema.events import Event, Queued
from coordinator.scheduler import Scheduler

# A queue also holds this long's worth of jobs, which matters only when they are very short.
BUFFER_SECONDS = 0.1


class Shares:
    def __init__(self) -> None:
        self._turn = 0
        self._last_turn: dict[str, int] = {}
        self._recent: dict[str, deque[float]] = defaultdict(deque)  # When each pool got jobs.

    def _depth(self, pool: str, slots: int, now: float) -> int:
        """A few more jobs than slots, so that a freed slot finds its next job waiting."""
        recent = self._recent[pool]
        while recent and recent[0] <= now - 1:
            recent.popleft()
        pace = min(int(len(recent) * BUFFER_SECONDS), 8 * slots)
        return slots + max(1, math.ceil(slots / 4), pace)

    def fill(
        self, studies: Iterable[Scheduler], workers: list[Worker], now: float
    ) -> tuple[dict[str, list[Event]], dict[str, Exception]]:
        """Each study's new events, or the error that its search raised.

        New jobs are already folded into the study's state.
        """
        slots, used, most, limit, fitting = Counter[str](), Counter[str](), {}, {}, {}
        for worker in workers:
            slots[worker.pool] += worker.slots
        asking = list(studies)
        for study in asking:
            state, pool = study.state, study.state.settings.queue
            capacity = fleet.capacity(Need.of(state.plan, state.settings), pool, workers)
            members = sum(worker.pool == pool for worker in workers)
            fitting[study] = capacity, members, fleet.most_rows(state.plan, state.settings, workers)
            parallel = state.settings.max_parallel or math.inf
            most[study] = min(self._depth(pool, capacity, now), parallel)
            limit[pool] = self._depth(pool, slots[pool], now)
            # A study that waits for the right worker takes no capacity from the others.
            used[pool] += len(state.open) if capacity else 0
        decisions: dict[str, list[Event]] = {}
        errors: dict[str, Exception] = {}
        while asking:
            study = min(asking, key=self._claim_on_next_job)
            state, pool = study.state, study.state.settings.queue
            may_queue = len(state.open) < most[study] and used[pool] < limit[pool]
            # A study always has one job out, which keeps its place in the queue.
            try:
                event = study.propose(now, *fitting[study]) if may_queue or not state.open else None
            except Exception as error:
                event, errors[state.signature] = None, error
            if event:
                decisions.setdefault(state.signature, []).append(event)
            if isinstance(event, Queued):
                study.apply(0, event)
                used[pool] += 1
                self._recent[pool].append(now)
                self._turn += 1
                self._last_turn[state.signature] = self._turn
            else:
                asking.remove(study)
        return decisions, errors

    def _claim_on_next_job(self, study: Scheduler) -> tuple[int, int]:
        return len(study.state.open), self._last_turn.get(study.state.signature, 0)
