"""Which jobs a worker runs at once, so that they never take more than it has."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice

from coord.backend import Amounts

_SLACK = 1e-9
TEAMS = "teams:"  # A share of the room that a Ray cluster has for jobs on several actors.


@dataclass(eq=False)
class SlotState:
    """A place for one job at a time."""

    device: str | None
    workload: str | None  # What its actor has been used for. None if it is fresh.
    taken: Amounts | None = None


def slots(count: int, devices: list[str], workloads: list[str | None]) -> list[SlotState]:
    """Actors take the GPUs in turn, so each has its own or an equal share of one."""
    return list(map(SlotState, islice(cycle(devices or [None]), count), workloads))


class Allocator:
    def __init__(self, slots: list[SlotState], resources: Amounts) -> None:
        self.slots, self._resources = slots, {**resources, TEAMS: 1}
        self._changed = threading.Condition()
        self._line: deque[object] = deque()
        self._is_exclusive = False

    @contextmanager
    def acquire(
        self, need: Amounts, workload: str, alone: bool, give_up: Callable[[], bool], cpus: int = 0
    ) -> Iterator[SlotState | None]:
        """Wait, in order of arrival, for a slot. None if `give_up` says so first.

        It takes more cores than it needs, up to `cpus`, if they are free and no job waits.
        """
        ticket, slot = object(), None
        with self._changed:
            self._line.append(ticket)
            while not give_up():
                if self._line[0] is ticket and (slot := self._free(need, workload, alone)):
                    busy = sum(other.taken.get("CPU", 0) for other in self.slots if other.taken)
                    cpus = min(cpus, int(self._resources.get("CPU", 0) - busy))
                    if cpus > need.get("CPU", 0) and len(self._line) == 1:
                        need = {**need, "CPU": cpus}
                    slot.taken, self._is_exclusive = need, alone
                    break
                self._changed.wait(0.25)
            self._line.remove(ticket)
            self._changed.notify_all()
        try:
            yield slot
        finally:
            if slot:
                with self._changed:
                    slot.taken, self._is_exclusive = None, False
                    self._changed.notify_all()

    def _free(self, need: Amounts, workload: str, alone: bool) -> SlotState | None:
        busy = [slot for slot in self.slots if slot.taken is not None]

        def used(name: str, among: list[SlotState]) -> float:
            return sum(slot.taken.get(name, 0) for slot in among if slot.taken)

        def load(slot: SlotState) -> float:
            return used("GPU", [b for b in busy if b.device == slot.device]) if slot.device else 0

        if self._is_exclusive or (alone and busy):
            return None
        if any(used(k, busy) + v > self._resources.get(k, 0) + _SLACK for k, v in need.items()):
            return None
        share = min(1, need.get("GPU", 0))
        free = [s for s in self.slots if s.taken is None and load(s) + share <= 1 + _SLACK]
        if not alone:  # Or it gets the first, so that only one slot keeps a large table's bins.
            free.sort(key=lambda s: (load(s), s.workload != workload, s.workload is not None))
        return next(iter(free), None)
