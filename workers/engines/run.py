"""One attempt at a trial's job: the training loop, with a worker's orders and checkpoints."""

import time
import weakref
from collections.abc import Callable

import numpy as np

from coord import boosters
from coord.boosters import Fitted
from coord.schema import TrainingPlan, TrialResult
from coord.storage import Matrix
from coord.training import halves
from coord.training.evaluation import Evaluation
from coord.training.loop import Loop
from coord.training.stopping import EarlyStopping, fold_patience_share
from workers.assignment import Orders, ScoredTask
from workers.engines import gpus
from workers.engines.checkpointing import Checkpoints

PRINT_SECONDS = 2.0
# Scoring can cost as much as a round, and a slow learner's loss moves slowly. So these jobs are
# scored only so many times within their patience.
FOLD_SCORINGS, PACED_SCORINGS = 5, 8
EARLY_ROUNDS = 10  # Before that, the gap between two scorings grows by one in this many rounds.


class Run:
    def __init__(
        self,
        task: ScoredTask,
        valid: dict[str, Matrix],
        orders: Orders,
        features: str | None = None,
    ) -> None:
        """`features` is the key of the generated features that its rows have."""
        self.task, self._valid, self._features = task, valid, features
        self.held_out = next(iter(valid.values()))
        self.name, self.params = boosters.for_job(
            task.plan.training, task.job.config, gpus.usable(task)
        )
        self.checkpoints = Checkpoints(task)

        # Where it resumes from, if it does.
        self.start: bytes | None = None
        self.origin: TrialResult | None = None
        self.resumed_from: int | None = None
        self.seed = self._seed(start=0)

        plan = self._with_class_weights()
        patience = boosters.patience(self.name, self.params)
        # Without a patience, a model's last round is its best, so no rows choose one.
        evaluation = halves.CrossFitted if patience and task.job.fold is not None else Evaluation
        self.evaluation = evaluation(plan, valid, task.code_folders)
        stops_by_own_metric = self.evaluation.guide is plan
        pruning_threshold = task.job.pruning_threshold if stops_by_own_metric else None
        self.stopping = EarlyStopping(task.job.budget, patience, pruning_threshold)
        if task.job.fold is not None:
            self.stopping.patience_share = fold_patience_share(self.params)

        longest_gap = self._longest_gap(patience)
        run = weakref.proxy(self)  # A cycle would keep its arrays and its model after the job.
        self.loop = Loop(
            self.evaluation,
            self.stopping,
            interval=lambda rounds: min(longest_gap, 1 + rounds // EARLY_ROUNDS),
            on_evaluation=lambda fitted: run._on_evaluation(fitted),
            is_interrupted=lambda: orders.order != "run",
        )
        self._next_print = time.monotonic() + PRINT_SECONDS

    def find_start(self, is_again: bool = False) -> None:
        """Resume from an earlier attempt's checkpoint or the rung below's, if there is one."""
        if not boosters.kind(self.name).can_resume(self.params):
            return
        checkpoint = self.checkpoints.newest(is_again)
        # A model fits only the features that it was trained on.
        if checkpoint and checkpoint.result.features == self._features:
            self.resumed_from = checkpoint.resumed_from
            self.resume(checkpoint.result, checkpoint.content)

    def resume(self, result: TrialResult, content: bytes) -> None:
        self.origin, self.start = result, content
        self.seed = self._seed(start=result.rounds)
        self.stopping.rounds = result.rounds
        self.stopping.best_round = result.best_round
        self.stopping.best_loss = self.evaluation.loss_of(result.value, result.metrics)
        self.stopping.converged = result.converged

    def checkpoint(self, fitted: Fitted) -> None:
        self.checkpoints.write(self.result(fitted), fitted.save())

    def result(self, fitted: Fitted) -> TrialResult:
        metric, origin, best_round = self.task.plan.metric, self.origin, self.stopping.best_round
        if not best_round:
            raise ArithmeticError(f"{metric} was never finite")
        if origin and best_round == origin.best_round:
            scores = origin.metrics
        else:
            is_exact = boosters.predicts_exactly(self.name, self.params)
            scores = self.evaluation.scores(fitted, best_round, is_exact)
        return TrialResult(
            value=scores[next(iter(self._valid))][metric],
            metrics=scores,
            halves=self._halves(),
            rounds=self.stopping.rounds,
            best_round=best_round,
            converged=self.stopping.converged,
            cut=self.stopping.rounds_left > 0,
            curve=self.evaluation.curve(),
            starts=[*origin.starts, origin.rounds] if origin else [],
            features=self._features,
        )

    def _halves(self) -> list[float]:
        """Score each half of the validation set, which shows what choosing a trial flatters."""
        task, predictions = self.task, self.evaluation.best_predictions
        scores: list[float] = []
        if len(predictions) and task.job.fold is None and task.plan.space:
            scores = halves.scores(task.plan, self.held_out, predictions, task.code_folders)
        if not scores and self.origin:
            return self.origin.halves
        return scores

    def _longest_gap(self, patience: int | None) -> int:
        """Return the most rounds between two scorings."""
        job = self.task.job
        if patience and job.fold is not None:
            return patience // FOLD_SCORINGS
        if patience and self.task.plan.paced and job.config:
            return patience // PACED_SCORINGS
        return 1

    def _with_class_weights(self) -> TrainingPlan:
        """Return the plan with this trial's class weights, which its configuration may set."""
        plan, classes = self.task.plan, self.task.plan.training.data.classes
        if not classes:
            return plan
        sizes = np.bincount(self.held_out.y.astype(np.intp), self.held_out.weight, classes)
        fixed = plan.training.boosters[self.name].params
        weights = boosters.class_weights(self.name, self.params, sizes)
        if weights == boosters.class_weights(self.name, fixed, sizes):
            return plan
        return plan.model_copy(update={"class_weights": weights})

    def _seed(self, start: int) -> int:
        job = self.task.job
        return boosters.job_seed(self.task.plan.search.seed, job.trial or 0, start, job.fold)

    def _on_evaluation(self, fitted: Callable[[], Fitted]) -> None:
        now = time.monotonic()
        if now >= self._next_print and self.evaluation.values:
            self._next_print = now + PRINT_SECONDS
            rounds, value = self.evaluation.values[-1]
            print(f"round {rounds}: {self.task.plan.metric} {value:.6g}", flush=True)
        if now >= self.checkpoints.due and self.stopping.rounds_left and self.stopping.best_round:
            self.checkpoint(fitted())
