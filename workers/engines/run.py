"""One attempt at training a booster: where it starts, when it stops and what it keeps."""

import json
import math
import time
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from coord import boosters
from coord.base import environment
from coord.base.record import require_format
from coord.boosters import Fit, Fitted, folds, patience
from coord.metrics.scoring import Scorer
from coord.schema.events import Result
from coord.state import shortlist
from coord.storage import checkpoints, matrices
from coord.storage.matrices import Matrix
from coord.storage.store import NotStored
from workers.assignment import Assignment, Orders, Report
from workers.engines import data

PROGRESS_FORMAT = 1
# A job gives up if, at its recent pace, this many times its rounds would not reach its rival.
HOPE = 2
TIMED_ROWS = 200
CURVE_POINTS = 16
PRINT_SECONDS = 2.0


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
        self._scorers = [Scorer(task.plan, rows, task.code_folders) for rows in valid.values()]
        self._last_checkpoint: str | None = None
        self._patience = patience(self.name, self.params)
        self._next_look = 0
        self._curve: list[tuple[int, float]] = []  # The best loss after each look.
        self._looks: list[tuple[int, float]] = []
        self._next_print = time.monotonic() + PRINT_SECONDS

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
        job, start = self.task.job, self.origin.rounds if self.origin else 0
        return boosters.seed([self.task.plan.search.seed, job.trial or 0, start])

    def boost(self, fit: Fit) -> Fitted:
        def predict() -> np.ndarray:
            return fit.predict()[0]

        while fit.step():
            if self.after_round(predict, lambda: fit.fitted) or not self.rounds_left:
                return fit.fitted
        self.converge(predict)
        return fit.fitted

    def after_round(self, predict: Callable[[], np.ndarray], fitted: Callable[[], Fitted]) -> bool:
        """`predict` gives the predictions for the steering set. True if training should stop."""
        self.rounds += 1
        is_told = self.orders.order != "run"
        if self.rounds >= self._next_look or not self.rounds_left or is_told:
            predictions = predict()
            began = time.perf_counter()
            self._look(predictions)
            if self.rounds_left and self.best_round and time.monotonic() >= self.next_checkpoint:
                self.checkpoint(fitted())
            self.own_seconds += time.perf_counter() - began
        return self.converged or is_told

    def converge(self, predict: Callable[[], np.ndarray]) -> None:
        """The booster has nothing more to learn."""
        self._look(predict())
        self.converged = True

    def _look(self, predictions: np.ndarray) -> None:
        value = self._scorers[0].value(predictions)
        loss = self.task.plan.loss(value)
        if math.isfinite(value):
            self._looks.append((self.rounds, value))
        if (now := time.monotonic()) >= self._next_print:
            self._next_print = now + PRINT_SECONDS
            print(f"round {self.rounds}: {self.task.plan.metric} {value:.6g}", flush=True)
        if loss < self._best_loss or (self._patience is None and math.isfinite(loss)):
            self._best_loss, self.best_round = loss, self.rounds
            self._best_predictions = predictions.astype(np.float64)
        is_flat = self.rounds - self.best_round >= (self._patience or math.inf)
        self.converged = is_flat or self._is_hopeless()
        if self.task.plan.paced and self.task.job.config and self._patience:
            # Scoring can cost as much as a round, and a slow learner's loss moves slowly.
            self._next_look = self.rounds + min(self._patience // 8, 1 + self.rounds // 10)

    def _is_hopeless(self) -> bool:
        """Gains shrink as training goes on, so a straight line flatters the job."""
        rival = self.task.job.rival
        if rival is None or self._patience is None or not self.rounds_left:
            return False
        self._curve.append((self.rounds, self._best_loss))
        since = self.rounds - max(self._patience // 2, self.rounds // 4)
        if not (index := bisect_left(self._curve, (since + 1,))):
            return False
        then, was = self._curve[index - 1]
        pace = (was - self._best_loss) / (self.rounds - then)
        return self._best_loss - pace * min(self.rounds_left, HOPE * self.rounds) > rival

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
                predictions = self._best_predictions
                # XGBoost's running sums are 32-bit, and drift from what the saved model predicts.
                if index or self.name == "xgboost" or matrix.fold is not None:
                    predictions = folds.predict(fitted, matrix, self.best_round)
                if not index:
                    self._best_predictions = predictions
                scores[name] = self._scorers[index].all(predictions)
        return Result(
            value=scores[next(iter(self.valid))][self.task.plan.metric],
            metrics=scores,
            rounds=self.rounds,
            best_round=self.best_round,
            converged=self.converged,
            cut=self.rounds_left > 0,
            row_seconds=self._row_seconds(fitted) if self.task.plan.ensemble > 1 else 0,
            curve=self._learning_curve(),
            starts=[*self.origin.starts, self.origin.rounds] if self.origin else [],
        )

    def _learning_curve(self) -> list[tuple[int, float]]:
        """Closer together at the start, where it bends."""
        steps = (step / (CURVE_POINTS - 1) for step in range(CURVE_POINTS) if self._looks)
        places = sorted({round(len(self._looks) ** step) - 1 for step in steps})
        return [(self._looks[i][0], float(f"{self._looks[i][1]:.6g}")) for i in places]

    def save(self, result: Result, content: bytes) -> Result:
        key = checkpoints.model(*self._job, self.task.attempt, result.rounds)
        self.store.write(key, content)
        return result.model_copy(update={"model": key})

    def report(self, result: Result, content: Callable[[int | None], bytes]) -> Report:
        """Keep the model only if the trial may go on, or the study may end with it.

        `content` gives the model's first rounds, or all of them for None.
        """
        job, plan = self.task.job, self.task.plan
        loss = plan.loss(result.value)
        may_go_on = not result.converged and job.budget < plan.search.max_budget
        may_go_on &= job.rival is None or loss < job.rival
        may_be_used = job.bar is None or loss < job.bar or shortlist.is_always_kept(plan, job)
        result = result.model_copy(update={"model": None})
        if job.kind == "search" and (may_go_on or may_be_used):
            result = self.save(result, content(None if may_go_on else result.best_round))
            if plan.ensemble > 1 and len(self._best_predictions):
                key = checkpoints.predictions(str(result.model))
                self.store.write(key, matrices.predictions_file(self._best_predictions))
        elif self._last_checkpoint:
            self.store.remove(checkpoints.progress(*self._job))
            self.store.remove(self._last_checkpoint)
        return Report(result, resumed_from=self.resumed_from)

    def _row_seconds(self, fitted: Fitted) -> float:
        rows = next(iter(self.valid.values())).x[:TIMED_ROWS]
        began = time.perf_counter()
        fitted.predict(rows, self.best_round)
        return (time.perf_counter() - began) / len(rows)
