"""One attempt at a booster's job: the training loop, with a worker's orders and checkpoints."""

import time
import weakref
from collections.abc import Callable

import numpy as np

from coord import boosters
from coord.boosters import Fitted
from coord.schema import Result, TrainingPlan
from coord.storage import Matrix
from coord.training import halves
from coord.training.evaluation import Evaluation
from coord.training.loop import Loop
from coord.training.stopping import EarlyStopping
from workers.assignment import Orders, Report, TrainingTask
from workers.engines.checkpointing import Checkpoints

PRINT_SECONDS = 2.0


class Run:
    EVALUATION = Evaluation

    def __init__(self, task: TrainingTask, valid: dict[str, Matrix], orders: Orders) -> None:
        self.task, self.valid, self.threads = task, valid, task.threads
        self.training, job = task.plan.training, task.job
        self.name, self.params = boosters.for_job(self.training, job.config, task.devices)
        self.booster = boosters.module(self.name)
        self.start: bytes | None = None
        self.origin: Result | None = None
        self.resumed_from: int | None = None
        self.seed, patience = self._seed(0), boosters.patience(self.name, self.params)
        plan = self._with_class_weights()
        self.evaluation = self.EVALUATION(plan, valid, task.code_folders)
        pruning_threshold = job.pruning_threshold if self.evaluation.guide is plan else None
        self.stopping = EarlyStopping(job.budget, patience, pruning_threshold)
        self.checkpoints = Checkpoints(task)
        run = weakref.proxy(self)  # A cycle would keep its arrays and its model after the job.
        # Scoring can cost as much as a round, and a slow learner's loss moves slowly.
        is_paced = job.fold is not None or (task.plan.paced and job.config)
        most = patience // (8 if job.fold is None else 5) if patience and is_paced else 1
        self.loop = Loop(
            self.evaluation,
            self.stopping,
            interval=lambda rounds: min(most, 1 + rounds // 10),
            on_evaluation=lambda fitted: run._on_evaluation(fitted),
            is_interrupted=lambda: orders.order != "run",
        )
        self._next_print = time.monotonic() + PRINT_SECONDS

    def _with_class_weights(self) -> TrainingPlan:
        """Return the plan with this trial's class weights, which its configuration may set."""
        plan, classes = self.task.plan, self.training.data.classes
        if not classes:
            return plan
        rows = next(iter(self.valid.values()))
        sizes = np.bincount(rows.y.astype(np.intp), rows.weight, classes)
        fixed = self.training.boosters[self.name].params
        own = boosters.class_weights(self.name, self.params, sizes)
        if own == boosters.class_weights(self.name, fixed, sizes):
            return plan
        return plan.model_copy(update={"class_weights": own})

    def _seed(self, start: int) -> int:
        job = self.task.job
        return boosters.job_seed(self.task.plan.search.seed, job.trial or 0, start, job.fold)

    def newest(self) -> tuple[Result, bytes, int] | None:
        can_resume = boosters.info(self.name).can_resume(self.params)
        return self.checkpoints.newest() if can_resume else None

    def find_start(self) -> None:
        if newest := self.newest():
            result, content, self.resumed_from = newest
            self.resume(result, content)

    def resume(self, result: Result, content: bytes) -> None:
        self.origin, self.start, self.seed = result, content, self._seed(result.rounds)
        stopping = self.stopping
        stopping.rounds, stopping.best_round = result.rounds, result.best_round
        stopping.best_loss = self.evaluation.loss_of(result.value, result.metrics)
        stopping.converged = result.converged

    def _on_evaluation(self, fitted: Callable[[], Fitted]) -> None:
        if (now := time.monotonic()) >= self._next_print and self.evaluation.values:
            self._next_print, (rounds, value) = now + PRINT_SECONDS, self.evaluation.values[-1]
            print(f"round {rounds}: {self.task.plan.metric} {value:.6g}", flush=True)
        if now >= self.checkpoints.due and self.stopping.rounds_left and self.stopping.best_round:
            self.checkpoint(fitted())

    def checkpoint(self, fitted: Fitted) -> None:
        self.checkpoints.write(self.result(fitted), fitted.save())

    @property
    def _is_exact(self) -> bool:
        """Linear leaves are bounded when a model predicts, and not while it trains."""
        is_linear = any(map(self.params.get, boosters.info(self.name).NEEDS_FINITE))
        return self.booster.PREDICTS_EXACTLY and not is_linear

    def result(self, fitted: Fitted) -> Result:
        plan, origin, best = self.task.plan, self.origin, self.stopping.best_round
        if not best:
            raise ArithmeticError(f"{plan.metric} was never finite")
        if origin and best == origin.best_round:
            scores = origin.metrics
        else:
            scores = self.evaluation.scores(fitted, best, self._is_exact)
        predictions = self.evaluation.best_predictions
        is_chosen = len(predictions) and self.task.job.fold is None and plan.space
        rows, code = next(iter(self.valid.values())), self.task.code_folders
        parts = halves.scores(plan, rows, predictions, code) if is_chosen else []
        return Result(
            halves=parts or (origin.halves if origin else []),
            value=scores[next(iter(self.valid))][plan.metric],
            metrics=scores,
            rounds=self.stopping.rounds,
            best_round=best,
            converged=self.stopping.converged,
            cut=self.stopping.rounds_left > 0,
            row_seconds=self.evaluation.row_seconds(fitted, best) if plan.ensemble > 1 else 0,
            curve=self.evaluation.curve(),
            starts=[*origin.starts, origin.rounds] if origin else [],
        )

    def report(self, result: Result, content: Callable[[int | None], bytes]) -> Report:
        result = self.checkpoints.keep(result, content, self.evaluation.best_predictions)
        return Report(result, resumed_from=self.resumed_from)
