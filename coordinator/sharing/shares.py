"""Give out the pools' places: by priority, then to the owner who has had least, then by study.

Queues stay shallow. So no study waits behind another's backlog, and each configuration is drawn
as late, and as well informed, as it can be.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count, groupby

from coord.backend import Worker, fleet
from coord.schema.events import Event, Queued
from coord.state.jobs import AnyJobState
from coordinator.scheduler import Scheduler
from coordinator.sharing import urgency
from coordinator.sharing.load import Load
from coordinator.sharing.places import Place
from coordinator.sharing.tenant import Tenant
from coordinator.sharing.usage import Usage

# A study with several pools may have this many times their depth of jobs out. The rest of them
# wait for the pool that suits them, while the others get on with later ones.
LOOK_AHEAD = 2


@dataclass
class Decisions:
    events: dict[str, list[Event]] = field(default_factory=dict)  # By study.
    errors: dict[str, Exception] = field(default_factory=dict)  # What a study's search raised.
    holds: list[tuple[str, str, bool]] = field(default_factory=list)  # For `Journal.hold`.


class Shares:
    def __init__(self) -> None:
        self.tenants: dict[str, Tenant] = {}
        self.usage = Usage()
        self.turns = count(1)
        self.recent: dict[str, deque[float]] = defaultdict(deque)  # When each pool got jobs.

    def places_of(self, study: str) -> Mapping[str, Place]:
        return self.tenants[study].places if study in self.tenants else {}

    def forget(self, study: str) -> None:
        self.tenants.pop(study, None)

    def fill(
        self,
        ready: Iterable[Scheduler],
        workers: list[Worker],
        now: float,
        quotas: Mapping[str, int] | None = None,
    ) -> Decisions:
        """Ask those studies for jobs, and place them. New jobs enter their states at once."""
        asking = []
        for study in ready:
            signature = study.state.signature
            if signature not in self.tenants:
                self.tenants[signature] = Tenant(study, workers)
            asking.append(self.tenants[signature])
        tenants = self.tenants.values()
        self.usage.update({(pool, one.owner) for one in tenants for pool in one.room.pools}, now)
        for tenant in tenants:
            tenant.update(workers, self.usage, now)
        return _Round(self, workers, now, quotas or {}).run(asking)


class _Round:
    """One call of `fill`."""

    def __init__(
        self, shares: Shares, workers: list[Worker], now: float, quotas: Mapping[str, int]
    ) -> None:
        self._shares = shares
        self._now = now
        self._quotas = quotas
        self._decisions = Decisions()
        self._spent: set[Tenant] = set()  # They have no new job for now.
        self._loads = {
            pool: Load(sum(worker.slots for worker in members), self._jobs_a_second(pool))
            for pool, members in fleet.by_pool(workers).items()
        }
        self._held = dict.fromkeys(quotas, 0.0)  # Slots, by owner.
        for tenant in shares.tenants.values():
            if tenant.owner in quotas:
                self._held[tenant.owner] += sum(place.slots for place in tenant.places.values())

    def run(self, asking: list[Tenant]) -> Decisions:
        tenants = sorted(self._shares.tenants.values(), key=lambda tenant: -tenant.priority)
        self._spent = set(tenants) - set(asking)
        for priority, of_priority in groupby(tenants, lambda tenant: tenant.priority):
            level = list(of_priority)
            for tenant in level:
                for place in tenant.places.values():
                    if place.pool in self._loads:
                        self._loads[place.pool].add(tenant, place)
            ready = [tenant for tenant in level if tenant not in self._spent]
            # Twice, since a job that was drawn for one pool may prefer an earlier one.
            for pool in 2 * list(self._loads):
                self._fill(pool, [tenant for tenant in ready if pool in tenant.room.pools])
            if priority > tenants[-1].priority:
                self._make_way(level)
        for tenant in asking:
            if not tenant.state.open:  # A study always has a job out, or else it ends.
                self._propose(tenant)
        return self._decisions

    def _fill(self, pool: str, asking: list[Tenant]) -> None:
        load = self._loads[pool]
        while asking and load.jobs < load.depth(load.slots):
            tenant = min(asking, key=lambda tenant: self._claim(tenant, pool))
            has_room = load.has_room(tenant, tenant.room.pools[pool].jobs)
            if not (has_room and self._place_a_job(tenant, pool)):
                asking.remove(tenant)

    def _claim(self, tenant: Tenant, pool: str) -> tuple[float, int, int]:
        """Return a key that is lowest for the study whose job should go next."""
        promised = self._loads[pool].promised.get(tenant.owner, 0)
        slot_seconds = self._shares.usage[pool, tenant.owner] + promised
        return slot_seconds, len(tenant.places), tenant.last_turn

    def _place_a_job(self, tenant: Tenant, pool: str) -> bool:
        """Place the first job that suits the pool, be it queued already or new."""
        if self._held.get(tenant.owner, 0) >= self._quotas.get(tenant.owner, math.inf):
            return False
        backlog: dict[str, float] = defaultdict(float)
        for waiting in tenant.unplaced():
            if self._best_pool(tenant, waiting, pool, backlog) == pool:
                self._place(tenant, waiting, pool)
                # It may have been held, perhaps by an earlier leader.
                self._decisions.holds.append((tenant.state.signature, waiting.job.id, False))
                return True
        while len(tenant.state.open) < self._most_open(tenant) and (job := self._propose(tenant)):
            if self._best_pool(tenant, job, pool, backlog) == pool:
                self._place(tenant, job, pool)
                return True
        return False

    def _best_pool(
        self, tenant: Tenant, job: AnyJobState, asking: str, backlog: dict[str, float]
    ) -> str | None:
        """Return where a job would end first, and make later ones wait for it there."""
        seconds = tenant.expected_seconds(job)
        loads = {pool: self._loads[pool] for pool in seconds if not self._loads[pool].is_closed}
        ends = {
            pool: load.wait_seconds + backlog[pool] + seconds[pool] for pool, load in loads.items()
        }
        best = min(ends, key=lambda pool: (ends[pool], pool != asking), default=None)
        if best:
            backlog[best] += seconds[best] / loads[best].slots
        return best

    def _most_open(self, tenant: Tenant) -> float:
        pools = tenant.room.pools
        most = sum(self._loads[pool].depth(fit.jobs) for pool, fit in pools.items())
        if len(pools) > 1:
            most *= LOOK_AHEAD
        return min(most, tenant.state.settings.max_parallel or math.inf)

    def _propose(self, tenant: Tenant) -> AnyJobState | None:
        if tenant in self._spent:
            return None
        room, state, event = tenant.room, tenant.state, None
        slots = min(room.jobs, self._quotas.get(tenant.owner, math.inf))
        try:
            event = tenant.study.propose(
                self._now, slots, room.workers, room.most_rows, room.lacking
            )
        except Exception as error:
            self._decisions.errors[state.signature] = error
        if event:
            self._decisions.events.setdefault(state.signature, []).append(event)
        if not isinstance(event, Queued):
            self._spent.add(tenant)
            return None
        tenant.study.apply(0, event)
        return state.jobs[event.job.id]

    def _place(self, tenant: Tenant, job: AnyJobState, pool: str) -> None:
        fit, seconds = tenant.room.fits(job)[pool], tenant.expected_seconds(job)[pool]
        place = Place(job, job.attempt + 1, pool, fit, seconds)
        tenant.places[job.job.id] = place
        tenant.last_turn = next(self._shares.turns)
        self._loads[pool].add(tenant, place)
        self._shares.recent[pool].append(self._now)
        if tenant.owner in self._held:
            self._held[tenant.owner] += place.slots

    def _make_way(self, level: list[Tenant]) -> None:
        """Hold the jobs of lower priorities that keep those studies' jobs waiting."""
        for pool, load in self._loads.items():
            urgent = urgency.pressing(level, pool)
            if not urgent:
                continue
            load.is_closed = True
            holders = [
                urgency.Holder(tenant, place)
                for tenant in self._shares.tenants.values()
                for place in tenant.places.values()
                if place.pool == pool
            ]
            for holder in urgency.yielding(urgent, level[0].priority, holders):
                tenant, name = holder.tenant, holder.place.job.job.id
                self._decisions.holds.append((tenant.state.signature, name, True))
                holder.place.is_yielding = True
                if holder.place.is_waiting:
                    del tenant.places[name]

    def _jobs_a_second(self, pool: str) -> int:
        last_second = self._shares.recent[pool]
        while last_second and last_second[0] <= self._now - 1:
            last_second.popleft()
        return len(last_second)
