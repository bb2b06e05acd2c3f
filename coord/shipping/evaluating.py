"""The second day: score a study's model on new rows, and find the columns that have drifted."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from coord.base import codebase, sources, usercode
from coord.blending import expectation
from coord.data import columns, encoded_data, new_rows, tables
from coord.errors import CoordError, InputError, listed
from coord.metrics import drift, scoring
from coord.model import PREPROCESSOR, PROFILE, Model
from coord.planning.study_code import is_users_metric
from coord.schema import Config, Record, TrainingPlan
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
    plan, expected = state.training_plan, views.summary(state, 0).expected
    rows = _labelled(state, model, table, written)
    is_seen = np.zeros(0, dtype=bool) if rows is None else _seen(rows, state, store)
    found: Config = {"rows": 0, "rows_in_train": None if is_seen is None else int(is_seen.sum())}
    if rows is not None and is_seen is not None and is_seen.any():
        rows = rows.take(~is_seen)
    if rows is not None and len(rows.y):
        with own_metric(state, store, allow_code) as code:
            found |= _scores(state, model, rows, expected, code)
    if is_seen is None and found.get("verdict") == "better":
        found["verdict"] = None  # Train's own rows would score so too.
    drifted = None
    if not model.card.encoding.sparse:
        x = _with_gaps(model, folder, table, written, allow_code)
        is_in_order = plan.training.task != "ranking"
        if is_seen is not None and len(is_seen) == len(x) and is_in_order and not is_seen.all():
            x = x[~is_seen]  # Train's own rows would hide the drift of the others.
        drifted = _drifted(state, model, folder, store, x)
    about: Config = {"study": state.signature, "metric": plan.metric, "direction": plan.direction}
    return Evaluation(**about, **found, expected=expected, drifted=drifted)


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


def _labelled(state: StudyState, model: Model, table: Any, written: Format | None) -> Matrix | None:
    """Return the rows that have a label, or None if the table has no labels at all."""
    try:
        return model.labelled_rows(table, state.settings.sources, written)
    except InputError:
        if model.card.encoding.sparse or _has_labels(model, table, written or Format()):
            raise
    return None


def _has_labels(model: Model, table: Any, written: Format) -> bool:
    label = model.card.encoding.label
    request = model.card.encoding.request(given=written, learnt=model.card.written)
    request.kinds = (request.kinds or {}) | {label.name: "text"}
    read = tables.read(table, request=request)
    if label.name not in read.column_names:
        return False
    return columns.cleaned(read[label.name], keep=label.categories or ()).null_count < len(read)


def _seen(rows: Matrix, state: StudyState, store: Store) -> np.ndarray | None:
    try:
        return seen_rows.among(rows, state, store)
    except CoordError:  # Only the study's folder is here.
        return None


def _scores(
    state: StudyState, model: Model, rows: Matrix, expected: views.Expected | None, code: list[str]
) -> Config:
    """Return the fields of an `Evaluation` that need labels."""
    plan, labels = state.training_plan, rows.labels()
    predictions = model.raw(rows.x, rows.margin)
    scores = scoring.Scorer(plan, labels, code, _reported_rule(plan, model)).all(predictions)
    value = scores.get(plan.metric)
    found: Config = {"rows": len(rows.y), "metrics": scores, "value": value}
    if value is None:
        return found
    score = scoring.pooled(plan, code, rule_of(model))
    blind_score = scoring.pooled(plan, code)  # The model's threshold would hamper a constant.
    blind = expectation.constant(plan, labels, blind_score)
    constant = blind_score(labels, blind)
    found["constant"] = constant if math.isfinite(constant) else None
    if not expected:
        return found

    def own(part: np.ndarray | slice) -> float:
        return score(labels.take(part), predictions[part])

    def gain(part: np.ndarray | slice) -> float:
        return own(part) - blind_score(labels.take(part), blind[part])

    scored = next(iter(state.sizes.values()), plan.training.data.rows)
    sample = verdict.Sample(
        value=value,
        error=expectation.error(labels, own),
        constant=found["constant"],
        paired_error=expectation.error(labels, gain),
        relative_size=len(rows.y) / scored,
    )
    found["verdict"], found["allowed"] = verdict.judge(plan, expected, sample)
    return found


def _reported_rule(plan: TrainingPlan, model: Model) -> Threshold | None:
    """A threshold adds precision and recall to the metrics, so give one only where it counts."""
    return rule_of(model) if scoring.has_rule(plan) else model.threshold


def _with_gaps(
    model: Model, folder: Path, table: Any, written: Format | None, allow_code: bool
) -> np.ndarray:
    """Encode all rows, with NaN in each gap that the model would fill with a typical value."""
    encoding = model.card.encoding
    package = (folder / PREPROCESSOR).read_bytes() if encoding.preprocessor else None
    reader = new_rows.Reader(encoding.without_fills(), model.card.written, package, allow_code)
    x = np.concatenate([batch.x for batch in reader.batches(table, written)])
    if not len(x):
        raise InputError(f"{tables.name_of(table)} is empty. Give it rows.")
    return x


def _drifted(
    state: StudyState, model: Model, folder: Path, store: Store, x: Any
) -> list[Drifted] | None:
    training, features = state.training_plan.training, model.card.encoding.features
    profile = (folder / PROFILE).read_bytes() if (folder / PROFILE).exists() else b""
    if hashes.whole(profile) != hashes.listed(folder).get(PROFILE):
        try:
            train = encoded_data.stored(training, store).train
        except CoordError:
            return None
        profile = drift.profile(train.x, training.data.categorical)
    found: dict[str, Drifted] = {}
    for one in drift.drifted(profile, x):
        shares = dict(zip(("missing_in_train", "missing_now"), one.missing, strict=True))
        name = features[one.feature].name
        found.setdefault(name, Drifted(column=name, stability_index=one.index, **shares))
    return list(found.values())
