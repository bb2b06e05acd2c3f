"""One attempt at training a booster: where it starts, when it stops and what it keeps."""

import json
import math
import time
from collections.abc import Callable

import numpy as np

from coord import boosters, checkpoints, environment, metrics
from coord.boosters import Fitted
from coord.events import Result
from coord.matrices import Matrix
from coord.record import require_format
from coord.store import NotStored
from workers import data
from workers.assignment import Assignment, Orders, Report

PROGRESS_FORMAT = 1


class Run:
    """An engine trains `rounds_left` rounds on from `start`, and calls `after_round` on each."""

    def __init__(self, task: Assignment, valid: dict[str, Matrix], orders: Orders) -> None:
        assert task.plan.training
        self.task, self.training, self.valid, self.orders = task, task.plan.training, valid, orders
        self.store = data.store_at(task.store)
        self.name, chosen = self.training.choose(task.job.config)
        self.booster = boosters.module(self.name)
        self.params = self.booster.complete(self.training, chosen) | task.devices.get(self.name, {})
        self.start: bytes | None = None
        self.origin: Result | None = None
        self.resumed_from: int | None = None
        self.rounds = self.best_round = 0
        self.converged = False
        self.own_seconds = 0.0  # Spent in `after_round`, so not in the booster.
        self.checkpoint_seconds = environment.number("COORD_CHECKPOINT_SECONDS", 20)
        self.next_checkpoint = time.monotonic() + self.checkpoint_seconds
        self._best_loss, self._best_predictions = math.inf, np.empty(0)
        self._labels = next(iter(valid.values())).y
        self._score = metrics.METRICS[task.plan.metric].score
        self._last_checkpoint: str | None = None
        self._patience = patience(self.name, self.params)

    def find_start(self) -> None:
        """Go on from an earlier attempt's checkpoint, or else from the rung below."""
        parent = self.task.job.parent
        candidates = [(parent.result, parent.budget)] if parent else []
        if self.task.attempt > 1 and (progress := self.progress()):
            candidates.insert(0, (progress, progress.rounds))
        for result, budget in candidates:
            try:
                if result.model:
                    self.resume(result, self.store.read(result.model))
                    self.resumed_from = budget
                    return
            except NotStored:
                continue  # The job starts lower, and its `resumed_from` says so.

    def resume(self, result: Result, content: bytes) -> None:
        self.origin, self.start = result, content
        self.rounds, self.best_round = result.rounds, result.best_round
        self._best_loss, self.converged = self.task.plan.loss(result.value), result.converged

    def progress(self) -> Result | None:
        try:
            raw = json.loads(self.store.read(checkpoints.progress(*self._job)))
        except NotStored:
            return None
        require_format(raw["format"], PROGRESS_FORMAT, "A checkpoint")
        return Result.model_validate(raw["result"])

    @property
    def _job(self) -> tuple[str, str]:
        return self.task.study, self.task.job.id

    @property
    def rounds_left(self) -> int:
        return 0 if self.converged else self.task.job.budget - self.rounds

    @property
    def seed(self) -> int:
        """The same seed on resuming would replay the row samples of the first rounds."""
        job, start = self.task.job, self.origin.rounds if self.origin else 0
        entropy = [self.task.plan.search.seed, job.trial or 0, start]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1)

    def after_round(self, predictions: np.ndarray, fitted: Callable[[], Fitted]) -> bool:
        """Take the predictions for the steering set. True if training should stop."""
        began = time.perf_counter()
        self.rounds += 1
        loss = self.task.plan.loss(self._score(self._labels, predictions))
        if loss < self._best_loss or (self._patience is None and math.isfinite(loss)):
            self._best_loss, self.best_round = loss, self.rounds
            self._best_predictions = predictions.astype(np.float64)
        self.converged = self.rounds - self.best_round >= (self._patience or math.inf)
        if self.rounds_left and self.best_round and time.monotonic() >= self.next_checkpoint:
            self.checkpoint(fitted())
        self.own_seconds += time.perf_counter() - began
        return self.converged or self.orders.order != "run"

    def checkpoint(self, fitted: Fitted) -> None:
        result = self.save(self.result(fitted), fitted.save())
        progress = {"format": PROGRESS_FORMAT, "result": result.model_dump()}
        self.store.write(checkpoints.progress(*self._job), json.dumps(progress).encode())
        if self._last_checkpoint not in (None, result.model):
            self.store.remove(str(self._last_checkpoint))
        self._last_checkpoint = result.model
        self.next_checkpoint = time.monotonic() + self.checkpoint_seconds

    def result(self, fitted: Fitted) -> Result:
        if not self.best_round:
            raise ArithmeticError(f"{self.task.plan.metric} was never finite")
        if self.origin and self.best_round == self.origin.best_round:
            scores = self.origin.metrics
        else:
            scores = {}
            for index, (name, matrix) in enumerate(self.valid.items()):
                # XGBoost's running sums are 32-bit, and drift from what the saved model predicts.
                is_known = index == 0 and self.name == "lightgbm"
                predictions = (
                    self._best_predictions
                    if is_known
                    else fitted.predict(matrix.x, self.best_round)
                )
                scores[name] = metrics.score_all(self.training.task, matrix.y, predictions)
        return Result(
            value=scores[next(iter(self.valid))][self.task.plan.metric],
            metrics=scores,
            rounds=self.rounds,
            best_round=self.best_round,
            converged=self.converged,
            cut=self.rounds_left > 0,
        )

    def save(self, result: Result, content: bytes) -> Result:
        key = checkpoints.model(*self._job, self.task.attempt, result.rounds)
        self.store.write(key, content)
        return result.model_copy(update={"model": key})

    def report(self, result: Result, content: Callable[[], bytes]) -> Report:
        """Keep the model only if the trial may go on, or it may be the study's best."""
        job, plan = self.task.job, self.task.plan
        may_go_on = not result.converged and job.budget < plan.search.max_budget
        may_be_best = job.bar is None or plan.loss(result.value) < job.bar
        result = result.model_copy(update={"model": None})
        if job.kind == "search" and (may_go_on or may_be_best):
            result = self.save(result, content())
        elif self._last_checkpoint:
            self.store.remove(checkpoints.progress(*self._job))
            self.store.remove(self._last_checkpoint)
        return Report(result, resumed_from=self.resumed_from)


def patience(booster: str, params: dict[str, object]) -> int | None:
    """Rounds without a gain after which a job stops: more for a slow learner.

    None for DART, which rescales earlier trees, so that its first rounds are no model.
    """
    if "dart" in (params.get("boosting"), params.get("booster")) or params.get("rate_drop"):
        return None
    rate = float(str(params.get("learning_rate") or (0.1 if booster == "lightgbm" else 0.3)))
    return round(min(300, max(30, 4 / rate)))
