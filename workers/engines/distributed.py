"""Train one job on several Ray actors.

Every actor reads its share of train and all of the validation sets. Their models are the same
after each round, so they stop together without a word. The first one writes the checkpoints.
"""

import math
import threading
import time
import uuid
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

import ray
import xgboost_ray
from ray.util.placement_group import PlacementGroup
from xgboost_ray.session import get_actor_rank

from coord import boosters
from coord.errors import CoordError
from coord.schema import Result
from coord.storage import StoreError
from workers import cluster, compat
from workers.assignment import Orders, Report, TrainingTask
from workers.engines import data
from workers.engines.run import Run

PLACEMENT_SECONDS = 60
# A stopped job reports its last checkpoint, so they come more often than in one actor.
CHECKPOINT_SECONDS = 3


def execute(task: TrainingTask, orders: Orders) -> Report:
    run = _run(task)
    if run.training.data.rows < task.actors:
        raise CoordError(f"{task.actors} actors cannot share so few rows. Lower resources.actors.")
    run.find_start()
    group = ray.util.placement_group([task.each] * task.actors, task.placement.upper())
    share, training = Share(task), Future[tuple[Result, bytes, float]]()
    try:
        deadline = time.monotonic() + PLACEMENT_SECONDS
        while not group.wait(0.25):
            if orders.order != "run" or time.monotonic() > deadline:
                return Report(released="returned", error="Ray could not place the actors.")
        thread = threading.Thread(target=_train, args=(run, share, group, training), daemon=True)
        thread.start()
        while thread.is_alive():
            thread.join(0.25)
            if orders.order in ("pause", "lost"):
                return Report(released="returned")
            if orders.order == "stop" and thread.is_alive() and (report := _so_far(run)):
                return report
        if error := training.exception():
            return _failure(error, share, boosters.distributed(run.name).ERROR)
        result, content, cpu_seconds = training.result()
        return replace(run.report(result, lambda _: content), cpu_seconds=cpu_seconds)
    finally:
        ray.util.remove_placement_group(group)


def _run(task: TrainingTask) -> Run:
    cluster.restore_home()
    store = data.store_at(task.store)
    valid = {name: data.matrix(store, digest) for name, digest in task.plan.training.data.valid}
    return Run(task, valid, Orders())


def _so_far(run: Run) -> Report | None:
    # There is none if a newer checkpoint has just replaced the one that the progress names.
    progress = run.checkpoints.progress()
    content = progress and run.checkpoints.read(progress)
    return run.report(progress, lambda _: content) if progress and content else None


def _failure(error: BaseException, share: "Share", kind: type[Exception]) -> Report:
    """When one actor dies the others fail too, so the error alone cannot tell."""
    try:
        ray.get([actor.pid.remote() for actor in share.actors], timeout=10)
    except ray.exceptions.RayError:
        return Report(released="crashed", error="One of its actors died.")
    while error.__cause__:
        error = error.__cause__
    text = str(error)
    if isinstance(error, StoreError) or StoreError.__name__ in text:
        return Report(released="store", error=text.strip().splitlines()[-1])
    booster_said = [line for line in text.splitlines() if f"{kind.__name__}:" in line]
    return Report(error=boosters.brief(Exception((booster_said or text.strip().splitlines())[-1])))


class Share(xgboost_ray.RayDMatrix):
    """Stands in for the data: each actor reads its own row groups from the store."""

    distributed = has_label = True
    loaded = False
    enable_categorical = True

    def __init__(self, task: TrainingTask) -> None:
        self._uid, self._task = uuid.uuid4().int, task
        self.actors: list[Any] = []

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "actors": []}

    def assign_shards_to_actors(self, actors: list[Any]) -> None:
        self.actors = list(actors)

    def get_data(self, rank: int, num_actors: int) -> dict[str, Any]:
        training = self._task.plan.training
        cluster.restore_home()
        rows = data.share(data.store_at(self._task.store), training.data.train, rank, num_actors)
        name, params = training.choose(self._task.job.config)
        rows = boosters.scaling_of(name, training, params).rows(rows)
        return boosters.distributed(name).shard(training, params, rows)

    def _nothing_to_do(self, *_: Any, **__: Any) -> None:
        pass

    assert_enough_shards_for_actors = unload_data = update_matrix_properties = _nothing_to_do


def _in_actor(task: TrainingTask, origin: Result | None, start: bytes | None) -> Run:
    run = _run(task)
    if origin and start:
        run.resume(origin, start)
    run.checkpoints.interval = min(run.checkpoints.interval, CHECKPOINT_SECONDS)
    run.checkpoints.due = 0 if get_actor_rank() == 0 else math.inf
    return run


def _train(run: Run, share: Share, group: PlacementGroup, outcome: Future[Any]) -> None:
    task, booster, extras = run.task, boosters.distributed(run.name), dict[str, Any]()
    compat.use_placement_group(booster.library, group)
    compat.lighten_stop_event(xgboost_ray.util)
    ray_params = booster.library.RayParams(
        num_actors=task.actors,
        cpus_per_actor=task.threads,
        gpus_per_actor=task.each.get("GPU", 0),
        resources_per_actor={k: v for k, v in task.each.items() if k not in ("CPU", "GPU")},
        checkpoint_frequency=2**31,  # Its checkpoints would not outlive this slot.
        verbose=False,
    )
    options = {"num_boost_round": run.stopping.rounds_left, "additional_results": extras}
    in_actor = partial(_in_actor, task, run.origin, run.start)
    try:
        trained = booster.train(run, in_actor, dtrain=share, ray_params=ray_params, **options)
        outcome.set_result((*trained, sum(map(sum, extras["callback_returns"]))))
    except BaseException as error:
        outcome.set_exception(error)
