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
    def wait(self, seconds: float) -> Report | None: ...

    def tell(self, order: Order) -> None: ...

    def kill(self) -> None: ...


class InActor:
    def __init__(self, task: Assignment, actors: Actors, slot: SlotState, workload: str) -> None:
        self._actors, self._slot, self._turn = actors, slot, next(_turns)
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
    """For a command. It is a process already, and an actor's death would leave it running."""

    def __init__(self, task: Assignment) -> None:
        self._orders, self._reports = Orders(), list[Report]()
        self._thread = threading.Thread(
            target=lambda: self._reports.append(engines.attempt(task, self._orders)), daemon=True
        )
        self._thread.start()

    def wait(self, seconds: float) -> Report | None:
        self._thread.join(seconds)
        return self._reports[0] if self._reports else None

    def tell(self, order: Order) -> None:
        self._orders.order = order

    def kill(self) -> None:
        self._orders.is_killed = True
        self._thread.join()
