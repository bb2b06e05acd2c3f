"""Check a refit against the models that were scored, on a sample of its rows."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from coord.blending import agreement
from coord.boosters import folds
from coord.metrics import scoring
from coord.portable.ensemble import Member
from coord.schema import DataPlan, RefitJob, TrainingPlan
from coord.storage import Matrix, NotStored
from workers.assignment import Assignment
from workers.engines import data, inputs, predictions

SAMPLE_ROWS = 1000


def is_refused(task: Assignment[TrainingPlan, RefitJob], refit: Member) -> bool:
    """Say whether a refit must not ship."""
    plan, guide = task.plan.training.data, scoring.guide(task.plan)
    scored = _scored_members(task)[-agreement.models(plan) :]
    if not scored:
        return False
    rows = _sample(inputs.tables(task), plan)
    by_refit = refit.predict(rows.x, rows.margin)
    by_folds = [member.predict(rows.x, rows.margin) for member in scored]
    if agreement.strays(by_refit, by_folds):
        return True
    score = scoring.pooled(guide, task.code_folders)

    def loss(part: Matrix, predicted: np.ndarray) -> float:
        return guide.loss(score(part, predicted))

    return all(agreement.fits_worse(rows.labels(), by_refit, fold, loss) for fold in by_folds)


def _scored_members(task: Assignment[TrainingPlan, RefitJob]) -> list[Member]:
    """Load each fold's model, in order. One that is damaged is left out."""
    members = []
    for model in task.job.scored[-agreement.MOST_MODELS :]:
        with suppress(NotStored):
            member = predictions.load(task, task.job.config, model)
            is_folded = isinstance(member.fitted, folds.Folded)
            by_fold = member.fitted.members if is_folded else [member.fitted]
            members += [replace(member, fitted=fitted) for fitted in by_fold]
    return members


def _sample(tables: data.Tables, plan: DataPlan) -> Matrix:
    """Draw from the rows that a refit trains on."""
    if plan.folds:
        rows = tables.all_rows(plan)
        return replace(_share_of(rows, SAMPLE_ROWS / len(rows.y)), fold=None)
    share = SAMPLE_ROWS / (len(tables.train.y) + len(tables.validation.y))
    return _share_of(tables.train, share).joined(_share_of(tables.validation, share))


def _share_of(rows: Matrix, share: float) -> Matrix:
    """Take about that share of the rows, in whole queries or clusters."""
    unit = rows.units
    count = unit.max() + 1
    is_chosen = np.random.default_rng(0).permutation(count) < share * count
    return rows.take(np.flatnonzero(is_chosen[unit]))
