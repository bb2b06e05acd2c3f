"""Score an old model and its refit on the same rows, from which neither has learnt."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from coord.blending import difference
from coord.client.study import Study
from coord.errors import CoordError
from coord.metrics import scoring
from coord.model import Model
from coord.outputs import held_out
from coord.outputs.held_out import PredictedRows
from coord.schema import Plan, Record
from coord.schema.spec import Data
from coord.shipping import evaluating, seen_rows
from coord.state import StudyState
from coord.storage import Matrix

Better = Literal["old", "new", "neither"]


class Comparison(Record):
    old_study: str
    rows: int = 0
    old: float | None = None  # Each model's score, by the new study's metric.
    new: float | None = None
    difference: tuple[float, float] | None = None  # A 90% interval for `new` less `old`.
    better: Better | None = None
    reason: str | None = None  # Why there are no scores.


@dataclass(frozen=True)
class _Side:
    """One of the two studies."""

    study: Study
    state: StudyState
    model: Model

    @property
    def target(self) -> tuple[str, str, list[str] | None]:
        label = self.model.card.encoding.label
        return self.model.card.task, label.name, label.categories

    def has_learnt(self, rows: Matrix) -> np.ndarray:
        return seen_rows.among(rows, self.state, self.study.store)

    def predict(self, rows: Matrix) -> PredictedRows:
        return PredictedRows(rows, self.model.raw(rows.x, rows.margin))


@evaluating.each_warning_once()
def compare(old: Study, new: Study, allow_code: bool = False) -> Comparison:
    """Compare them on `data.test`, or else on the new rows that the new study held out."""
    try:
        old_side = _Side(old, old.snapshot(), old.model(allow_code))
        new_side = _Side(new, new.snapshot(), new.model(allow_code))
        return _compare(old_side, new_side)
    except CoordError as error:
        return Comparison(old_study=old.signature, reason=str(error))


def _compare(old: _Side, new: _Side) -> Comparison:
    plan = new.state.training_plan
    by_old, by_new = _predict_unseen_rows(old, new)
    # The new study has just run its metric.
    with evaluating.own_metric(new.state, new.study.store, allow_code=True) as code:
        old_score = scoring.pooled(plan, code, evaluating.rule_of(old.model))
        new_score = scoring.pooled(plan, code, evaluating.rule_of(new.model))
        change = difference.paired(
            by_new.rows.labels(),
            difference.Predictions(by_old.predictions, old_score),
            difference.Predictions(by_new.predictions, new_score),
        )
    if not math.isfinite(change.value):
        raise CoordError(f"{plan.metric} is not defined on the rows that are new to both models.")
    return Comparison(
        old_study=old.state.signature,
        rows=len(by_new.rows.y),
        old=change.first,
        new=change.second,
        difference=change.interval,
        better=_better(plan, change),
    )


def _better(plan: Plan, change: difference.Difference) -> Better:
    if not change.is_sure:
        return "neither"
    return "new" if plan.loss(change.second) < plan.loss(change.first) else "old"


def _predict_unseen_rows(old: _Side, new: _Side) -> tuple[PredictedRows, PredictedRows]:
    """Return the old model's and the new one's predictions for the rows that are new to both."""
    if old.target != new.target:
        raise CoordError("The two models have other labels, classes or tasks.")
    sources = new.state.settings.sources
    table = sources.get("test") or _validation_table(new.state)
    written = Data(**sources).format
    as_old = old.model.labelled_rows(table, sources, written)
    as_new = new.model.labelled_rows(table, sources, written)
    if len(as_old.y) != len(as_new.y):
        raise CoordError("The two models take different rows to have a label.")

    is_new_to_old = ~old.has_learnt(as_old)
    if sources.get("test"):
        places = np.flatnonzero(is_new_to_old & ~new.has_learnt(as_new))
        _require_enough(places)
        return old.predict(as_old.take(places)), new.predict(as_new.take(places))

    held = held_out.read(new.state, new.study.store)
    hasher = seen_rows.Hasher.of(new.model.card.encoding, held.rows, as_new)
    matches = held_out.match(hasher.prints(as_new)[is_new_to_old], hasher.prints(held.rows))
    is_held_out = matches >= 0
    places = np.flatnonzero(is_new_to_old)[is_held_out]
    _require_enough(places)
    by_new = PredictedRows(as_new.take(places), held.predictions[matches[is_held_out]])
    return old.predict(as_old.take(places)), by_new


def _require_enough(places: np.ndarray) -> None:
    if len(places) < difference.FEWEST_ROWS:
        raise CoordError(
            f"Only {len(places)} rows are new to both models. Give later rows as data.test."
        )


def _validation_table(state: StudyState) -> Any:
    """Return the table from which the study's validation rows come."""
    sources = state.settings.sources
    if sources.get("valid") and not state.training_plan.training.data.folds:
        return next(iter(sources["valid"].values()))
    return sources["train"]
