"""The Ray actors that train a slot's jobs together. They stay connected, and keep their bins.

A job reserves its resources with a placement group, and the actors themselves hold none. So an
idle team is in nobody's way.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup
from ray.util.scheduling_strategies import (
    NodeAffinitySchedulingStrategy,
    PlacementGroupSchedulingStrategy,
)

from coord import boosters
from coord.errors import CoordError
from coord.schema import BoosterName, Config
from workers.assignment import Orders, Released, TrainingTask
from workers.trainer import Trainer

PLACEMENT_SECONDS = 60
SAME_NODES_SECONDS = 1  # How long a job waits for the nodes of the team that is warm.
IDLE_SECONDS = 120
PING_SECONDS = 10


class Team:
    """Connected trainers, one on each of `nodes`. `placements` are their options for Ray."""

    def __init__(self, booster: BoosterName, nodes: list[str], placements: list[Config]) -> None:
        self.booster = booster
        self.nodes = nodes
        self.is_disbanded = False
        self._actors: list[Any] = []
        actor_class = ray.remote(Trainer)
        for rank, placement in enumerate(placements):
            placed_class = actor_class.options(num_cpus=0, enable_task_events=False, **placement)
            self._actors.append(placed_class.remote(rank))
        addresses = self.call("address", booster)
        host = ray.util.get_node_ip_address()
        # The actors may meet at a tracker, which must live for as long as they do.
        meeting, self._tracker = boosters.distributed(booster).meeting(host, addresses)
        self.call("connect", booster, meeting)

    def call(self, method: str, *arguments: Any) -> list[Any]:
        """Call a method of every trainer, and return their answers in order of rank."""
        calls = [getattr(actor, method).remote(*arguments) for actor in self._actors]
        try:
            # Each answer is read as it comes: once one has failed, the others may wait without end.
            pending = calls
            while pending:
                done, pending = ray.wait(pending)
                ray.get(done)
            return list(ray.get(calls))
        except ray.exceptions.RayError as error:
            failure = self._diagnose(error)
            self.disband()
            raise failure from None

    def _diagnose(self, error: Exception) -> Exception:
        """Return the job's own error, or `Released` if an actor died.

        When one actor dies the others fail too, so the error alone cannot tell.
        """
        cause = getattr(error, "cause", None)
        if isinstance(cause, CoordError):
            return cause
        if isinstance(cause, Exception) and self.is_alive(PING_SECONDS):
            return cause
        return Released("crashed", "One of its actors died.")

    def is_alive(self, seconds: float) -> bool:
        try:
            ray.get([actor.pid.remote() for actor in self._actors], timeout=seconds)
        except ray.exceptions.RayError:
            return False
        return True

    def disband(self) -> None:
        self.is_disbanded = True
        for actor in self._actors:
            ray.kill(actor)


class _Bench:
    """Where this slot's team waits for its next job. It is disbanded if none comes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._team: Team | None = None
        self._timer: threading.Timer | None = None

    def put(self, team: Team) -> None:
        with self._lock:
            self._team = team
            self._timer = threading.Timer(IDLE_SECONDS, self._disband)
            self._timer.daemon = True
            self._timer.start()

    def take(self) -> Team | None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            team = self._team
            self._team = None
            return team

    def _disband(self) -> None:
        team = self.take()
        if team:
            team.disband()


_bench = _Bench()


@contextmanager
def placed(task: TrainingTask, booster: BoosterName, orders: Orders) -> Iterator[Team]:
    """Reserve the job's resources, and yield a team on them: the warm one, if it will do."""
    team = _bench.take()
    group = None
    try:
        if team and _can_reuse(team, task, booster):
            group = _reserve(task, orders, SAME_NODES_SECONDS, team.nodes)
        if team is None or group is None:
            if team:
                team.disband()
            group = _reserve(task, orders, PLACEMENT_SECONDS)
            if not group:
                raise Released("returned", "Ray could not place the actors.")
            team = _new_team(task, booster, group)
        yield team
    finally:
        if group:
            ray.util.remove_placement_group(group)
        if team and not team.is_disbanded:
            _bench.put(team)


def _can_reuse(team: Team, task: TrainingTask, booster: BoosterName) -> bool:
    if "GPU" in task.each:
        return False  # Ray gives an actor its device only inside the job's placement group.
    is_alike = team.booster == booster and len(team.nodes) == task.actors
    return is_alike and team.is_alive(SAME_NODES_SECONDS)


def _new_team(task: TrainingTask, booster: BoosterName, group: PlacementGroup) -> Team:
    node_of_bundle = ray.util.placement_group_table(group)["bundles_to_node_id"]
    nodes = [node_of_bundle[bundle] for bundle in range(task.actors)]
    placements: list[Config] = []
    for bundle, node in enumerate(nodes):
        if "GPU" in task.each:
            in_group = PlacementGroupSchedulingStrategy(group, bundle)
            placements.append({"scheduling_strategy": in_group, "num_gpus": task.each["GPU"]})
        else:
            on_node = NodeAffinitySchedulingStrategy(node, soft=False)
            placements.append({"scheduling_strategy": on_node})
    return Team(booster, nodes, placements)


def _reserve(
    task: TrainingTask, orders: Orders, seconds: float, nodes: list[str] | None = None
) -> PlacementGroup | None:
    """Reserve a bundle for each actor, on `nodes` if they are given.

    Return None if that takes over `seconds`, or if the job is told to stop meanwhile.
    """
    bundles = [task.each] * task.actors
    labels: Any = [{"ray.io/node-id": node} for node in nodes] if nodes else None
    deadline = time.monotonic() + seconds
    group = ray.util.placement_group(bundles, task.placement.upper(), bundle_label_selector=labels)
    while not group.wait(timeout_seconds=1):
        if orders.order != "run" or time.monotonic() > deadline:
            ray.util.remove_placement_group(group)
            return None
    return group
