"""Which jobs a worker runs at once, so that they never take more than it has."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from coord.schema import Amounts

TEAMS = "teams:"  # A share of the room that a Ray cluster has for jobs on several actors.
ROUNDING = 1e-9  # Shares such as thirds may add up to a little over the whole.
GIVE_UP_POLL_SECONDS = 0.25


@dataclass(eq=False)
class SlotState:
    """A place for one job at a time."""

    device: str | None
    workload: str | None  # What its actor has been used for. None if it is fresh.
    taken: Amounts | None = None  # What its job holds. None if it has no job.


def slots(count: int, devices: list[str], workloads: Sequence[str | None]) -> list[SlotState]:
    """Make `count` slots. They take the GPUs in turn, so each has one or an equal share of one."""
    states = []
    for index in range(count):
        device = devices[index % len(devices)] if devices else None
        states.append(SlotState(device, workloads[index]))
    return states


class Allocator:
    """Gives jobs their slots, in order of arrival."""

    def __init__(self, slots: list[SlotState], resources: Amounts) -> None:
        self.slots = slots
        self._resources = {**resources, TEAMS: 1}
        self._changed = threading.Condition()
        self._line: deque[object] = deque()  # A ticket for each job that waits.
        self._has_lone_job = False

    @contextmanager
    def acquire(
        self, need: Amounts, workload: str, alone: bool, give_up: Callable[[], bool], cpus: int = 0
    ) -> Iterator[SlotState | None]:
        """Wait for a slot, and hold it. Yield None if `give_up` returns true first.

        A job that is `alone` shares the worker with no other. A job takes more cores than it
        needs, up to `cpus`, if they are free and no other job waits.
        """
        ticket = object()
        slot = None
        with self._changed:
            self._line.append(ticket)
            while not give_up():
                if self._line[0] is ticket:
                    slot = self._choose(need, workload, alone)
                if slot:
                    slot.taken = self._with_spare_cores(need, cpus)
                    self._has_lone_job = alone
                    break
                self._changed.wait(GIVE_UP_POLL_SECONDS)
            self._line.remove(ticket)
            self._changed.notify_all()
        try:
            yield slot
        finally:
            if slot:
                self._release(slot)

    def _release(self, slot: SlotState) -> None:
        with self._changed:
            slot.taken = None
            self._has_lone_job = False
            self._changed.notify_all()

    def _choose(self, need: Amounts, workload: str, alone: bool) -> SlotState | None:
        """Return the best slot for a job, or None if the job must wait."""
        idle = [slot for slot in self.slots if slot.taken is None]
        is_any_busy = len(idle) < len(self.slots)
        if self._has_lone_job or (alone and is_any_busy):
            return None
        if any(amount > self._free(name) + ROUNDING for name, amount in need.items()):
            return None
        gpu_share = min(1, need.get("GPU", 0))
        fitting = [slot for slot in idle if self._gpu_load(slot) + gpu_share <= 1 + ROUNDING]
        if not fitting:
            return None
        if alone:
            return fitting[0]  # Always the same one, so that only it keeps a large table's bins.

        def cost(slot: SlotState) -> tuple[float, bool, bool]:
            is_cold = slot.workload != workload
            must_be_replaced = is_cold and slot.workload is not None
            return self._gpu_load(slot), is_cold, must_be_replaced

        return min(fitting, key=cost)

    def _with_spare_cores(self, need: Amounts, most_cpus: int) -> Amounts:
        cpus = min(most_cpus, int(self._free("CPU")))
        do_others_wait = len(self._line) > 1
        if do_others_wait or cpus <= need.get("CPU", 0):
            return need
        return {**need, "CPU": cpus}

    def _free(self, resource: str) -> float:
        return self._resources.get(resource, 0) - _taken(resource, self.slots)

    def _gpu_load(self, slot: SlotState) -> float:
        """Return the share of the slot's GPU that jobs hold."""
        if not slot.device:
            return 0
        return _taken("GPU", [other for other in self.slots if other.device == slot.device])


def _taken(resource: str, slots: list[SlotState]) -> float:
    return sum(slot.taken.get(resource, 0) for slot in slots if slot.taken)
