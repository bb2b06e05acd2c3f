"""What one pool has been given to do, by the studies of one priority and above."""

import math
from collections import Counter
from dataclasses import dataclass, field

from coordinator.sharing.places import Place
from coordinator.sharing.tenant import Tenant

SPARE_SHARE = 0.25  # Of the slots: the jobs that wait in a queue.
# A queue also holds this long's worth of jobs, which matters only when they are very short.
BUFFER_SECONDS = 0.1
MOST_PER_SLOT = 8  # Of those.


@dataclass
class Load:
    slots: int
    jobs_a_second: int
    is_closed: bool = False  # Jobs of a higher priority are waiting for it.
    jobs: int = 0
    seconds: float = 0  # That those jobs are expected to take.
    by_study: Counter[Tenant] = field(default_factory=Counter)
    promised: dict[str, float] = field(default_factory=dict)  # Slot seconds to come, by owner.

    def add(self, tenant: Tenant, place: Place) -> None:
        self.jobs += 1
        self.seconds += place.seconds
        self.by_study[tenant] += 1
        to_come = place.slots * max(0, place.seconds - place.charged_seconds)
        self.promised[tenant.owner] = self.promised.get(tenant.owner, 0) + to_come

    def depth(self, slots: int) -> int:
        """Return a few more jobs than slots, so that a freed slot finds its next job waiting."""
        for_pace = min(int(self.jobs_a_second * BUFFER_SECONDS), MOST_PER_SLOT * slots)
        return slots + max(1, math.ceil(SPARE_SHARE * slots), for_pace)

    def has_room(self, tenant: Tenant, at_once: int) -> bool:
        """Say whether it takes another job of a study, of which it can run so many at once."""
        is_shallow = self.jobs < self.depth(self.slots)
        has_few = self.by_study[tenant] < self.depth(at_once)
        return is_shallow and has_few and not self.is_closed

    @property
    def wait_seconds(self) -> float:
        """About how long a new job would wait for a slot."""
        ahead = max(0, self.jobs + 1 - self.slots)
        return ahead / self.slots * self.seconds / max(1, self.jobs)
