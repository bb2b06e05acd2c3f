"""Put a report together: one HTML file, with its script and its data inside."""

import os
import pprint
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from coord import client
from coord.base.documents import dotted
from coord.client.study import Study
from coord.errors import CoordError, InputError
from coord.outputs import folder, reproduction
from coord.outputs.reports import analysis, figures, templates
from coord.planning.resolve import StudySource
from coord.state import StudyState
from coord.storage.store import output


def report(
    studies: Study | StudySource | Iterable[Study | StudySource], out: str | os.PathLike[str]
) -> Path:
    """Write the report of a study, or the comparison of several."""
    each: Any = studies if isinstance(studies, list | tuple) else [studies]
    return write([s if isinstance(s, Study) else client.load_study(s) for s in each], Path(out))


def write(studies: Sequence[Study], out: Path) -> Path:
    from plotly.offline import get_plotlyjs

    if not (studies := list({study.signature: study for study in studies}.values())):
        raise InputError("There is no study to report. Name one.")
    sections = [_section(study) for study in studies]
    comparison = _comparison(sections) if len(sections) > 1 else None
    page = templates.render(
        "page.html", sections=sections, comparison=comparison, plotly=get_plotlyjs()
    )
    with output(out) as file:
        file.write(page.encode(errors="replace"))
    return out


def _section(study: Study) -> dict[str, Any]:
    info, state = study.summary(), study.snapshot()
    importances, (features, why_not) = analysis.importances(state), _features(study, state)
    no_result = "No job has a result yet."
    charts = [
        (
            "Best value over time",
            "Double-click to see every job.",
            figures.best_over_time(state),
            no_result,
            False,
        ),
        (
            "Learning curves by rung",
            f"Up to {figures.MOST_CURVES} jobs a budget, from its best to its worst.",
            figures.learning_curves(state),
            no_result,
            False,
        ),
        (
            "Parameter importance",
            "What shuffling each costs a random forest that ranks the jobs. Rough with few trials.",
            figures.shares(importances, "share of importance"),
            f"It needs {analysis.FEWEST_TRIALS} trials, and a dimension that predicts their order.",
            False,
        ),
        (
            "Rank agreement between rungs",
            "Near 1, a low rung orders trials as the next does. Only promoted trials count.",
            figures.agreement(state),
            f"Fewer than {analysis.FEWEST_PAIRS} trials went on from one rung to the next.",
            False,
        ),
        (
            "Parallel coordinates",
            "A line for each trial, over its most important dimensions.",
            figures.parallel_coordinates(state, list(importances)),
            "It needs two different configurations.",
            True,
        ),
        (
            "Worker timeline",
            "A bar for each job, in a lane for each busy slot.",
            figures.timeline(state),
            no_result,
            True,
        ),
        (
            "Feature importance",
            "In the study's model.",
            figures.shares(features, "share of gain"),
            why_not,
            False,
        ),
    ]
    return {
        "info": info,
        "state": state,
        "title": info["name"] or info["study"],
        "charts": charts,
        "leaders": analysis.last_results(state)[:10],
        "failures": analysis.failures(state),
        "code": _code(study, state),
    }


def _features(study: Study, state: StudyState) -> tuple[dict[str, float], str]:
    if not state.plan.training:
        return {}, "This study trains no booster."
    try:
        return study.model().importances(), "The model has no split."
    except CoordError as error:
        return {}, str(error)


def _code(study: Study, state: StudyState) -> dict[str, str]:
    if not state.best:
        return {}
    if not state.plan.training:
        config = pprint.pformat(state.plan.params | state.best.job.config, sort_dicts=False)
        return {"short": f"config = {config}\nbudget = {state.best.job.budget}"}
    return {
        "short": reproduction.snippet(state),
        "whole": reproduction.script(state, study.store.name),
    }


def _comparison(sections: list[dict[str, Any]]) -> dict[str, Any]:
    keys = []
    for section in sections:
        study = folder.study_file(section["state"])
        is_built_in = section["state"].plan.portfolio
        keys.append(
            dotted(
                {
                    k: v
                    for k, v in study.items()
                    if k != "name" and not (k == "space" and is_built_in)
                }
            )
        )
    names = dict.fromkeys(name for each in keys for name in each)
    differing = [name for name in names if len({repr(each.get(name)) for each in keys}) > 1]
    charts = []
    for metric in dict.fromkeys(section["info"]["metric"] for section in sections):
        some = [section for section in sections if section["info"]["metric"] == metric]
        titles = [f"{one['info']['study'][:6]} {one['info']['name'] or ''}" for one in some]
        charts.append((metric, figures.compared([one["state"] for one in some], titles)))
    trainings = (section["state"].plan.training for section in sections)
    is_fair = len({one and one.data.valid[0][1] for one in trainings}) == 1
    return {"keys": keys, "differing": differing, "charts": charts, "is_fair": is_fair}
