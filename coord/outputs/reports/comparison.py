"""All that the templates show of several studies side by side."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coord.base.documents import differing, dotted
from coord.blending import timing
from coord.errors import CoordError
from coord.model import load_model
from coord.outputs import folder
from coord.outputs.reports import findings, history, verdict
from coord.outputs.reports.charts import over_time
from coord.outputs.reports.charts.layout import Chart
from coord.outputs.reports.subject import Subject
from coord.schema import Config, TrainingPlan
from coord.state import StudyState, views

SIGNATURE_DIGITS = 6
TIMED_ROWS = 25


@dataclass(frozen=True)
class Entry:
    """One study's row in the tables."""

    info: views.Summary
    title: str
    name: str  # The word for its model.
    test_score: float | None
    models: int
    megabytes: float | None
    row_ms: float | None
    settings: Config  # Those that differ between the studies.


def of(subjects: Sequence[Subject]) -> dict[str, Any]:
    """Return what comparison.html knows as `comparison`."""
    titles = _distinct_titles(subjects)
    quoted = {study: f"“{title}”" for study, title in titles.items()}
    settings = [_settings(subject.state) for subject in subjects]
    keys = differing(settings)
    entries = []
    for subject, all_settings in zip(subjects, settings, strict=True):
        different = {key: all_settings[key] for key in keys if key in all_settings}
        entries.append(_entry(subject, titles[subject.info.study], different))
    return {
        "entries": entries,
        "verdict": verdict.of(subjects, quoted),
        "charts": _charts(subjects, titles),
        "share_validation": len({_validation_hash(subject.state) for subject in subjects}) == 1,
    }


def _distinct_titles(subjects: Sequence[Subject]) -> dict[str, str]:
    """Return each study's title by its signature. A name that repeats gets some of that too."""
    counts = Counter(subject.title for subject in subjects)
    titles = {}
    for subject in subjects:
        title = subject.title
        if counts[title] > 1:
            title += f" {subject.info.study[:SIGNATURE_DIGITS]}"
        titles[subject.info.study] = title
    return titles


def _entry(subject: Subject, title: str, settings: Config) -> Entry:
    info = subject.info
    test_scores = info.best.metrics.get("test", {}) if info.best else {}
    megabytes = row_ms = None
    with suppress(CoordError, OSError):  # The table has a dash for what cannot be read here.
        megabytes = _model_bytes(subject) / 1e6
        row_ms = 1000 * _row_seconds(subject)
    return Entry(
        info=info,
        title=title,
        name=findings.model_name(subject.state),
        test_score=test_scores.get(info.metric),
        models=sum(member.models for member in views.members(subject.state)),
        megabytes=megabytes,
        row_ms=row_ms,
        settings=settings,
    )


def _model_bytes(subject: Subject) -> int:
    """Return the size of the members' files in the study folder."""
    names = set()
    for member in subject.model.card.members:
        names.add(member.file)
        if member.features_file:
            names.add(member.features_file)
    return sum(Path(subject.info.folder, name).stat().st_size for name in names)


def _row_seconds(subject: Subject) -> float:
    """Return the median time that the model takes here, for one row that is already encoded."""
    # Threads that wait for each other on a busy machine would take far longer than the row.
    model = load_model(Path(subject.info.folder), threads=1)
    rows = subject.validation
    return timing.row_seconds(model.raw, rows, min(TIMED_ROWS, len(rows.y)))


def _settings(state: StudyState) -> Config:
    """Return the study's keys, dotted, without those that would only bury the differences."""
    keys = folder.study_file(state)
    keys.pop("name", None)
    if state.has_built_in_space:
        keys.pop("space", None)
    return dotted(keys)


def _validation_hash(state: StudyState) -> str | None:
    if not isinstance(state.plan, TrainingPlan):
        return None
    _, digest = state.plan.training.data.valid[0]
    return digest


def _charts(subjects: Sequence[Subject], titles: dict[str, str]) -> dict[str, Chart | None]:
    """Return a chart for each metric, of the studies that have it."""
    histories: dict[str, dict[str, history.History]] = defaultdict(dict)
    for subject in subjects:
        histories[subject.info.metric][titles[subject.info.study]] = history.of(subject.state)
    return {metric: over_time.of_studies(metric, titled) for metric, titled in histories.items()}
