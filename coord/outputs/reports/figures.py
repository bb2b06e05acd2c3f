"""The report's charts, as Plotly's JSON. None uses WebGL, which some viewers lack."""

import html
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from coord.outputs.reports import analysis
from coord.schema import Dimension, TrainingPlan
from coord.schema.templates import text
from coord.state import JobState, StudyState, views

Figure = dict[str, Any]

COLOURS = ("#2563eb", "#d97706", "#059669", "#9333ea", "#db2777", "#0891b2", "#65a30d", "#78716c")
FAINT, BEST, FAILED = "#cbd5e1", "#111827", "#dc2626"
MOST_CURVES = 40  # For each budget.
MOST_LINES = 400
MOST_BARS = 15


def safe(words: object, most: int = 40) -> str:
    """Plotly reads tags in text."""
    words = str(words)
    return html.escape(words if len(words) <= most else words[: most - 1] + "…", quote=False)


def _figure(data: list[Figure], x: Figure | str, y: Figure | str, **layout: Any) -> Figure:
    axes = [{"title": {"text": safe(one)}} if isinstance(one, str) else one for one in (x, y)]
    usual = {"automargin": True, "gridcolor": "#eef2f6", "zeroline": False}
    return {
        "data": data,
        "layout": {
            "height": 340,
            "margin": {"l": 56, "r": 16, "t": 28, "b": 44},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#334155"},
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
            "hovermode": "closest",
            "xaxis": usual | axes[0],
            "yaxis": usual | axes[1],
            **layout,
        },
    }


