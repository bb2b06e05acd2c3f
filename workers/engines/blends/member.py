"""Train one member of a blend on one fold, or again on all rows."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from coord import boosters
from coord.boosters import Fitted, folds
from coord.features import expansion
from coord.features.expansion import Expansion
from coord.schema import Config, DataPlan, Result
from coord.schema.recipes import Wanted
from coord.storage import Matrix, NotStored, Store, checkpoints, matrices
from coord.training.generation import Generator
from coord.training.halves import CrossFitted
from workers.assignment import Orders, Report, TrainingTask
from workers.engines import data, refit_check
from workers.engines.run import Run

TIMED_ROWS = 5


@dataclass(frozen=True)
class _Prepared:
    task: TrainingTask  # Its plan has the member's columns.
    train: Matrix
    expansion: Expansion | None = None
    key: str | None = None

    def expanded(self, rows: Matrix) -> Matrix:
        x, margin = (
            self.expansion.apply(rows.x, rows.margin) if self.expansion else (rows.x, rows.margin)
        )
        return replace(rows, x=x, margin=margin, fold=None)


class _FoldRun(Run):
    EVALUATION = CrossFitted
    evaluation: CrossFitted
    features: str | None = None

    def find_start(self) -> None:
        """A checkpoint fits only the features that it was trained on."""
        if (newest := self.newest()) and newest[0].features == self.features:
            result, content, self.resumed_from = newest
            self.resume(result, content)

    def result(self, fitted: Fitted) -> Result:
        return super().result(fitted).model_copy(update={"features": self.features})


def execute(task: TrainingTask, orders: Orders) -> Report:
    began, plan = time.perf_counter(), task.plan.training.data
    tables = data.tables(data.store_at(task.store), plan)
    if task.job.fold is None:
        last = _fold_rows(tables, plan, max(0, plan.folds - 1))
        return _refit(task, _prepared(task, _all_rows(tables, plan), last), orders, began)
    train, held = _fold_rows(tables, plan, task.job.fold)
    prepared = _prepared(task, train, (train, held))
    plain, held = held, prepared.expanded(held)
    run = _FoldRun(prepared.task, {plan.valid[0][0]: held}, orders)
    run.features = prepared.key
    run.find_start()
    binned = boosters.bin(run.name, run.training, run.params, [prepared.train, held], task.threads)
    fit = boosters.start(run.name, run.params, [binned], run.start, task.threads, run.seed)
    fitted = run.loop.run(fit)
    seconds = time.perf_counter() - began - run.loop.own_seconds
    if run.stopping.rounds_left and orders.order in ("pause", "lost"):
        if orders.order == "pause":
            run.checkpoint(fitted)
        return Report(released="returned")
    result = run.result(fitted)
    if run.origin:  # What the earlier attempt knew of its rounds is gone.
        best = unbiased = fitted.predict(held.x, result.best_round, held.margin)
    else:
        best, unbiased = run.evaluation.best_predictions, run.evaluation.unbiased()

    def predict(x: np.ndarray, margin: np.ndarray | None) -> np.ndarray:
        x, margin = prepared.expansion.apply(x, margin) if prepared.expansion else (x, margin)
        return fitted.predict(x, result.best_round, margin)

    if not task.job.fold:
        result = result.model_copy(update={"row_seconds": row_seconds(predict, plain, TIMED_ROWS)})
    report = run.report(result, fitted.save)
    assert report.result
    _predict(task, prepared, fitted, report.result, {"held": best, "unbiased": unbiased})
    return replace(report, booster_seconds=seconds)


def row_seconds(predict: Callable[..., np.ndarray], rows: Matrix, count: int) -> float:
    """The median for one row at a time."""
    times = []
    for at in range(count):
        row, began = rows.take(slice(place := at % len(rows.y), place + 1)), time.perf_counter()
        predict(row.x, row.margin)
        times.append(time.perf_counter() - began)
    return float(f"{np.median(times):.3g}")


def _fold_rows(tables: data.Tables, plan: DataPlan, fold: int) -> tuple[Matrix, Matrix]:
    """The rows to train on, and those to stop by."""
    train = tables.train
    if train.fold is None:
        return train, tables.validation
    return folds.trained_on(train, fold, plan.ordered, plan.spans), train.take(train.fold == fold)


def _all_rows(tables: data.Tables, plan: DataPlan) -> Matrix:
    """The rows that a refit trains on."""
    if tables.train.fold is None:
        return tables.train.joined(tables.validation)
    return tables.train.take(slice(*plan.spans[-1])) if plan.spans else tables.train


@lru_cache(256)
def _rankings(train: str, valid: str, fold: int | None, rows: int) -> dict[str, list[int]]:
    return {}


def _prepared(task: TrainingTask, train: Matrix, split: tuple[Matrix, Matrix]) -> _Prepared:
    if not (wanted := Wanted.of(task.job.config)):
        return _Prepared(task, train)
    training = task.plan.training
    rankings = _rankings(
        training.data.train, training.data.valid[0][1], task.job.fold, len(train.y)
    )
    expanded = Generator(training, train, split, rankings, task.threads).expand(wanted)
    content = expanded.expansion.save()
    key = checkpoints.features(task.study, task.job.id, content)
    data.store_at(task.store).write(key, content)
    task = replace(task, plan=task.plan.model_copy(update={"training": expanded.training}))
    return _Prepared(task, expanded.rows, expanded.expansion, key)


def _refit(task: TrainingTask, prepared: _Prepared, orders: Orders, began: float) -> Report:
    """Its budget is its rounds. No rows are left to score it, so it keeps its trial's value."""
    job, training = task.job, prepared.task.plan.training
    assert job.parent
    name, params = boosters.for_job(training, job.config, task.devices)
    binned = boosters.bin(name, training, params, [prepared.train], task.threads)
    seed = boosters.job_seed(task.plan.search.seed, job.trial or 0, 0, job.fold)
    fit, rounds = boosters.start(name, params, [binned], None, task.threads, seed), 0
    is_cut = False
    while rounds < job.budget and not is_cut and fit.step():
        rounds, is_cut = rounds + 1, orders.order == "stop"
        if orders.order == "lost":
            return Report(released="returned")
    seconds, rounds = time.perf_counter() - began, max(1, rounds)
    content = fit.fitted.save(rounds)
    key = checkpoints.model(task.study, job.id, task.attempt, rounds, content)
    data.store_at(task.store).write(key, content)
    changes: Config = {"model": key, "features": prepared.key, "starts": [], "cut": is_cut}
    changes |= {"rounds": rounds, "best_round": rounds}
    own = refit_check.Checked(fit.fitted, rounds, prepared.expansion)
    changes["refit_refused"] = refit_check.is_refused(task, own, _scored_models(task))
    result = job.parent.result.model_copy(update=changes)
    _predict(task, prepared, fit.fitted, result, {})
    return Report(result, booster_seconds=seconds)


