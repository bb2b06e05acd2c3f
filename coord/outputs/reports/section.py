"""All that the templates show of one study."""

import pprint
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from coord.errors import CoordError
from coord.metrics.scoring import fold_slices
from coord.outputs import reproduction
from coord.outputs.reports import analysis, findings, history, outlook, ranking
from coord.outputs.reports.charts import bars, coordinates, curves, over_time, quality, timeline
from coord.outputs.reports.charts.layout import Chart
from coord.outputs.reports.ranking import RankedTrial
from coord.outputs.reports.subject import Subject
from coord.schema import TrainingPlan
from coord.state import StudyState, views
from coord.state.jobs import AnyJobState

LISTED_TRIALS = 10


@dataclass(frozen=True)
class ScoredSet:
    title: str
    rows: str | None  # How many were scored, if that is known.
    scores: dict[str, float]


@dataclass(frozen=True)
class Code:
    """The best trial's parameters, and a script for the whole model."""

    parameters: str
    script: str | None = None
    needs_features: bool = False  # That trial has generated features, which the code lacks.
    plain_trial: int | None = None  # The trial in best_params.json, if that is another one.
    plain_parameters: str | None = None


def of(subject: Subject) -> dict[str, Any]:
    """Return what study.html knows as `section`."""
    info, state = subject.info, subject.state
    trials = ranking.ranked_trials(state)
    members = views.members(state)
    scored_folds = max((member.folds for member in members), default=0)
    label = features = None
    try:
        label = subject.model.card.encoding.label
        features = bars.shares(subject.model.importances(), "share of gain", "features")
        why_no_features = "The model has no split."
    except CoordError as error:
        why_no_features = str(error)
    return {
        "info": info,
        "plan": state.plan,
        "title": subject.title,
        "name": findings.model_name(state),
        "validation_set": findings.validation_set(state),
        "sentences": findings.sentences(info, state, label),
        "outlook": outlook.sentence(info, state),
        "sets": _scored_sets(subject, scored_folds),
        "members": members,
        "scored_folds": scored_folds,
        "fold_scores": state.model.folds if state.model else [],
        "has_fold_jobs": _has_fold_jobs(state),
        "has_rungs": analysis.has_rungs(state),
        "trials": trials[:LISTED_TRIALS],
        "code": _code(state, trials[0]) if trials else None,
        "failures": failures(state),
        "charts": {"features": features, **_model_charts(subject), **_search_charts(state, trials)},
        "why_no_features": why_no_features,
    }


def _has_fold_jobs(state: StudyState) -> bool:
    """Say whether a trial has several folds, each with a score of its own."""
    if not isinstance(state.plan, TrainingPlan) or state.plan.folds == 1:
        return False
    return any(job.job.fold is not None for job in state.search_jobs())


def _scored_sets(subject: Subject, scored_folds: int) -> list[ScoredSet]:
    """Return the model's scores on each set. The first is the one that the search goes by."""
    info, state = subject.info, subject.state
    if not info.best or not info.task:
        return []
    sets: list[ScoredSet] = []
    for name, scores in info.best.metrics.items():
        size = state.sizes.get(name)
        if sets:
            sets.append(ScoredSet(findings.set_title(name), f"{size:,}" if size else None, scores))
        else:
            rows = _held_out_rows(subject, size, scored_folds)
            sets.append(ScoredSet(findings.validation_set(state), rows, scores))
    return sets


def _held_out_rows(subject: Subject, size: int | None, scored_folds: int) -> str | None:
    """Count the rows of the folds that were scored. Without the store, that is an estimate."""
    folds = subject.state.training_plan.folds
    if size and scored_folds == folds:
        return f"{size:,}"
    with suppress(CoordError):
        rows = subject.validation
        scored = sum(len(rows.y[fold]) for fold in fold_slices(rows)[:scored_folds])
        return f"{scored:,}"
    return f"about {size * scored_folds / folds:,.0f}" if size else None


def _model_charts(subject: Subject) -> dict[str, Chart | None]:
    result = subject.state.model
    if not result:
        return {}
    charts = {
        "calibration": quality.calibration(result),
        "precision_recall": quality.precision_recall(result),
        "residuals": quality.residuals(result),
        "front": quality.front(subject.state.training_plan, result),
    }
    with suppress(CoordError):  # They need the store, and a model that can give reasons.
        charts["contributions"] = quality.contributions(subject.model, subject.validation)
    return charts


def _search_charts(state: StudyState, trials: list[RankedTrial]) -> dict[str, Chart | None]:
    importances = analysis.importances(state)
    return {
        "over_time": over_time.of_study(state, history.of(state)),
        "curves": curves.learning_curves(state),
        "parameters": bars.shares(importances, "share of importance", "parameters"),
        "coordinates": coordinates.parallel_coordinates(state, trials, list(importances)),
        "timeline": timeline.worker_timeline(state),
        "agreement": bars.rank_agreement(state),
    }


def _code(state: StudyState, best: RankedTrial) -> Code | None:
    if not isinstance(state.plan, TrainingPlan):
        config = pprint.pformat(state.plan.params | best.config, sort_dicts=False)
        return Code(f"config = {config}\nbudget = {best.job.job.budget}")
    parameters = reproduction.snippet(state, best.job)
    if not parameters:
        return None
    # A colleague has no way into the author's store. An archive has a copy in this folder.
    script = reproduction.script(state, "store") if reproduction.is_possible(state) else None
    needs_features = state.candidates.trials[best.number].has_generated_features
    plain = state.best
    if not plain or plain.job.trial == best.number:
        return Code(parameters, script, needs_features)
    plain_parameters = reproduction.snippet(state, plain)
    return Code(parameters, script, needs_features, plain.job.trial, plain_parameters)


def failures(state: StudyState) -> list[tuple[str, list[AnyJobState]]]:
    """Return each error with its jobs, the most common first."""
    by_error: dict[str, list[AnyJobState]] = defaultdict(list)
    for job in state.failed():
        assert job.outcome
        by_error[str(job.outcome.error)].append(job)
    return sorted(by_error.items(), key=lambda pair: -len(pair[1]))
