"""A job's actors, as its slot sees them. The booster's library for Ray starts and replaces them."""

import math
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup

from coord import boosters
from coord.schema import BoosterName
from workers.assignment import Orders, Released, TrainingTask
from workers.engines.teams.compat import OwnRows, lighten_stop_event
from workers.engines.teams.door import Door
from workers.engines.teams.trainer import Work

PLACEMENT_SECONDS = 60
STARTING_SECONDS = 600  # Ray gives its actors a low priority, so a busy machine starves them.
REPLACING_SECONDS = 90  # A lost actor's node may be gone for good.
DOUBT_SECONDS = 2  # After one actor's error, for it to show that another has died.
PARTING_SECONDS = 5  # For the library to end its actors.
POLL_SECONDS = 0.25
MOST_RESTARTS = 2  # After those, the job goes back to its queue.


class LostActor(Exception):
    """The fit is gone. Once the team has gathered again, another can start."""


class Team:
    def __init__(self, task: TrainingTask, booster: BoosterName, group: PlacementGroup) -> None:
        self.booster = booster
        self._task = task
        self._door = Door(ray.util.get_node_ip_address())
        self._rows = OwnRows()
        self._actors: list[Connection] = []
        self._starts = 0  # Those of the library, when the team last gathered.
        self._error: Exception | None = None
        self._is_in_step = False  # No actor is in the middle of a call.
        self._library = threading.Thread(target=self._run_library, args=[group], daemon=True)
        self._library.start()

    def _run_library(self, group: PlacementGroup) -> None:
        each = dict(self._task.each)
        options = {
            "num_actors": self._task.actors,
            "cpus_per_actor": int(each.pop("CPU")),
            "gpus_per_actor": each.pop("GPU", 0),
            "resources_per_actor": each,
            "max_actor_restarts": MOST_RESTARTS,
            "verbose": False,
        }
        lighten_stop_event()
        work = Work(self._door.address, self._door.key)
        try:
            boosters.distributed(self.booster).run(work, self._rows, options, group)
        except Exception as error:
            self._error = error

    def gather(self, orders: Orders) -> None:
        """Wait until all actors have started and are connected."""
        by_rank: dict[int, Connection] = {}
        began = time.monotonic()
        while len(by_rank) < self._task.actors:
            if orders.order != "run":
                raise Released("returned")
            if not self._library.is_alive():
                raise Released("crashed", f"Its actors did not start: {self._error}.")
            limit = REPLACING_SECONDS if self._rows.starts > 1 else STARTING_SECONDS
            if time.monotonic() > began + limit:
                raise Released("crashed", f"Its actors did not start within {limit} s.")
            with suppress(queue.Empty):
                rank, actor = self._door.arrivals.get(timeout=POLL_SECONDS)
                by_rank[rank] = actor
        self._actors = [by_rank[rank] for rank in sorted(by_rank)]
        self._starts = self._rows.starts

    def call(self, method: str, *arguments: Any) -> list[Any]:
        """Call a method of every `Trainer`, and return their answers in order of rank."""
        self._is_in_step = False
        try:
            for actor in self._actors:
                actor.send((method, arguments))
            answers = self._answers()
        except (EOFError, OSError):
            self._hang_up()
            raise LostActor from None
        for answer in answers.values():
            if isinstance(answer, Exception):
                raise answer
        self._is_in_step = True
        return [answers[actor] for actor in self._actors]

    def _answers(self) -> dict[Any, Any]:
        """Read each as it comes: once one actor has failed, the others may wait without end."""
        answers: dict[Any, Any] = {}
        deadline = math.inf
        while len(answers) < len(self._actors) and time.monotonic() < deadline:
            # A machine that vanishes closes no connection, but the library hears of it from Ray.
            if self._rows.starts > self._starts or not self._library.is_alive():
                raise EOFError
            for actor in wait([one for one in self._actors if one not in answers], POLL_SECONDS):
                assert isinstance(actor, Connection)
                answers[actor] = actor.recv()
                if isinstance(answers[actor], Exception):
                    deadline = min(deadline, time.monotonic() + DOUBT_SECONDS)
        return answers

    def _hang_up(self) -> None:
        for actor in self._actors:
            actor.close()
        self._actors = []

    def disband(self) -> None:
        self._rows.is_disbanded = True
        self._hang_up()
        self._door.close()
        if self._is_in_step:
            self._library.join(PARTING_SECONDS)


@contextmanager
def started(task: TrainingTask, booster: BoosterName, orders: Orders) -> Iterator[Team]:
    """Reserve the job's resources, and yield a team on them. It ends with their reservation."""
    group = ray.util.placement_group([task.each] * task.actors, task.placement.upper())
    try:
        deadline = time.monotonic() + PLACEMENT_SECONDS
        while not group.wait(timeout_seconds=1):
            if orders.order != "run" or time.monotonic() > deadline:
                raise Released("returned", "Ray could not place the actors.")
        team = Team(task, booster, group)
        try:
            yield team
        finally:
            team.disband()
    finally:
        ray.util.remove_placement_group(group)