def _value_axis(state: StudyState, values: Sequence[float], best: Sequence[float]) -> Figure:
    """It opens on the better values. A few far ones would flatten all the others."""
    losses = np.array([state.plan.loss(value) for value in values])
    low, high = losses.min(), np.quantile(losses, 0.8)
    high = max(high, state.plan.loss(best[len(best) // 10]))
    axis: Figure = {"title": {"text": safe(state.plan.metric)}}
    if high > low and losses.max() - low > 3 * (high - low):
        ends = low - 0.08 * (high - low), high + 0.5 * (high - low)
        axis["range"] = sorted(state.plan.loss(float(end)) for end in ends)
    return axis


def _about(job: JobState) -> str:
    what = f"trial {job.job.trial}" if job.job.kind == "search" else f"{job.job.kind} job"
    outcome = f"{job.result.value:.6g}" if job.result else "failed"
    if job.job.candidates:
        return f"{what}: {outcome}"
    where = f"budget {job.job.budget}" if job.job.fold is None else f"fold {job.job.fold}"
    return f"{what}, {where}: {outcome}"


def _steps(points: list[analysis.Point], name: str, colour: str) -> Figure:
    turns = [points[0], *(b for a, b in pairwise(points) if b.best != a.best or b is points[-1])]
    line = {"shape": "hv", "color": colour, "width": 2}
    x, y = [p.seconds for p in turns], [p.best for p in turns]
    return {"x": x, "y": y, "mode": "lines" if turns[1:] else "markers", "line": line, "name": name}


def best_over_time(state: StudyState) -> Figure | None:
    if not (points := analysis.progress(state)):
        return None
    jobs = {
        "x": [round(point.seconds, 3) for point in points],
        "y": [point.result.value for point in points],
        "text": [_about(point.job) for point in points],
        "hoverinfo": "text",
        "mode": "markers",
        "marker": {"color": COLOURS[0], "opacity": 0.45, "size": 4 if len(points) > 500 else 7},
        "name": "job",
    }
    data = [jobs, _steps(points, "blend" if state.bags else "best so far", BEST)]
    if (baseline := views.baseline(state)) is not None:
        line = {"dash": "dot", "color": COLOURS[1]}
        y = [baseline] * 2
        x = [0, points[-1].seconds]
        data.append({"x": x, "y": y, "mode": "lines", "line": line, "name": "untuned"})
    axis = _value_axis(state, jobs["y"], [point.best for point in points])  # type: ignore[arg-type]
    return _figure(data, "seconds of search", axis)


def compared(states: Sequence[StudyState], titles: Sequence[str]) -> Figure | None:
    """For studies that share a metric."""
    each = zip(map(analysis.progress, states), titles, strict=True)
    data = [_steps(p, safe(t, 60), COLOURS[i % len(COLOURS)]) for i, (p, t) in enumerate(each) if p]
    metric = states[0].plan.metric
    return _figure(data, "seconds of search", metric, showlegend=True) if data else None


def _curve(job: JobState) -> list[tuple[int, float]]:
    assert job.result
    parent = job.job.parent
    if job.result.curve:
        return job.result.curve
    below = [(parent.budget, parent.result.value)] if parent else []
    return [*below, (job.job.budget, job.result.value)]


def learning_curves(state: StudyState) -> Figure | None:
    done = sorted((job for job in state.comparable_jobs() if job.result), key=state.rank)
    if not done:
        return None
    data, values, has_rounds = [], list[float](), isinstance(state.plan, TrainingPlan)
    for place, budget in enumerate(sorted({job.job.budget for job in done})):
        jobs = [job for job in done if job.job.budget == budget]
        x, y, about = list[Any](), list[Any](), list[Any]()
        for job in jobs[:: math.ceil(len(jobs) / MOST_CURVES)]:
            rounds, scores = zip(*_curve(job), strict=True)
            x, y = [*x, *rounds, None], [*y, *scores, None]
            about += [*[_about(job)] * len(rounds), ""]
            values += scores
        style = {"color": COLOURS[place % len(COLOURS)], "width": 1.2}
        trace = {"x": x, "y": y, "text": about, "hoverinfo": "text", "line": style, "opacity": 0.7}
        mode = "lines" if jobs[0].result and jobs[0].result.curve else "lines+markers"
        name = f"budget {budget} ({len(jobs):,})"
        data.append(trace | {"mode": mode, "marker": {"size": 4}, "name": name})
    axis = {"title": {"text": "rounds" if has_rounds else "budget"}, "type": "log"}
    ends = [job.result.value for job in done if job.result]
    return _figure(data, axis, _value_axis(state, values, ends[::-1]), showlegend=True)


def shares(values: dict[str, float], title: str) -> Figure | None:
    if not any(values.values()):
        return None
    top = list(values.items())[:MOST_BARS]
    places = list(range(len(top)))
    bars = {"type": "bar", "orientation": "h", "x": [share for _, share in top], "y": places}
    names = {"tickvals": places, "ticktext": [safe(n, 28) for n, _ in top], "autorange": "reversed"}
    axis = {"title": {"text": title}, "tickformat": ".0%"}
    return _figure([bars | {"marker": {"color": COLOURS[0]}, "hoverinfo": "x"}], axis, names)


def agreement(state: StudyState) -> Figure | None:
    if not (found := analysis.rank_agreement(state)):
        return None
    bars = {
        "type": "bar",
        "x": [f"{low} → {high}<br>{count:,} trials" for low, high, count, _ in found],
        "y": [correlation for *_, correlation in found],
        "text": [f"{correlation:.2f}" for *_, correlation in found],
        "marker": {"color": COLOURS[0]},
        "width": 0.5,
        "hoverinfo": "none",
    }
    low = min(0, *(correlation - 0.05 for *_, correlation in found))
    y = {"title": {"text": "Spearman correlation"}, "range": [low, 1.02]}
    return _figure([bars], "rungs" if state.is_paced else "budgets", y)


def _ticks(dimension: Dimension) -> list[tuple[float, str]]:
    if values := dimension.values:
        shown = values[:: math.ceil(len(values) / 8)]
        return [(analysis.position(dimension, value), text(value)) for value in shown]
    ends = dimension.low, dimension.middle, dimension.high
    return [(analysis.position(dimension, value), f"{value:.4g}") for value in ends]


def parallel_coordinates(state: StudyState, first: Sequence[str]) -> Figure | None:
    """`first` are the dimensions to prefer. The last axis is the trial's rank."""
    jobs = [job for job in analysis.last_results(state) if job.job.config]
    jobs = jobs[:: max(1, math.ceil(len(jobs) / MOST_LINES))]
    columns = analysis.positions(state, jobs)
    if not (names := [name for name in dict.fromkeys([*first, *columns]) if name in columns][:10]):
        return None
    rank = np.linspace(1, 0, len(jobs))
    heights = np.nan_to_num(np.column_stack([*(columns[name] for name in names), rank]), nan=-0.12)
    top = max(2, len(jobs) // 5)
    bands = [("the others", slice(top, None), FAINT), ("best fifth", slice(1, top), COLOURS[0])]
    data = [
        {
            "x": [*range(len(names) + 1), None] * len(jobs[rows]),
            "y": [value for line in heights[rows].round(4).tolist() for value in (*line, None)],
            "text": [_about(job) for job in jobs[rows] for _ in range(len(names) + 2)],
            "hoverinfo": "text",
            "mode": "lines",
            "line": {"color": colour, "width": 3 if colour == BEST else 1},
            "opacity": 1 if colour == BEST else 0.7,
            "name": name,
        }
        for name, rows, colour in [*bands, ("best", slice(1), BEST)]
        if jobs[rows]
    ]
    marks = [_ticks(state.plan.space[name]) for name in names]
    for axis, name in zip(marks, names, strict=True):
        axis += [(-0.12, "inactive")] if np.isnan(columns[name]).any() else []
    ends = 0, len(jobs) // 2, len(jobs) - 1
    marks.append([(rank[i], f"{r.value:.4g}") for i in ends if (r := jobs[i].result)])
    style = {"showarrow": False, "bgcolor": "rgba(255,255,255,0.85)", "font": {"size": 11}}
    labels = [
        style | {"x": place, "y": float(height), "text": safe(words, 16)}
        for place, axis in enumerate(marks)
        for height, words in axis
    ]
    titles = [safe(name, 24) for name in (*names, state.plan.metric)]
    x = {"tickvals": list(range(len(titles))), "ticktext": titles, "gridcolor": "#64748b"}
    x |= {"range": [-0.35, len(names) + 0.35]}
    return _figure(data, x, {"visible": False}, annotations=labels, height=400)


def timeline(state: StudyState) -> Figure | None:
    if not (lanes := analysis.lanes(state)):
        return None
    start = min(jobs[0].started or 0 for jobs in lanes.values())
    budgets = sorted({job.job.budget for job in state.search_jobs() if job.result})
    kinds = {f"budget {b}": COLOURS[i % len(COLOURS)] for i, b in enumerate(budgets)}
    kinds |= {
        "baseline": FAINT,
        "blend": FAINT,
        "refit": COLOURS[-1],
        "final": BEST,
        "failed": FAILED,
    }
    bars: dict[str, list[tuple[int, JobState]]] = {kind: [] for kind in kinds}
    for place, jobs in enumerate(lanes.values()):
        for job in jobs:
            kind = f"budget {job.job.budget}" if job.job.kind == "search" else job.job.kind
            bars[kind if job.result else "failed"].append((place, job))
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "y": [place for place, _ in each],
            "base": [round((job.started or 0) - start, 3) for _, job in each],
            "x": [round((job.finished or 0) - (job.started or 0), 3) for _, job in each],
            "hovertext": [_about(job) for _, job in each],
            "hoverinfo": "text",
            "marker": {
                "color": kinds[kind],
                "line": {"color": "white", "width": 0.5 * (len(state.jobs) < 500)},
            },
            "name": kind,
        }
        for kind, each in bars.items()
        if each
    ]
    names = [f"{safe(worker, 28)} · {lane}" for worker, lane in lanes]
    y = {"tickvals": list(range(len(lanes))), "ticktext": names, "autorange": "reversed"}
    height = min(900, 130 + 24 * len(lanes))
    x = "seconds since the first job"
    return _figure(data, x, y, barmode="overlay", height=height, showlegend=True)
