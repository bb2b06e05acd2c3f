"""Put a report together: one HTML file, with its script and its data inside."""

import pprint
from collections.abc import Callable, Sequence
from pathlib import Path

from coord.base import environment
from coord.base.documents import differing, dotted
from coord.data import encoded_data
from coord.errors import CoordError, InputError
from coord.model import Model
from coord.outputs import folder, reproduction
from coord.outputs.reports import analysis, figures, findings, quality, templates
from coord.schema import Config, TrainingPlan
from coord.state import StudyState
from coord.state.views import Summary
from coord.storage.store import Store, output

# A study's summary and state, its store's name, and a way to load its model.
Subject = tuple[Summary, StudyState, str, Callable[[], Model]]


def write(studies: Sequence[Subject], out: Path) -> Path:
    from plotly.offline import get_plotlyjs

    if not (studies := list({study[0].study: study for study in studies}.values())):
        raise InputError("There is no study to report. Name one.")
    sections = [_section(info, state, model) for info, state, _, model in studies]
    comparison = _comparison([study[:2] for study in studies]) if sections[1:] else None
    parts = {"sections": sections, "comparison": comparison, "plotly": get_plotlyjs()}
    page = templates.render("page.html", analysis=analysis, figures=figures, **parts)
    with output(out) as file:
        file.write(page.encode(errors="replace"))
    return out


def _section(info: Summary, state: StudyState, model: Callable[[], Model]) -> Config:
    importances, features, label = analysis.importances(state), dict[str, float](), None
    reasons, last = None, state.model
    no_features = "The model has no split." if info.task else "This study trains no booster."
    try:
        if loaded := model() if info.task else None:
            features, label = loaded.importances(), loaded.card.encoding.label
            rows = encoded_data.validation(
                state.training_plan.training, Store(environment.store_url())
            )
            reasons = quality.contributions(loaded, rows)
    except CoordError as error:
        no_features = str(error)
    sets = {name: findings.set_title(name) for name in (info.best.metrics if info.best else ())}
    return {
        "kind": findings.kind(info, state),
        "validation_set": findings.validation_set(state),
        "sets": sets | dict.fromkeys(list(sets)[:1], findings.validation_set(state)),
        "sentences": findings.sentences(info, state, label),
        "is_refitted": findings.is_refitted(state),
        "info": info,
        "state": state,
        "title": info.name or info.study,
        "progress": figures.best_over_time(state),
        "curves": figures.learning_curves(state),
        "parameters": figures.shares(importances, "share of importance", "parameters"),
        "agreement": figures.agreement(state),
        "coordinates": figures.parallel_coordinates(state, list(importances)),
        "timeline": figures.timeline(state),
        "features": figures.shares(features, "share of gain", "features"),
        "no_features": no_features,
        "contributions": reasons,
        "calibration": last and quality.calibration(last),
        "precision_recall": last and quality.precision_recall(last),
        "residuals": last and quality.residuals(last),
        "front": last and quality.front(state, last),
        "leaders": analysis.last_results(state)[:10],
        "failures": analysis.failures(state),
        "code": _code(state),
    }


def _code(state: StudyState) -> dict[str, str]:
    if not state.best:
        return {}
    if not isinstance(state.plan, TrainingPlan):
        config = pprint.pformat(state.plan.params | state.best.job.config, sort_dicts=False)
        return {"short": f"config = {config}\nbudget = {state.best.job.budget}"}
    snippet = reproduction.snippet(state)
    if not snippet:
        return {}
    if not reproduction.is_possible(state):
        return {"short": snippet}
    # A colleague has no way into the author's store. An archive has a copy in this folder.
    return {"short": snippet, "whole": reproduction.script(state, "store")}


def _comparison(studies: list[tuple[Summary, StudyState]]) -> Config:
    keys, states = [], [state for _, state in studies]
    for state in states:
        hidden = {"name", "space"} if state.has_built_in_space else {"name"}
        keys.append(dotted({k: v for k, v in folder.study_file(state).items() if k not in hidden}))
    charts = []
    for metric in dict.fromkeys(state.plan.metric for state in states):
        some = [state for state in states if state.plan.metric == metric]
        titles = [f"{one.settings.name or ''} {one.signature[:6]}".strip() for one in some]
        charts.append((metric, figures.compared(some, titles)))
    plans = (state.plan for state in states)
    sets = {isinstance(one, TrainingPlan) and one.training.data.valid[0][1] for one in plans}
    found = {"keys": keys, "differing": differing(keys), "verdict": findings.verdict(studies)}
    return found | {"charts": charts, "is_fair": len(sets) == 1}
