"""Check a refit against the models that were scored, on a sample of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from coord.blending import agreement
from coord.boosters import Fitted
from coord.features.expansion import Expansion
from coord.metrics import scoring
from coord.schema import DataPlan
from coord.storage import Matrix
from workers.assignment import TrainingTask
from workers.engines import data

SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Checked:
    """A model as it would ship."""

    fitted: Fitted
    rounds: int | None
    expansion: Expansion | None = None

    def predict(self, rows: Matrix) -> np.ndarray:
        x, margin = rows.x, rows.margin
        if self.expansion:
            x, margin = self.expansion.apply(x, margin)
        return self.fitted.predict(x, self.rounds, margin)


def is_refused(task: TrainingTask, refit: Checked, scored: Sequence[Checked]) -> bool:
    """Say whether a refit must not ship. `scored` are its folds' models in order, or the one."""
    if not scored:
        return False
    plan, guide = task.plan.training.data, scoring.guide(task.plan)
    rows = _sample(data.tables(data.store_at(task.store), plan), plan)
    own = refit.predict(rows)
    folds = [one.predict(rows) for one in scored[-agreement.models(plan) :]]
    score = scoring.pooled(guide, task.code_folders)

    def loss(some: Matrix, predictions: np.ndarray) -> float:
        return guide.loss(score(some, predictions))

    if agreement.strays(own, folds):
        return True
    return all(agreement.fits_worse(rows.labels(), own, fold, loss) for fold in folds)


def _sample(tables: data.Tables, plan: DataPlan) -> Matrix:
    """Draw from the rows that a refit trains on."""
    if plan.folds:
        rows = tables.train.take(slice(*plan.spans[-1])) if plan.spans else tables.train
        return replace(_some(rows, SAMPLE_ROWS / len(rows.y)), fold=None)
    share = SAMPLE_ROWS / (len(tables.train.y) + len(tables.validation.y))
    return _some(tables.train, share).joined(_some(tables.validation, share))


def _some(rows: Matrix, share: float) -> Matrix:
    """Take about that share of the rows, in whole queries or clusters."""
    unit = rows.units
    count = unit.max() + 1
    is_chosen = np.random.default_rng(0).permutation(count) < share * count
    return rows.take(np.flatnonzero(is_chosen[unit]))
