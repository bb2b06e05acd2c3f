"""Score a study's model on new rows, and find the columns that have drifted."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from coord.base import codebase, sources, usercode
from coord.blending import expectation
from coord.data import encoded_data, new_rows, train_profile
from coord.errors import CoordError, InputError, listed
from coord.metrics import drift, is_users_metric, scoring
from coord.model import PREPROCESSOR, PROFILE, Model
from coord.schema import Record, TrainingPlan
from coord.schema.results import Threshold
from coord.schema.spec import Format
from coord.shipping import seen_rows, verdict
from coord.shipping.verdict import Verdict
from coord.state import StudyState, views
from coord.storage import Matrix, Store, hashes


class Drifted(Record):
    column: str
    stability_index: float
    missing_in_train: float  # With unseen categories.
    missing_now: float


class Evaluation(Record):
    study: str
    rows: int  # That are scored: they have a label, and are not in the training data.
    rows_in_train: int | None  # Those that are left out. None if the store lacks that data.
    metric: str
    direction: str
    value: float | None = None  # None where these labels do not define it.
    constant: float | None = None  # The score of the best prediction that uses no feature.
    metrics: dict[str, float] = {}
    expected: views.Expected | None
    allowed: tuple[float, float] | None = None  # The 90% range for rows as many and as hard.
    verdict: Verdict | None = None
    drifted: list[Drifted] | None  # None if neither the folder nor the store has train's profile.


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Keep a table that is read more than once from repeating its warnings."""
    said: set[str] = set()

    def once(record: logging.LogRecord) -> bool:
        is_new = record.getMessage() not in said
        said.add(record.getMessage())
        return is_new

    new_rows.log.addFilter(once)
    try:
        yield
    finally:
        new_rows.log.removeFilter(once)


@each_warning_once()
def evaluate(
    state: StudyState,
    model: Model,
    folder: Path,
    store: Store,
    table: Any,
    written: Format | None,
    allow_code: bool,
) -> Evaluation:
    """Score the rows that have a label and are new to the model. Drift needs no labels."""
    plan = state.training_plan
    reader = _reader(model, folder, allow_code)
    rows = _labelled(state, model, reader, table, written)
    is_seen = _seen(rows, state, store)
    result = Evaluation(
        study=state.signature,
        rows=0,
        rows_in_train=None if is_seen is None else int(is_seen.sum()),
        metric=plan.metric,
        direction=plan.direction,
        expected=views.summary(state, 0).expected,
        drifted=None,
    )
    if rows is not None and is_seen is not None and is_seen.any():
        rows = rows.take(~is_seen)
    if rows is not None and len(rows.y):
        with own_metric(state, store, allow_code) as code:
            result = _with_scores(result, state, model, rows, code)
    if is_seen is None and result.verdict == "better":  # Train's own rows would score so too.
        result = result.model_copy(update={"verdict": None})
    x = reader.profiled_features(table, written)
    if x is None:
        return result
    # The mask is over the labelled rows, and a ranker's are in another order.
    mask_fits = is_seen is not None and len(is_seen) == len(x) and plan.training.task != "ranking"
    if is_seen is not None and mask_fits and not is_seen.all():
        x = x[~is_seen]  # Train's own rows would hide the drift of the others.
    return result.model_copy(update={"drifted": _drifted(state, model, folder, store, x)})


@contextmanager
def own_metric(state: StudyState, store: Store, allow_code: bool) -> Iterator[list[str]]:
    """Let the study's metric run, if it is code, and give the folders in which to look for it."""
    plan, settings = state.training_plan, state.settings
    if not is_users_metric(plan.metric):
        yield []
        return
    if not allow_code:
        raise InputError(
            f"The metric {plan.metric} is its author's code. To run it, pass --allow-code."
        )
    folders = [settings.code_folder or ".", "."]
    edited = codebase.edited(plan.code, folders)
    if edited:
        raise InputError(
            f"{listed(edited, 3)} changed after study {state.signature} was submitted, so its "
            "scores would not compare. Undo the edit, or submit a study of the new code."
        )
    with usercode.running(Path(folders[0])):
        if settings.snapshot and not settings.snapshot.is_commit:
            sources.from_tar(store.read(settings.snapshot.key)).load()
        yield folders


