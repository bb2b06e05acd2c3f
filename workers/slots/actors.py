"""A worker's Ray actors, one for each slot."""

from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from coord.errors import CoordError, InputError
from workers.slots.actor import Slot
from workers.slots.allocation import SlotState

LEAN = "boosters"
START_SECONDS = 600


class Actors:
    def __init__(self, slots: list[SlotState]) -> None:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        # They ask Ray for nothing: `Allocator` shares out the cores, job by job.
        self._kind = ray.remote(Slot).options(
            num_cpus=0, enable_task_events=False, max_concurrency=2, scheduling_strategy=here
        )
        self._actors: dict[SlotState, Any] = {}
        for slot in slots:
            self._start(slot)

    def _start(self, slot: SlotState) -> None:
        self._actors[slot] = self._kind.remote(slot.device, slot.workload == LEAN)

    def wait_until_warm(self) -> None:
        try:
            asked = [actor.problem.remote() for actor in self._actors.values()]
            problems = ray.get(asked, timeout=START_SECONDS)
        except ray.exceptions.RayError as error:
            raise CoordError(f"A slot did not start: {error}") from None
        for problem in filter(None, problems):
            raise InputError(problem)

    def get(self, slot: SlotState, workload: str) -> Any:
        """An actor fit for `workload`. One that has run other code is replaced."""
        is_used = slot.workload not in (workload, None)
        slot.workload = workload
        if is_used:
            self.replace(slot)
        return self._actors[slot]

    def replace(self, slot: SlotState) -> None:
        ray.kill(self._actors[slot])
        self._start(slot)
