"""Which jobs give way, so that those of a higher priority can start."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from coord.schema import RefitJob, SelectionJob
from coordinator.sharing.places import Place
from coordinator.sharing.tenant import Tenant

ROUNDING = 1e-9


@dataclass(frozen=True)
class Holder:
    tenant: Tenant
    place: Place


def pressing(tenants: Sequence[Tenant], pool: str) -> list[Place]:
    """Return their waiting jobs that would be running if they had the pool to themselves."""
    places = []
    for tenant in tenants:
        own = [place for place in tenant.places.values() if place.pool == pool]
        taken = sum(place.slots for place in own if not place.is_waiting)
        for place in own:
            if place.is_waiting and taken + place.slots <= place.fit.slots + ROUNDING:
                taken += place.slots
                places.append(place)
    return places


def yielding(urgent: list[Place], priority: int, holders: list[Holder]) -> Iterator[Holder]:
    """Yield the holders that must give way to those jobs of that priority, all in one pool.

    Those that wait are ahead in its queue. Of those that run, the last to start loses the least.
    """
    lower = [one for one in holders if one.tenant.priority < priority]
    yield from (one for one in lower if one.place.is_waiting)
    running = [one for one in holders if not one.place.is_waiting and not one.place.is_yielding]
    running.sort(key=lambda one: (one.tenant.priority, -(one.place.job.started or 0)))
    for fit in {id(place.fit): place.fit for place in urgent}.values():
        wanted = sum(place.slots for place in urgent if place.fit.names <= fit.names)
        in_the_way = [one for one in running if one.place.job.worker in fit.names]
        lacking = wanted + sum(one.place.slots for one in in_the_way) - fit.slots
        for one in in_the_way:
            if lacking > ROUNDING and one.tenant.priority < priority and _can_pause(one):
                lacking -= one.place.slots
                running.remove(one)
                yield one


def _can_pause(holder: Holder) -> bool:
    is_ending = holder.tenant.state.stopping is not None
    return not is_ending and not isinstance(holder.place.job.job, RefitJob | SelectionJob)