def _scored_models(task: TrainingTask) -> list[refit_check.Checked]:
    """Load the folds' models that a refit is checked by. A damaged one is left out."""
    store, found = data.store_at(task.store), []
    for one in task.job.members:
        with suppress(NotStored):
            fitted = boosters.load(one.booster, store.read(str(one.result.model)), task.threads)
            generated = None
            if one.result.features:
                generated = expansion.load(store.read(one.result.features))
            found.append(refit_check.Checked(fitted, one.result.best_round, generated))
    return found


def _predict(
    task: TrainingTask,
    prepared: _Prepared,
    fitted: Fitted,
    result: Result,
    own: dict[str, np.ndarray],
) -> None:
    """The other sets are predicted now, so that the end of the study has no model to load."""
    store, plan = data.store_at(task.store), task.plan.training.data
    for _, digest in others(plan):
        rows = prepared.expanded(other_rows(store, digest))
        own[digest] = fitted.predict_in_bulk(rows.x, result.best_round, rows.margin)
    store.write(checkpoints.member_predictions(str(result.model)), matrices.arrays_file(own))


def others(plan: DataPlan) -> list[tuple[str, str]]:
    """The sets that are only scored, each with its hash."""
    return [*plan.valid[1:], *([("test", plan.test)] if plan.test else [])]


@lru_cache(4)
def other_rows(store: Store, digest: str) -> Matrix:
    return data.matrix(store, digest)
