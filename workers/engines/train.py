"""Train a configuration on one fold or on all, and score it on the held-out rows."""

import time

import numpy as np

from coord.boosters import Fitted, folds
from coord.portable.ensemble import Member
from coord.schema import TrialResult
from coord.schema.jobs import Parent
from coord.training.halves import CrossFitted
from workers.assignment import Orders, Report, ScoredTask
from workers.engines import distributed, inputs, predictions
from workers.engines.inputs import Inputs
from workers.engines.run import Run


def execute(task: ScoredTask, orders: Orders) -> Report:
    if task.job.parent and task.job.parent.result.converged:
        return _carry_over(task.job.parent)
    inputs.load(task)
    began = time.perf_counter()
    given = inputs.for_trial(task)

    def train(trainer: distributed.Trainer, is_again: bool) -> tuple[Run, Fitted]:
        run = Run(given.task, given.valid, orders, given.features)
        run.find_start(is_again)
        return run, run.loop.run(trainer.start(run.name, run.params, run.start, run.seed))

    name, _ = task.plan.training.choose(task.job.config)
    (run, fitted), actors_seconds = distributed.trained(given.share, name, orders, train)
    booster_seconds = time.perf_counter() - began - run.loop.own_seconds
    if run.stopping.rounds_left and orders.order in ("pause", "lost"):
        if orders.order == "pause":
            run.checkpoint(fitted)
        return Report(released="returned")
    result = run.checkpoints.keep(run.result(fitted), fitted.save)
    if run.checkpoints.may_ship(result):
        result = _as_candidate(task, given, run, fitted, result)
    return Report(
        result,
        resumed_from=run.resumed_from,
        booster_seconds=booster_seconds,
        cpu_seconds=actors_seconds,
    )


def _carry_over(parent: Parent) -> Report:
    """A trial that has stopped improving has the same result at any budget."""
    result = parent.result.model_copy(update={"model": None, "has_predictions": False})
    return Report(result, resumed_from=parent.budget)


def _as_candidate(
    task: ScoredTask, given: Inputs, run: Run, fitted: Fitted, result: TrialResult
) -> TrialResult:
    """Store and measure what a selection needs, so that it has no model to load."""
    assert result.model
    member = Member(run.name, 1, fitted, result.best_round, given.expansion)
    arrays = _held_out_predictions(run, fitted, result.best_round)
    changes: dict[str, object] = {"has_predictions": True}
    if task.job.fold is None:
        changes["bulk_row_seconds"] = run.evaluation.row_seconds(fitted, result.best_round)
    else:
        # Many folds' models ship, and the end of the study must take a time that can be planned.
        arrays |= predictions.of_other_sets(task, member)
    predictions.write(task, result.model, arrays)
    return result.model_copy(update=changes)


def _held_out_predictions(run: Run, fitted: Fitted, rounds: int) -> dict[str, np.ndarray]:
    held = run.evaluation.best_predictions
    if not len(held):  # Its best round was before it resumed.
        held = folds.predict(fitted, run.held_out, rounds)
    arrays = {predictions.HELD: held}
    # What an earlier attempt knew of each half's rounds is gone.
    if isinstance(run.evaluation, CrossFitted) and not run.origin:
        arrays[predictions.UNBIASED] = run.evaluation.unbiased()
    return arrays
