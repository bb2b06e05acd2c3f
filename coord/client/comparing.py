"""Score an old model and its refit on the same rows, from which neither has learnt."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from coord.blending import expectation
from coord.client.study import Study
from coord.data import encoded_data
from coord.errors import CoordError
from coord.metrics import scoring
from coord.model import Model
from coord.schema import Config, Record
from coord.schema.spec import Data
from coord.shipping import evaluating, seen_rows
from coord.state import StudyState
from coord.storage import Matrix, checkpoints, prediction_files

FEWEST_ROWS = 20


class Comparison(Record):
    old_study: str
    rows: int = 0
    old: float | None = None  # Each model's score, by the new study's metric.
    new: float | None = None
    difference: tuple[float, float] | None = None  # A 90% interval for `new` less `old`.
    better: Literal["old", "new", "neither"] | None = None
    reason: str | None = None  # Why there are no scores.


@dataclass(frozen=True)
class _Predicted:
    labels: Matrix
    old: np.ndarray
    new: np.ndarray


@evaluating.each_warning_once()
def compare(old: Study, new: Study, allow_code: bool = False) -> Comparison:
    """Compare them on `data.test`, or else on the new rows that the new study held out."""
    try:
        models = old.model(allow_code), new.model(allow_code)
        rows = _predicted(old, new, *models)
        # The new study has just run its metric.
        with evaluating.own_metric(new.snapshot(), new.store, allow_code=True) as code:
            found = _scored(new.snapshot(), rows, *models, code)
    except CoordError as error:
        found = {"reason": str(error)}
    return Comparison(old_study=old.signature, **found)


def _predicted(old: Study, new: Study, old_model: Model, new_model: Model) -> _Predicted:
    state = new.snapshot()
    if _target(old_model) != _target(new_model):
        raise CoordError("The two models have other labels, classes or tasks.")
    keys = state.settings.sources
    table, written = keys.get("test") or _validated_on(state), Data(**keys).format
    as_old = old_model.labelled_rows(table, keys, written)
    as_new = new_model.labelled_rows(table, keys, written)
    if len(as_old.y) != len(as_new.y):
        raise CoordError("The two models take different rows to have a label.")
    is_fresh = ~seen_rows.among(as_old, old.snapshot(), old.store)
    if keys.get("test"):
        places = np.flatnonzero(is_fresh & ~seen_rows.among(as_new, state, new.store))
        predictions = None
    else:
        places, predictions = _held_out(new, as_new, np.flatnonzero(is_fresh))
    if len(places) < FEWEST_ROWS:
        raise CoordError(
            f"Only {len(places)} rows are new to both models. Give later rows as data.test."
        )
    as_old, as_new = as_old.take(places), as_new.take(places)
    if predictions is None:
        predictions = new_model.raw(as_new.x, as_new.margin)
    return _Predicted(as_new.labels(), old_model.raw(as_old.x, as_old.margin), predictions)


def _target(model: Model) -> tuple[str, str, list[str] | None]:
    label = model.card.encoding.label
    return model.card.task, label.name, label.categories


def _validated_on(state: StudyState) -> Any:
    """Return the table from which the study's validation rows come."""
    keys = state.settings.sources
    if keys.get("valid") and not state.training_plan.training.data.folds:
        return next(iter(keys["valid"].values()))
    return keys["train"]


def _held_out(study: Study, rows: Matrix, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return those of the `places` in `rows` that the study held out, and its predictions there."""
    state = study.snapshot()
    if not state.final or not state.final.result:
        raise CoordError("The new study did not finish.")
    content = study.store.read(checkpoints.held_out(state.signature, state.final.job.id))
    labels, predictions = prediction_files.read_arrays(content, "labels", "predictions")
    data = encoded_data.stored(state.training_plan.training, study.store)
    held = data.validation.take(slice(len(labels)))
    if not np.array_equal(held.y, labels):
        raise CoordError("The new study's predictions are not those of its validation rows.")
    hasher = seen_rows.Hasher.of(data.encoding, held, rows)
    # Equal rows stand for each other, but each prediction is used once.
    unused: dict[int, list[int]] = {}
    for index, key in enumerate(hasher.prints(held).tolist()):
        unused.setdefault(key, []).append(index)
    kept, indices = [], []
    for place, key in zip(places, hasher.prints(rows)[places].tolist(), strict=True):
        if unused.get(key):
            kept.append(place)
            indices.append(unused[key].pop())
    return np.array(kept, dtype=np.intp), predictions[indices].astype(np.float64)


def _scored(
    state: StudyState, rows: _Predicted, old_model: Model, new_model: Model, code: list[str]
) -> Config:
    plan = state.training_plan
    old_score = scoring.pooled(plan, code, evaluating.rule_of(old_model))
    new_score = scoring.pooled(plan, code, evaluating.rule_of(new_model))

    def difference(part: np.ndarray | slice) -> float:
        labels = rows.labels.take(part)
        return new_score(labels, rows.new[part]) - old_score(labels, rows.old[part])

    old, new = old_score(rows.labels, rows.old), new_score(rows.labels, rows.new)
    if not math.isfinite(new - old):
        raise CoordError(f"{plan.metric} is not defined on the rows that are new to both models.")
    reach = expectation.WIDTH * expectation.error(rows.labels, difference)
    better = "neither"
    if abs(new - old) > reach:
        better = "new" if plan.loss(new) < plan.loss(old) else "old"
    found = {"rows": len(rows.labels.y), "old": old, "new": new, "better": better}
    return found | {"difference": (new - old - reach, new - old + reach)}
