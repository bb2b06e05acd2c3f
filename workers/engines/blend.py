"""Weigh a blend's members by their stored predictions. The final job scores the other sets too."""

import math
from dataclasses import replace

import numpy as np

from coord.blending import expectation, margins, shipping, weights
from coord.blending.expectation import Score
from coord.blending.fitting import Fitted, Fitter
from coord.metrics import scoring
from coord.schema import Result
from coord.schema.events import Blend, Candidate
from coord.storage import Damaged, Matrix
from workers.assignment import Orders, Report, TrainingTask
from workers.engines import bagged, data, finishing, member
from workers.engines.bagged import HELD, UNBIASED

FINAL_SCORES, MOST_PAIRS = 30_000, 6  # The final job fits more halves where they are small.


def execute(task: TrainingTask, orders: Orders) -> Report:
    plan, job, store = task.plan, task.job, data.store_at(task.store)
    kind, is_final = plan.training.task, job.kind == "final"

    offered = {one.trial: one for one in job.candidates if bagged.is_whole(task, one)}
    if not offered:
        raise Damaged("The files of every trial are damaged. Submit the study with --replace.")
    each = {trial: bagged.stacked(task, one, UNBIASED) for trial, one in offered.items()}
    longest = max(each.values(), key=len)
    validation = data.tables(store, plan.training.data).validation.take(slice(len(longest)))
    rows, guide = validation.labels(), scoring.guide(plan)
    pairs = min(MOST_PAIRS, max(1, FINAL_SCORES // longest.size)) if is_final else 1
    fitter = Fitter(guide, rows, scoring.pooled(guide, task.code_folders))
    fitted = fitter.fit(each, pairs)
    held = {trial: bagged.stacked(task, offered[trial], HELD) for trial in fitted.weights}
    own = margins.predictions(kind, weights.blended(held, fitted.weights), fitted.calibration)
    round_trees = plan.training.data.classes if kind == "multiclass" else 1
    shipped = shipping.folds(fitted.weights, offered, round_trees)
    if is_final and (
        lost := [t for t in shipped if not bagged.is_whole(task, offered[t], shipped[t])]
    ):
        rest = [one for trial, one in offered.items() if trial not in lost]
        return execute(replace(task, job=job.model_copy(update={"candidates": rest})), orders)
    name = plan.training.data.valid[0][0]
    threshold = scoring.threshold_for(plan, rows, fitted.unseen)
    score, how = scoring.pooled(plan, task.code_folders, threshold), (task.code_folders, threshold)
    scores = {name: scoring.Scorer(plan, replace(rows, fold=None), *how).all(own)}
    for other, digest in member.others(plan.training.data) if is_final else ():
        scorer = scoring.Scorer(plan, member.other_rows(store, digest), *how)
        scores[other] = scorer.all(_predictions(task, digest, fitted, offered, shipped))
    value, untuned = scores[name][plan.metric], None
    unseen, bagging = fitted.unseen, 0.0
    if plan.metric in ("logloss", "rmse") and not plan.refit:
        models = {trial: len(folds) for trial, folds in shipped.items()}
        bagging = expectation.bagging_gain(fitter.ambiguity(each, fitted), fitted.weights, models)
    estimate = Fitter(plan, rows, score).value(each, fitted)
    estimate -= expectation.threshold_gain(plan, rows, unseen, score)
    expected = expectation.expected(plan, rows, unseen, score, estimate, bagging)
    if job.untuned and bagged.is_whole(task, job.untuned):
        untuned = _beside(
            rows, score, own, margins.predictions(kind, bagged.stacked(task, job.untuned, HELD))
        )
        theirs = margins.predictions(kind, bagged.stacked(task, job.untuned, UNBIASED))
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
    extras = finishing.extras(task, validation, unseen, threshold) if is_final else {}
    extras |= {"blend": blend, "expected": expected, "threshold": threshold}
    return Report(Result(value=value, metrics=scores, **extras))


def _predictions(
    task: TrainingTask,
    digest: str,
    fitted: Fitted,
    offered: dict[int, Candidate],
    shipped: dict[int, list[int]],
) -> np.ndarray:
    kind, each = task.plan.training.task, []
    for trial, weight in fitted.weights.items():
        for key in (models := bagged.models(offered[trial], shipped[trial])):
            found = bagged.predictions(task, offered[trial], key, digest)
            each.append(weight / len(models) * margins.of(kind, found))
    return margins.predictions(kind, np.asarray(sum(each)), fitted.calibration)


def _beside(rows: Matrix, score: Score, ours: np.ndarray, theirs: np.ndarray) -> float | None:
    """Their score, moved by as much as ours differs between their rows and all rows."""
    shared = slice(min(len(ours), len(theirs)))
    some = rows.take(shared)
    return _known(score(some, theirs[shared]) + score(rows, ours) - score(some, ours[shared]))


def _known(value: float) -> float | None:
    return value if math.isfinite(value) else None
