"""A worker's Ray actors, one for each slot."""

from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from coord.errors import CoordError, InputError
from workers.devices import Probe
from workers.slots.actor import Slot
from workers.slots.allocation import SlotState

LEAN = "boosters"  # The workload of a slot that runs neither a user's code nor Ray Data.
START_SECONDS = 600


class Actors:
    """Starts an actor for each slot on this node, and replaces one that is unfit for a job."""

    def __init__(self, slots: list[SlotState]) -> None:
        node_id = ray.get_runtime_context().get_node_id()
        self._actor_class = ray.remote(Slot).options(
            num_cpus=0,  # `Allocator` shares out the cores, job by job.
            enable_task_events=False,
            max_concurrency=2,  # One thread runs the job, and the other takes orders for it.
            scheduling_strategy=NodeAffinitySchedulingStrategy(node_id, soft=False),
        )
        self._actors: dict[SlotState, Any] = {}
        for slot in slots:
            self._start(slot)

    def _start(self, slot: SlotState) -> None:
        self._actors[slot] = self._actor_class.remote(slot.device, slot.workload == LEAN)

    def wait_until_warm(self) -> None:
        """Return once every actor has started, or raise what kept one from it."""
        try:
            calls = [actor.problem.remote() for actor in self._actors.values()]
            answers = ray.get(calls, timeout=START_SECONDS)
        except ray.exceptions.RayError as error:
            raise CoordError(f"A slot did not start: {error}") from None
        problems = [answer for answer in answers if answer]
        if problems:
            raise InputError(problems[0])

    def probe(self, slots: list[SlotState], share: float) -> list[Probe]:
        """Try each booster on the GPU of each of these slots, with `share` of its memory."""
        calls = [self.get(slot, LEAN).probe.remote(share) for slot in slots]
        return list(ray.get(calls))

    def get(self, slot: SlotState, workload: str) -> Any:
        """Return the slot's actor. One that has run another workload is first replaced."""
        has_run_another = slot.workload not in (workload, None)
        slot.workload = workload
        if has_run_another:
            self.replace(slot)
        return self._actors[slot]

    def replace(self, slot: SlotState) -> None:
        ray.kill(self._actors[slot])
        self._start(slot)
