"""A worker's Ray actors, one for each seat."""

from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from coord.errors import CoordError
from workers.slots.actor import Slot
from workers.slots.allocation import Seat

LEAN = "boosters"
START_SECONDS = 600


class Slots:
    def __init__(self, seats: list[Seat]) -> None:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        # They ask Ray for nothing: `Room` shares out the cores, job by job.
        self._kind = ray.remote(Slot).options(
            num_cpus=0, enable_task_events=False, max_concurrency=2, scheduling_strategy=here
        )
        self._actors: dict[Seat, Any] = {}
        for seat in seats:
            self._start(seat)

    def _start(self, seat: Seat) -> None:
        self._actors[seat] = self._kind.remote(seat.device, seat.flavour == LEAN)

    def wait_until_warm(self) -> None:
        try:
            ray.get([actor.pid.remote() for actor in self._actors.values()], timeout=START_SECONDS)
        except ray.exceptions.RayError as error:
            raise CoordError(f"A slot did not start: {error}") from None

    def actor(self, seat: Seat, flavour: str) -> Any:
        """An actor fit for `flavour`. One that has run other code is replaced."""
        is_used = seat.flavour not in (flavour, None)
        seat.flavour = flavour
        if is_used:
            self.replace(seat)
        return self._actors[seat]

    def replace(self, seat: Seat) -> None:
        ray.kill(self._actors[seat])
        self._start(seat)
