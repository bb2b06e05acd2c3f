"""Who holds what: each pool's slots, by owner."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from coord.backend import Worker, broker
from coord.local.link import Link
from coord.state import StudyState, views


@dataclass
class Pool:
    name: str
    reserved_for: list[str] | None
    waiting: int  # The jobs in its queue.
    workers: list[Worker]
    jobs: Counter[str] = field(default_factory=Counter)  # Those that run, by owner.

    @property
    def slots(self) -> int:
        return sum(worker.slots for worker in self.workers)

    @property
    def busy(self) -> int:
        return self.jobs.total()

    @property
    def reservation(self) -> str:
        """In words, or "" if it has none."""
        if self.reserved_for is None:
            return ""
        return f"reserved for {', '.join(self.reserved_for) or 'studies that name it'}"


def pools(link: Link, active: Iterable[StudyState]) -> list[Pool]:
    """Return each pool that has a worker, a reservation or a running job."""
    workers, reservations = link.roster.workers(), link.roster.reservations()
    held: dict[str, Counter[str]] = {}
    for state in active:
        for name, jobs in views.running_by_pool(state).items():
            held.setdefault(name, Counter())[state.settings.owner] += jobs
    return [
        Pool(
            name=name,
            reserved_for=reservations.get(name),
            waiting=broker.waiting(link.connection, name),
            workers=[worker for worker in workers if worker.pool == name],
            jobs=held.get(name, Counter()),
        )
        for name in sorted({*(worker.pool for worker in workers), *reservations, *held})
    ]
