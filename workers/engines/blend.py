"""Weigh a blend's members by their stored predictions. The final job scores the other sets too."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from coord.blending import expectation, margins, shipping, weights
from coord.blending.expectation import Score
from coord.blending.fitting import Fitted, Fitter
from coord.metrics import scoring
from coord.schema import Result, Task
from coord.schema.events import Blend, Candidate
from coord.storage import Damaged, Matrix, NotStored, Store, checkpoints, matrices
from workers.assignment import Orders, Report, TrainingTask
from workers.engines import data, member

HELD, UNBIASED = 0, 1
FINAL_SCORES, MOST_PAIRS = 30_000, 6  # The final job fits more halves where they are small.


def execute(task: TrainingTask, orders: Orders) -> Report:
    plan, job, store = task.plan, task.job, data.store_at(task.store)
    kind, is_final = plan.training.task, job.kind == "final"

    def stacked(one: Candidate, which: int) -> np.ndarray:
        return np.concatenate([_margins(store, key, kind)[which] for key in one.folds])

    offered = {one.trial: one for one in job.candidates if _is_whole(task, one)}
    if not offered:
        raise Damaged("The files of every trial are damaged. Submit the study with --replace.")
    each = {trial: stacked(one, UNBIASED) for trial, one in offered.items()}
    longest = max(each.values(), key=len)
    rows = data.tables(store, plan.training.data).validation.labels().take(slice(len(longest)))
    score = scoring.pooled(plan, task.code_folders)
    pairs = min(MOST_PAIRS, max(1, FINAL_SCORES // longest.size)) if is_final else 1
    fitter = Fitter(plan, rows, score)
    fitted = fitter.fit(each, pairs)
    held = {trial: stacked(offered[trial], HELD) for trial in fitted.weights}
    own = margins.predictions(kind, weights.blended(held, fitted.weights), fitted.calibration)
    round_trees = plan.training.data.classes if kind == "multiclass" else 1
    shipped = shipping.folds(fitted.weights, offered, round_trees)
    if is_final and (lost := [t for t in shipped if not _is_whole(task, offered[t], shipped[t])]):
        rest = [one for trial, one in offered.items() if trial not in lost]
        return execute(replace(task, job=job.model_copy(update={"candidates": rest})), orders)
    name = plan.training.data.valid[0][0]
    scores = {name: scoring.Scorer(plan, replace(rows, fold=None), task.code_folders).all(own)}
    for other, digest in member.others(plan.training.data) if is_final else ():
        scorer = scoring.Scorer(plan, member.other_rows(store, digest), task.code_folders)
        scores[other] = scorer.all(_predictions(task, digest, fitted, offered, shipped))
    value, untuned = scores[name][plan.metric], None
    unseen, bagging = fitted.unseen, 0.0
    if plan.metric in ("logloss", "rmse") and not plan.refit:
        models = {trial: len(folds) for trial, folds in shipped.items()}
        bagging = expectation.bagging_gain(fitter.ambiguity(each, fitted), fitted.weights, models)
    estimate = fitter.value(each, fitted)
    expected = expectation.expected(plan, rows, unseen, score, estimate, bagging)
    if job.untuned and _is_whole(task, job.untuned):
        untuned = _beside(rows, score, own, margins.predictions(kind, stacked(job.untuned, HELD)))
        theirs = margins.predictions(kind, stacked(job.untuned, UNBIASED))
        changes = {"untuned": _beside(rows, score, fitted.unseen, theirs)}
        expected = expected and expected.model_copy(update=changes)
    folds = [_known(score(rows.take(at), fitted.unseen[at])) for at in scoring.fold_slices(rows)]
    blend = Blend(
        weights=fitted.weights,
        shipped=shipped,
        calibration=fitted.calibration,
        folds=folds,
        untuned=untuned,
    )
    return Report(Result(value=value, metrics=scores, blend=blend, expected=expected))


def _is_whole(task: TrainingTask, one: Candidate, shipped: Sequence[int] | None = None) -> bool:
    """Its held-out predictions, or else all the files of the folds that are `shipped`."""
    store, training = data.store_at(task.store), task.plan.training
    try:
        for key in one.folds:
            _margins(store, key, training.task)
        for key in () if shipped is None else _models(one, shipped):
            digests = (digest for _, digest in member.others(training.data))
            matrices.read_arrays(store.read(checkpoints.member_predictions(key)), *digests)
            beside = store.sizes(key.rpartition("/")[0])
            for name in key, *(other for other in beside if other.endswith(".features")):
                store.read(name)
    except NotStored as error:
        print(f"Trial {one.trial} is left out of the blend. {error}", flush=True)
        return False
    return True


def _models(one: Candidate, shipped: Sequence[int]) -> list[str]:
    return [one.refit] if one.refit else [one.folds[fold] for fold in shipped]


@lru_cache(256)
def _margins(store: Store, model: str, task: Task) -> list[np.ndarray]:
    content = store.read(checkpoints.member_predictions(model))
    arrays = matrices.read_arrays(content, "held", "unbiased")
    return [margins.of(task, array.astype(np.float64)) for array in arrays]


def _predictions(
    task: TrainingTask,
    digest: str,
    fitted: Fitted,
    offered: dict[int, Candidate],
    shipped: dict[int, list[int]],
) -> np.ndarray:
    store, kind, each = data.store_at(task.store), task.plan.training.task, []
    for trial, weight in fitted.weights.items():
        models = _models(offered[trial], shipped[trial])
        for key in map(checkpoints.member_predictions, models):
            [found] = matrices.read_arrays(store.read(key), digest)
            each.append(weight / len(models) * margins.of(kind, found))
    return margins.predictions(kind, np.asarray(sum(each)), fitted.calibration)


def _beside(rows: Matrix, score: Score, ours: np.ndarray, theirs: np.ndarray) -> float | None:
    """Their score, moved by as much as ours differs between their rows and all rows."""
    shared = slice(min(len(ours), len(theirs)))
    some = rows.take(shared)
    return _known(score(some, theirs[shared]) + score(rows, ours) - score(some, ours[shared]))


def _known(value: float) -> float | None:
    return value if math.isfinite(value) else None
