"""The Ray actors that train a slot's jobs together. They stay connected, and keep their bins.

A job reserves its resources with a placement group, and the actors themselves hold none. So an
idle team is in nobody's way.
"""

import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import ray
from ray.util import scheduling_strategies as strategies

from coord import boosters
from coord.errors import CoordError
from coord.schema import BoosterName, Config
from workers import threads
from workers.assignment import Orders, Released, TrainingTask

PLACEMENT_SECONDS = 60
SAME_NODES_SECONDS = 1  # That a job waits for the nodes of the team that is warm.
IDLE_SECONDS = 120
PING_SECONDS = 10


class Trainer:
    """One actor. The boosters keep their connections by thread, so it has only one."""

    def __init__(self, rank: int) -> None:
        sys.modules.update(sklearn=None, pandas=None)  # type: ignore[call-overload]
        self._rank, self._params = rank, dict[str, Any]()
        self._job = ExitStack()

    def address(self, name: BoosterName) -> tuple[str, int]:
        boosters.distributed(name)  # So that all are ready when the first one listens.
        with socket.create_server((host := ray.util.get_node_ip_address(), 0)) as free:
            return host, free.getsockname()[1]

    def connect(self, name: BoosterName, meeting: Config) -> None:
        self._params = boosters.distributed(name).connect(meeting, self._rank)

    def start(self, share: Any, name: BoosterName, params: Config, *origin: Any) -> None:
        self._fit: Any = None
        self._job.close()
        self._job.enter_context(threads.allowed(share.task.threads))
        self._fit = share.start(name, params | self._params, *origin, self._rank)

    def step(self) -> bool:
        return bool(self._fit.step())

    def predict(self) -> Any:
        return self._if_first(self._fit.predict())

    def save(self) -> Any:
        return self._if_first(self._fit.fitted.save())

    def _if_first(self, answer: Any) -> Any:
        """The others work it out too, since a booster may ask them something meanwhile."""
        return None if self._rank else answer

    def cpu_seconds(self) -> float:
        return time.process_time()

    def pid(self) -> int:
        return os.getpid()


class Team:
    def __init__(self, booster: BoosterName, nodes: list[str], places: list[Config]) -> None:
        self.booster, self.nodes, self.is_broken = booster, nodes, False
        kind, same = ray.remote(Trainer), {"num_cpus": 0, "enable_task_events": False}
        self._actors: list[Any] = [
            kind.options(**same | place).remote(rank) for rank, place in enumerate(places)
        ]
        addresses, here = self.call("address", booster), ray.util.get_node_ip_address()
        meeting, self._tracker = boosters.distributed(booster).meeting(here, addresses)
        self.call("connect", booster, meeting)

    def call(self, method: str, *arguments: Any) -> list[Any]:
        """Each actor's answer. After one has failed, the others may wait for it without end."""
        calls = waiting = [getattr(actor, method).remote(*arguments) for actor in self._actors]
        try:
            while waiting:
                done, waiting = ray.wait(waiting)
                ray.get(done)
            return list(ray.get(calls))
        except ray.exceptions.RayError as error:
            failure = self._failure(error)
            self.disband()
            raise failure from None

    def _failure(self, error: Exception) -> Exception:
        """When one actor dies the others fail too, so the error alone cannot tell."""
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
        self.is_broken = True
        for actor in self._actors:
            ray.kill(actor)


class _Bench:
    """Where this slot's team waits for its next job."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Team, threading.Timer]] = []

    def put(self, team: Team) -> None:
        timer = threading.Timer(IDLE_SECONDS, self._clear)
        timer.daemon = True
        self._waiting.append((team, timer))
        timer.start()

    def _clear(self) -> None:
        if team := self.take():
            team.disband()

    def take(self) -> Team | None:
        with suppress(IndexError):
            team, timer = self._waiting.pop()
            timer.cancel()
            return team
        return None


_bench = _Bench()


@contextmanager
def placed(task: TrainingTask, booster: BoosterName, orders: Orders) -> Iterator[Team]:
    team, group = _bench.take(), None
    has_gpus = "GPU" in task.each  # Ray gives an actor its device only inside the group.
    is_alike = team and (team.booster, len(team.nodes)) == (booster, task.actors) and not has_gpus
    try:
        if team and is_alike and team.is_alive(SAME_NODES_SECONDS):
            group = _reserved(task, orders, SAME_NODES_SECONDS, team.nodes)
        if not group:
            if team:
                team.disband()
            if not (group := _reserved(task, orders, PLACEMENT_SECONDS)):
                raise Released("returned", "Ray could not place the actors.")
            table = ray.util.placement_group_table(group)["bundles_to_node_id"]
            nodes = [table[bundle] for bundle in range(task.actors)]
            inside = (_in_group(task, group, bundle) for bundle in range(task.actors))
            team = Team(booster, nodes, list(inside if has_gpus else map(_on_node, nodes)))
        assert team
        yield team
    finally:
        if group:
            ray.util.remove_placement_group(group)
        if team and not team.is_broken:
            _bench.put(team)


def _on_node(node: str) -> Config:
    return {"scheduling_strategy": strategies.NodeAffinitySchedulingStrategy(node, soft=False)}


def _in_group(task: TrainingTask, group: Any, bundle: int) -> Config:
    strategy = strategies.PlacementGroupSchedulingStrategy(group, bundle)
    return {"scheduling_strategy": strategy, "num_gpus": task.each["GPU"]}


def _reserved(
    task: TrainingTask, orders: Orders, seconds: float, nodes: list[str] | None = None
) -> Any:
    labels: Any = [{"ray.io/node-id": node} for node in nodes] if nodes else None
    bundles, deadline = [task.each] * task.actors, time.monotonic() + seconds
    group = ray.util.placement_group(bundles, task.placement.upper(), bundle_label_selector=labels)
    while not group.wait(1):
        if orders.order != "run" or time.monotonic() > deadline:
            ray.util.remove_placement_group(group)
            return None
    return group
