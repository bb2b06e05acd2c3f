"""The second day: score a study's model on labelled rows, against what was expected of it."""

import math
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal

from coord.base import sources, usercode
from coord.blending import expectation
from coord.data import encoded_data
from coord.errors import CoordError, InputError
from coord.metrics import SCORERS, drift, scoring
from coord.model import PROFILE, Model
from coord.schema.spec import Format
from coord.state import StudyState, views
from coord.storage import Store, hashes

Verdict = Literal["as expected", "better", "worse"]


class Drifted(views.View):
    column: str
    stability_index: float
    missing_in_train: float  # With unseen categories.
    missing_now: float


class Evaluation(views.View):
    study: str
    rows: int
    metric: str
    value: float | None  # None where these labels do not define it.
    metrics: dict[str, float]
    expected: views.Expected | None
    allowed: tuple[float, float] | None  # The 90% range for a sample of this size.
    verdict: Verdict | None
    drifted: list[Drifted] | None  # None if neither the folder nor the store has train's profile.


def evaluate(
    state: StudyState,
    model: Model,
    folder: Path,
    store: Store,
    table: Any,
    written: Format | None,
    allow_code: bool,
) -> Evaluation:
    plan, info = state.training_plan, views.summary(state, 0)
    rows = model.labelled_rows(table, state.settings.sources, written)
    predictions = model.raw(rows.x, rows.margin)
    if plan.runs_code and not plan.metric.startswith(SCORERS) and not allow_code:
        raise InputError(
            f"The metric {plan.metric} is its author's code. To run it, pass --allow-code."
        )
    if plan.runs_code and (snapshot := state.settings.snapshot) and not snapshot.is_commit:
        sources.from_tar(store.read(snapshot.key)).load()
    code = list(filter(None, [state.settings.code_folder]))
    with usercode.running(Path(*code)) if plan.runs_code else nullcontext():
        scores = scoring.Scorer(plan, rows, code, model.threshold).all(predictions)
    value, allowed, verdict = scores.get(plan.metric), None, None
    if value is not None and (expected := info.expected):
        score, labels = scoring.pooled(plan, code, model.threshold), rows.labels()
        own = expectation.error(labels, lambda part: score(labels.take(part), predictions[part]))
        # A far worse model also has a noisier score, which must not excuse it.
        reach = (expected.high - expected.low) / 2
        scored = next(iter(state.sizes.values()), plan.training.data.rows)
        usual = reach * math.sqrt(scored / len(rows.y))
        reach = math.hypot(reach, min(expectation.WIDTH * own, 2 * usual) or usual)
        allowed, excess = (
            (expected.value - reach, expected.value + reach),
            plan.loss(value - expected.value),
        )
        verdict = "as expected" if abs(excess) <= reach else "worse" if excess > 0 else "better"
    found: dict[str, Any] = {
        "rows": len(rows.y),
        "metrics": scores,
        "allowed": allowed,
        "verdict": verdict,
    }
    found |= {"drifted": _drifted(state, model, folder, store, rows.x), "expected": info.expected}
    return Evaluation(study=state.signature, metric=plan.metric, value=value, **found)


def _drifted(
    state: StudyState, model: Model, folder: Path, store: Store, x: Any
) -> list[Drifted] | None:
    training, features = state.training_plan.training, model.card.encoding.features
    if model.card.encoding.sparse:
        return None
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