def rule_of(model: Model) -> Threshold | None:
    """Return the threshold to score a model by. With none, a metric would tune one on the rows."""
    if model.threshold is not None or model.classes is None:
        return model.threshold
    return [1.0] * len(model.classes) if model.card.task == "multiclass" else 0.5


def _reader(model: Model, folder: Path, allow_code: bool) -> new_rows.Reader:
    encoding = model.card.encoding
    package = (folder / PREPROCESSOR).read_bytes() if encoding.preprocessor else None
    return new_rows.Reader(encoding, model.card.written, package, allow_code)


def _labelled(
    state: StudyState, model: Model, reader: new_rows.Reader, table: Any, written: Format | None
) -> Matrix | None:
    """Return the rows that have a label, or None if the table has no labels at all."""
    try:
        return model.labelled_rows(table, state.settings.sources, written)
    except InputError:
        if reader.lacks_labels(table, written or Format()):
            return None
        raise


def _seen(rows: Matrix | None, state: StudyState, store: Store) -> np.ndarray | None:
    """Mark the rows that the model has learnt from. Return None if that cannot be known."""
    if rows is None:
        return np.zeros(0, dtype=bool)
    try:
        return seen_rows.among(rows, state, store)
    except CoordError:  # Only the study's folder is here.
        return None


def _with_scores(
    result: Evaluation, state: StudyState, model: Model, rows: Matrix, code: list[str]
) -> Evaluation:
    """Fill in the fields that need labels."""
    plan = state.training_plan
    labels = rows.labels()
    predictions = model.raw(rows.x, rows.margin)
    scores = scoring.Scorer(plan, labels, code, _reported_rule(plan, model)).all(predictions)
    value = scores.get(plan.metric)
    result = result.model_copy(update={"rows": len(rows.y), "metrics": scores, "value": value})
    if value is None:
        return result
    score = scoring.pooled(plan, code, rule_of(model))
    blind_score = scoring.pooled(plan, code)  # The model's threshold would hamper a constant.
    blind_predictions = expectation.constant(plan, labels, blind_score)
    constant = blind_score(labels, blind_predictions)
    if math.isfinite(constant):
        result = result.model_copy(update={"constant": float(constant)})
    if not result.expected:
        return result

    def score_of(subset: np.ndarray | slice) -> float:
        return score(labels.take(subset), predictions[subset])

    def gain_of(subset: np.ndarray | slice) -> float:
        return score_of(subset) - blind_score(labels.take(subset), blind_predictions[subset])

    validation_rows = next(iter(state.sizes.values()), plan.training.data.rows)
    sample = verdict.Sample(
        value=value,
        error=expectation.error(labels, score_of),
        constant=result.constant,
        paired_error=expectation.error(labels, gain_of),
        relative_size=len(rows.y) / validation_rows,
    )
    judgement, (low, high) = verdict.judge(plan, result.expected, sample)
    return result.model_copy(update={"verdict": judgement, "allowed": (float(low), float(high))})


def _reported_rule(plan: TrainingPlan, model: Model) -> Threshold | None:
    """Return a threshold only where it counts, since one adds precision and recall."""
    return rule_of(model) if scoring.has_rule(plan) else model.threshold


def _drifted(
    state: StudyState, model: Model, folder: Path, store: Store, x: np.ndarray
) -> list[Drifted] | None:
    """Return the columns that have drifted, each by its feature that has changed most."""
    profile = _profile(state, folder, store)
    if profile is None:
        return None
    columns = model.card.encoding.sources
    by_column: dict[str, Drifted] = {}
    for change in drift.drifted(profile, x):
        name = columns[change.feature]
        if name not in by_column:
            missing_in_train, missing_now = change.missing
            by_column[name] = Drifted(
                column=name,
                stability_index=change.index,
                missing_in_train=missing_in_train,
                missing_now=missing_now,
            )
    return list(by_column.values())


def _profile(state: StudyState, folder: Path, store: Store) -> bytes | None:
    """Return train's profile from the folder if it is whole there, or else make it again."""
    if (folder / PROFILE).exists():
        profile = (folder / PROFILE).read_bytes()
        if hashes.whole(profile) == hashes.listed(folder).get(PROFILE):
            return profile
    training = state.training_plan.training
    try:
        train = encoded_data.stored(training, store).train
    except CoordError:
        return None
    return train_profile.of(train, training.data.categorical)
