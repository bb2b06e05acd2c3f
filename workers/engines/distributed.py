"""Train one job on several Ray actors. All use of xgboost_ray and lightgbm_ray is here.

Every actor reads its share of train and all of the validation sets. Their models are the same
after each round, so they stop together without a word. The first one writes the checkpoints.
"""

import math
import threading
import time
import uuid
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

import lightgbm
import lightgbm_ray
import ray
import xgboost
import xgboost_ray
from ray.util.placement_group import PlacementGroup
from xgboost_ray.session import get_actor_rank, put_queue

from coord import boosters
from coord.boosters.xgboost.training import Fitted, feature_types, load, running
from coord.errors import CoordError
from coord.schema.events import Result
from coord.storage.matrices import Matrix
from coord.storage.store import NotStored, StoreError
from workers import cluster
from workers.assignment import Assignment, Orders, Report
from workers.engines import data
from workers.engines.run import Run

PLACEMENT_SECONDS = 60
# A stopped job reports its last checkpoint, so they come more often than in one actor.
CHECKPOINT_SECONDS = 3


def execute(task: Assignment, orders: Orders) -> Report:
    run = _run(task)
    if run.training.data.rows < task.actors:
        raise CoordError(f"{task.actors} actors cannot share so few rows. Lower resources.actors.")
    run.find_start()
    # The libraries would keep their own group after a failure, and the next job would wait.
    group = ray.util.placement_group([task.each] * task.actors, task.placement.upper())
    share, training = Share(task), Future[tuple[Result, bytes, float]]()
    try:
        deadline = time.monotonic() + PLACEMENT_SECONDS
        while not group.wait(0.25):
            if orders.order != "run" or time.monotonic() > deadline:
                return Report(released="returned", error="Ray had no room for the actors.")
        thread = threading.Thread(target=_train, args=(run, share, group, training), daemon=True)
        thread.start()
        while thread.is_alive():
            thread.join(0.25)
            if orders.order in ("pause", "lost"):
                return Report(released="returned")
            if orders.order == "stop" and thread.is_alive() and (report := _so_far(run)):
                return report
        if error := training.exception():
            return _failure(error, share)
        result, content, cpu_seconds = training.result()
        return replace(run.report(result, lambda _: content), cpu_seconds=cpu_seconds)
    finally:
        ray.util.remove_placement_group(group)


def _run(task: Assignment) -> Run:
    assert task.plan.training
    cluster.restore_home()
    store = data.store_at(task.store)
    valid = {name: data.matrix(store, digest) for name, digest in task.plan.training.data.valid}
    return Run(task, valid, Orders())


def _so_far(run: Run) -> Report | None:
    progress = run.progress()
    try:
        content = run.store.read(progress.model) if progress and progress.model else None
    except NotStored:  # A newer one has just replaced it.
        return None
    return run.report(progress, lambda _: content) if progress and content else None


def _failure(error: BaseException, share: "Share") -> Report:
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
    booster_said = [
        line for line in text.splitlines() if "BoostError:" in line or "GBMError:" in line
    ]
    return Report(error=boosters.brief(Exception((booster_said or text.strip().splitlines())[-1])))


class Share(xgboost_ray.RayDMatrix):
    """Stands in for the data: each actor reads its own row groups from the store."""

    distributed = has_label = True
    loaded = False
    enable_categorical = True

    def __init__(self, task: Assignment) -> None:
        self._uid, self._task = uuid.uuid4().int, task
        self.actors: list[Any] = []

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "actors": []}

    def assign_shards_to_actors(self, actors: list[Any]) -> None:
        self.actors = list(actors)

    def get_data(self, rank: int, num_actors: int) -> dict[str, Any]:
        training = self._task.plan.training
        assert training
        cluster.restore_home()
        rows = data.share(data.store_at(self._task.store), training.data.train, rank, num_actors)
        types = feature_types(training, training.choose(self._task.job.config)[1])
        extras = {"weight": rows.weight, "base_margin": rows.margin, "feature_types": types}
        return {"data": rows.x, "label": rows.y, **extras}

    def _nothing_to_do(self, *_: Any, **__: Any) -> None:
        pass

    assert_enough_shards_for_actors = unload_data = update_matrix_properties = _nothing_to_do


