"""The score against the search's time, for one study and for several."""

from itertools import pairwise

from coord.outputs.reports import findings
from coord.outputs.reports.charts.layout import (
    BEST,
    COLOURS,
    Chart,
    Json,
    axis,
    colour,
    describe_job,
    layout,
    note_on_hidden,
    safe,
    score_axis,
)
from coord.outputs.reports.history import History, Point
from coord.state import StudyState, views

MANY_JOBS = 500  # Their dots are smaller.
LEGEND_WIDTH = 36  # Characters.
_TIME_AXIS = axis("seconds of search", rangemode="tozero")


def of_study(state: StudyState, history: History) -> Chart | None:
    if not history.line:
        return None
    name = findings.model_name(state)
    notes = []
    if history.jobs:
        notes.append("Each dot is one trial at one budget.")
        traces = [_dots(history.jobs), _steps(history.best_jobs, "best trial so far", BEST)]
        if history.models:
            traces.append(_stars(history.models, name))
    else:
        traces = [_steps(history.models, name, BEST)]
        left_out = len(state.selections) - len(history.models)
        if left_out:
            notes.append(f"{left_out} early score(s) do not compare, and are left out.")
    if history.has_moved_models:
        notes.append(
            "Early scores are on fewer folds, so each is drawn by its gain over the untuned "
            "booster on the same folds."
        )

    values = [point.value for point in history.jobs + history.models]
    kept = [history.line[len(history.line) // 10].value]  # The first few may be far off.
    untuned = views.baseline(state)
    if untuned is not None:
        traces.append(_untuned_line(untuned, history.line[-1].seconds))
        values.append(untuned)
        kept.append(untuned)
    y_axis = score_axis(state.plan, values, kept)
    notes.append(note_on_hidden(y_axis, values))
    return Chart(traces, layout(_TIME_AXIS, y_axis, showlegend=True), " ".join(notes))


def of_studies(metric: str, histories: dict[str, History]) -> Chart | None:
    """Return a line for each study, by its title, which ends at its model's score."""
    traces = []
    for place, (title, history) in enumerate(histories.items()):
        points = history.best_jobs + history.models[-1:] if history.jobs else history.models
        if points:
            traces.append(_steps(points, safe(title, LEGEND_WIDTH), colour(place)))
    if not traces:
        return None
    return Chart(traces, layout(_TIME_AXIS, axis(metric), showlegend=True))


def _dots(points: list[Point]) -> Json:
    size = 4 if len(points) > MANY_JOBS else 7
    return {
        "name": "job",
        "mode": "markers",
        "x": [round(point.seconds, 3) for point in points],
        "y": [point.value for point in points],
        "text": [describe_job(point.job) for point in points],
        "hoverinfo": "text",
        "marker": {"color": COLOURS[0], "opacity": 0.45, "size": size},
    }


def _steps(points: list[Point], name: str, line_colour: str) -> Json:
    turns = [points[0]]
    for previous, point in pairwise(points):
        if point.value != previous.value or point is points[-1]:
            turns.append(point)
    return {
        "name": name,
        "mode": "lines" if len(turns) > 1 else "markers",
        "x": [point.seconds for point in turns],
        "y": [point.value for point in turns],
        "hovertemplate": "%{y:.6g} after %{x:.1f} s",
        "line": {"shape": "hv", "color": line_colour, "width": 2},
    }


def _stars(points: list[Point], name: str) -> Json:
    return {
        "name": name,
        "mode": "markers",
        "x": [point.seconds for point in points],
        "y": [point.value for point in points],
        "hoverinfo": "y+name",
        "marker": {"symbol": "star", "size": 12, "color": COLOURS[2]},
    }


def _untuned_line(value: float, seconds: float) -> Json:
    return {
        "name": "untuned",
        "mode": "lines",
        "x": [0, seconds],
        "y": [value, value],
        "line": {"dash": "dot", "color": COLOURS[1]},
    }
