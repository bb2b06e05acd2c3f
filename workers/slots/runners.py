"""Where an attempt runs while the worker watches it: in a slot's actor, or in a thread."""

import itertools
import threading
from typing import Protocol

import ray

from coord.backend import Order
from workers import engines
from workers.assignment import Assignment, Orders, Report
from workers.slots.actors import Actors
from workers.slots.allocation import SlotState

_turns = itertools.count()


class Runner(Protocol):
    """An attempt that has been started."""

    def wait(self, seconds: float) -> Report | None:
        """Return the attempt's report, or None if it is still running after `seconds`."""

    def tell(self, order: Order) -> None:
        """Pass on an order, which the job obeys when it can."""

    def kill(self) -> None:
        """End the attempt now, with no report."""


class InActor:
    """Runs an attempt in its slot's actor."""

    def __init__(self, task: Assignment, actors: Actors, slot: SlotState, workload: str) -> None:
        self._actors = actors
        self._slot = slot
        self._turn = next(_turns)  # So that an order that comes late is not taken for the next job.
        self._actor = actors.get(slot, workload)
        self._pending = self._actor.run.remote(self._turn, task)

    def wait(self, seconds: float) -> Report | None:
        try:
            report: Report = ray.get(self._pending, timeout=seconds)
            return report
        except ray.exceptions.GetTimeoutError:
            return None
        except ray.exceptions.RayError as error:
            self.kill()
            return Report(released="crashed", error=f"Its slot died: {type(error).__name__}.")

    def tell(self, order: Order) -> None:
        self._actor.signal.remote(self._turn, order)

    def kill(self) -> None:
        self._actors.replace(self._slot)


class InThread:
    """Runs a command from a thread of the worker. An actor's death would leave it running."""

    def __init__(self, task: Assignment) -> None:
        self._orders = Orders()
        self._report: Report | None = None
        self._thread = threading.Thread(target=self._run, args=[task], daemon=True)
        self._thread.start()

    def _run(self, task: Assignment) -> None:
        self._report = engines.attempt(task, self._orders)

    def wait(self, seconds: float) -> Report | None:
        self._thread.join(seconds)
        return self._report

    def tell(self, order: Order) -> None:
        self._orders.order = order

    def kill(self) -> None:
        self._orders.is_killed = True
        self._thread.join()