@dataclass(frozen=True)
class _Brief:
    """All that an actor needs to set up its own `Run`."""

    task: Assignment
    origin: Result | None
    start: bytes | None

    def run(self) -> Run:
        run = _run(self.task)
        if self.origin and self.start:
            run.resume(self.origin, self.start)
        run.checkpoint_seconds = min(run.checkpoint_seconds, CHECKPOINT_SECONDS)
        run.next_checkpoint = 0 if get_actor_rank() == 0 else math.inf
        return run


def _train(run: Run, share: Share, group: PlacementGroup, outcome: Future[Any]) -> None:
    task, extras = run.task, dict[str, Any]()
    library = lightgbm_ray if run.name == "lightgbm" else xgboost_ray
    library.main._create_placement_group = lambda *_: group
    ray_params = library.RayParams(
        num_actors=task.actors,
        cpus_per_actor=task.threads,
        gpus_per_actor=task.each.get("GPU", 0),
        resources_per_actor={k: v for k, v in task.each.items() if k not in ("CPU", "GPU")},
        checkpoint_frequency=2**31,  # Its checkpoints would not outlive this slot.
        verbose=False,
    )
    options = {"num_boost_round": run.rounds_left, "additional_results": extras}
    brief = _Brief(task, run.origin, run.start)
    try:
        if library is lightgbm_ray:
            ray_params.allow_less_than_two_cpus = True
            model = library.train(
                {"brief": brief}, share, _LightGBMModel, ray_params=ray_params, **options
            )
            result, content = model.result, model.content
        else:
            booster = library.train(
                running(run.params, task.threads, run.seed),
                share,
                ray_params=ray_params,
                xgb_model=load(run.start).booster if run.start else None,
                callbacks=[_XGBoostWatch(brief)],
                **options,
            )
            result = Result.model_validate_json(booster.attr("result"))
            booster.set_attr(result=None)
            content = Fitted(booster).save()
        outcome.set_result((result, content, sum(map(sum, extras["callback_returns"]))))
    except BaseException as error:
        outcome.set_exception(error)


class _LightGBMModel:
    """In place of LGBMModel, which encodes labels anew in each share."""

    def __init__(self, brief: _Brief, **params: Any) -> None:
        keys = "machines", "local_listen_port", "num_machines", "time_out", "tree_learner"
        self._brief, self._network = brief, {key: params[key] for key in keys}
        self.evals_result_, self._other_params = dict[str, Any](), dict[str, Any]()

    def fit(self, x: Any, y: Any, sample_weight: Any, init_score: Any, **_: Any) -> None:
        try:
            run = self._brief.run()
            sets = [Matrix(x, y, sample_weight, init_score), next(iter(run.valid.values()))]
            params, threads = run.params | self._network, run.task.threads
            binned = run.booster.bin(run.training, params, sets, threads)
            fitted = run.boost(run.booster.start(params, binned, run.start, threads, run.seed))
            put_queue(time.process_time())
            self.result, self.content = run.result(fitted), fitted.save()
        except Exception as error:  # lightgbm_ray passes on no other kind.
            raise lightgbm.basic.LightGBMError(f"{type(error).__name__}: {error}") from error


class _XGBoostWatch(xgboost.callback.TrainingCallback):
    def __init__(self, brief: _Brief) -> None:
        self._brief = brief

    def before_training(self, model: Any) -> Any:
        self._run = run = self._brief.run()
        steering = [next(iter(run.valid.values()))]
        [self._valid] = run.booster.bin(run.training, run.params, steering, run.task.threads)
        return model

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        try:
            return self._run.after_round(
                lambda: model.predict(self._valid, validate_features=False), lambda: Fitted(model)
            )
        except StoreError as error:  # xgboost_ray passes on no other kind.
            raise xgboost.core.XGBoostError(f"{type(error).__name__}: {error}") from error

    def after_training(self, model: Any) -> Any:
        put_queue(time.process_time())
        model.set_attr(result=self._run.result(Fitted(model)).model_dump_json())
        return model


def _start_tracker(workers: int) -> tuple[Any, dict[str, Any]]:
    tracker = xgboost.tracker.RabitTracker(workers, ray.util.get_node_ip_address(), sortby="task")
    tracker.start()
    return tracker, dict(tracker.worker_args())


def _stop_tracker(tracker: Any) -> None:
    """It frees itself when the last reference goes."""


# xgboost_ray's own tracker calls an API that XGBoost 2.1 removed.
xgboost_ray.main._start_rabit_tracker = _start_tracker
xgboost_ray.main._stop_rabit_tracker = _stop_tracker
