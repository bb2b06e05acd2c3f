"""Which jobs a worker runs at once, so that they never take more than it has."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from coord.backend.fleet import Amounts

_SLACK = 1e-9


@dataclass(eq=False)
class Seat:
    """One slot's place in the worker."""

    device: str | None
    flavour: str | None  # What its actor has been used for. None if it is fresh.
    taken: Amounts | None = None


def seats(count: int, devices: list[str], flavours: list[str | None]) -> list[Seat]:
    """Slots take the GPUs in turn, so each has its own or an equal share of one."""
    return [Seat(devices[i % len(devices)] if devices else None, flavours[i]) for i in range(count)]


class Room:
    def __init__(self, places: list[Seat], resources: Amounts) -> None:
        self.seats, self._resources = places, resources
        self._changed = threading.Condition()
        self._line: deque[object] = deque()
        self._is_exclusive = False

    @contextmanager
    def seat(
        self, need: Amounts, flavour: str, alone: bool, give_up: Callable[[], bool], cpus: int = 0
    ) -> Iterator[Seat | None]:
        """Wait, in order of arrival, for a seat. None if `give_up` says so first.

        It takes more cores than it needs, up to `cpus`, if they are free and no job waits.
        """
        ticket, seat = object(), None
        with self._changed:
            self._line.append(ticket)
            while not give_up():
                if self._line[0] is ticket and (seat := self._free(need, flavour, alone)):
                    busy = sum(other.taken.get("CPU", 0) for other in self.seats if other.taken)
                    cpus = min(cpus, int(self._resources.get("CPU", 0) - busy))
                    if cpus > need.get("CPU", 0) and len(self._line) == 1:
                        need = {**need, "CPU": cpus}
                    seat.taken, self._is_exclusive = need, alone
                    break
                self._changed.wait(0.25)
            self._line.remove(ticket)
            self._changed.notify_all()
        try:
            yield seat
        finally:
            if seat:
                with self._changed:
                    seat.taken, self._is_exclusive = None, False
                    self._changed.notify_all()

    def _free(self, need: Amounts, flavour: str, alone: bool) -> Seat | None:
        busy = [seat for seat in self.seats if seat.taken is not None]

        def used(name: str, among: list[Seat]) -> float:
            return sum(seat.taken.get(name, 0) for seat in among if seat.taken)

        def load(seat: Seat) -> float:
            return used("GPU", [b for b in busy if b.device == seat.device]) if seat.device else 0

        if self._is_exclusive or (alone and busy):
            return None
        if any(used(k, busy) + v > self._resources.get(k, 0) + _SLACK for k, v in need.items()):
            return None
        share = min(1, need.get("GPU", 0))
        free = [s for s in self.seats if s.taken is None and load(s) + share <= 1 + _SLACK]
        return min(
            free, key=lambda s: (load(s), s.flavour != flavour, s.flavour is not None), default=None
        )
