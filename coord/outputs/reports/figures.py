"""The report's charts, as Plotly's JSON. None uses WebGL, which some viewers lack."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from coord.outputs.reports import analysis
from coord.outputs.reports.layout import (
    BEST,
    COLOURS,
    FAILED,
    FAINT,
    LINE_PIXELS,
    Figure,
    figure,
    safe,
)
from coord.outputs.reports.templates import shown
from coord.schema import Dimension, TrainingPlan
from coord.schema.templates import text
from coord.state import JobState, StudyState, views

MOST_CURVES = 40  # For each budget.
MOST_LINES, MOST_AXES, AXIS_PIXELS = 400, 10, 104
MOST_BARS = 30
INACTIVE = -0.12  # The height of a dimension that a trial does not have.


def _value_axis(
    state: StudyState, values: Sequence[float], best: Sequence[float], kept: float | None = None
) -> Figure:
    """It opens on the better values. A few far ones would flatten all the others."""
    losses = np.array([state.plan.loss(value) for value in values])
    low, high = losses.min(), np.quantile(losses, 0.8)
    high = max(high, *(state.plan.loss(v) for v in (best[len(best) // 10], kept) if v is not None))
    axis: Figure = {"title": {"text": safe(state.plan.metric)}}
    if high > low and losses.max() - low > 3 * (high - low):
        ends = low - 0.08 * (high - low), high + 0.5 * (high - low)
        axis["range"] = sorted(state.plan.loss(float(end)) for end in ends)
    return axis


def _beyond(axis: Figure, values: Sequence[float]) -> str:
    low, high = axis.get("range", (-math.inf, math.inf))
    count = sum(not low <= value <= high for value in values)
    return f"{count:,} worse point(s) lie beyond the axis: Autoscale shows them." * bool(count)


def _title(job: JobState) -> str:
    if job.job.trial is None:
        return f"{job.job.kind} job"
    if job.job.kind == "refit":
        return f"trial {job.job.trial}, on all rows"
    where = f"budget {job.job.budget}" if job.job.fold is None else f"fold {job.job.fold + 1}"
    return f"trial {job.job.trial}, {where}"


def _about(job: JobState) -> str:
    if not job.result or job.job.kind == "refit":  # No rows are left to score a refit on.
        return _title(job) + ": failed" * (not job.result)
    carried = "<br>as at the rung below: it had stopped improving" * analysis.is_carried_over(job)
    return f"{_title(job)}: {job.result.value:.6g}{carried}"


def _steps(points: list[analysis.Point], name: str, colour: str) -> Figure:
    turns = [points[0], *(b for a, b in pairwise(points) if b.best != a.best or b is points[-1])]
    line = {"shape": "hv", "color": colour, "width": 2}
    x, y = [p.seconds for p in turns], [p.best for p in turns]
    return {"x": x, "y": y, "mode": "lines" if turns[1:] else "markers", "line": line, "name": name}


def best_over_time(state: StudyState) -> Figure | None:
    if not (points := analysis.progress(state)):
        return None
    jobs: Figure = {
        "x": [round(point.seconds, 3) for point in points],
        "y": [point.result.value for point in points],
        "text": [_about(point.job) for point in points],
        "hoverinfo": "text",
        "mode": "markers",
        "marker": {"color": COLOURS[0], "opacity": 0.45, "size": 4 if len(points) > 500 else 7},
        "name": "job",
    }
    data = [
        jobs,
        _steps(
            points,
            "blend" if (points[0].job.job.kind == "selection") else "best trial so far",
            BEST,
        ),
    ]
    data[0] |= {"showlegend": points[0].job.job.kind != "selection"}
    values: list[float] = [point.result.value for point in points]
    if (
        len(views.members(state)) > 1
        and points[0].job.job.kind == "search"
        and (best := views.best(state))
    ):
        star = {"symbol": "star", "size": 12, "color": COLOURS[2]}
        where = {"x": [points[-1].seconds], "y": [best.value], "mode": "markers"}
        data.append(where | {"marker": star, "name": "ensemble", "hoverinfo": "y+name"})
        values.append(best.value)
    if (baseline := views.baseline(state)) is not None:
        line = {"dash": "dot", "color": COLOURS[1]}
        y = [baseline] * 2
        x = [0, points[-1].seconds]
        data.append({"x": x, "y": y, "mode": "lines", "line": line, "name": "untuned"})
        values.append(baseline)
    axis = _value_axis(state, values, [point.best for point in points], baseline)
    return figure(data, "seconds of search", axis, note=_beyond(axis, values))


def compared(states: Sequence[StudyState], titles: Sequence[str]) -> Figure | None:
    """For studies that share a metric."""
    each = zip(map(analysis.progress, states), titles, strict=True)
    data = [_steps(p, safe(t, 36), COLOURS[i % len(COLOURS)]) for i, (p, t) in enumerate(each) if p]
    metric = states[0].plan.metric
    return figure(data, "seconds of search", metric, showlegend=True) if data else None


def _curve(job: JobState, has_rounds: bool) -> list[tuple[int, float]]:
    """A job with no curve of its own has only its result, and that of the rung below."""
    assert job.result
    ends = [(one.budget, one.result) for one in [job.job.parent] if one]
    ends.append((job.job.budget, job.result))
    known = [(one.best_round if has_rounds else budget, one.value) for budget, one in ends]
    return job.result.curve or known


def learning_curves(state: StudyState) -> Figure | None:
    trained = (job for job in state.comparable_jobs() if not analysis.is_carried_over(job))
    if not (done := sorted((job for job in trained if job.result), key=state.rank)):
        return None
    data, values, has_rounds = [], list[float](), isinstance(state.plan, TrainingPlan)
    unit, drawn, budgets = "round" if has_rounds else "budget", 0, {j.job.budget for j in done}
    for place, budget in enumerate(sorted(budgets)):
        jobs = [job for job in done if job.job.budget == budget]
        x, y, about = list[Any](), list[Any](), list[Any]()
        for job in jobs[:: math.ceil(len(jobs) / MOST_CURVES)]:
            rounds, scores = zip(*(curve := _curve(job, has_rounds)), strict=True)
            x, y, drawn = [*x, *rounds, None], [*y, *scores, None], drawn + 1
            about += [*(f"trial {job.job.trial}, {unit} {at}: {v:.6g}" for at, v in curve), ""]
            values += scores
        style = {"color": COLOURS[place % len(COLOURS)], "width": 1.2}
        trace = {"x": x, "y": y, "text": about, "hoverinfo": "text", "line": style, "opacity": 0.7}
        mode = "lines" if jobs[0].result and jobs[0].result.curve[1:] else "lines+markers"
        name = f"up to {budget:,} rounds" if has_rounds else f"budget {budget:,}"
        data.append(trace | {"mode": mode, "marker": {"size": 4}, "name": name})
    axis = {"title": {"text": "rounds" if has_rounds else "budget"}, "type": "log", "dtick": 1}
    scale = _value_axis(state, values, [job.result.value for job in done[::-1] if job.result])
    note = f"{drawn:,} of {len(done):,} are drawn, from the best to the worst. " * (
        drawn < len(done)
    )
    return figure(
        data, axis, scale, showlegend=len(budgets) > 1, note=note + _beyond(scale, values)
    )


def shares(
    values: dict[str, float], title: str, of: str = "", digits: str = ".0%"
) -> Figure | None:
    if not any(values.values()):
        return None
    top = dict([pair for pair in values.items() if pair[1]][:MOST_BARS])
    names, places = [safe(name, 22) for name in top], list(range(len(top)))
    bars: Figure = {"type": "bar", "orientation": "h", "x": list(top.values()), "y": places}
    bars |= {
        "hovertext": [
            f"{safe(name)}: {share:{'.1%' if '%' in digits else '.3g'}}"
            for name, share in top.items()
        ]
    }
    bars |= {"marker": {"color": COLOURS[0]}, "hoverinfo": "text"}
    y = {"tickvals": places, "ticktext": names, "range": [len(top) - 0.5, -0.5]}
    lines = 1 + max(name.count("<br>") for name in names)
    rest = f"These are the top {len(top)} of {len(values):,} {of}"
    rest += "." if sum(map(bool, values.values())) > len(top) else ". The others have none."
    note = rest * (len(top) < len(values))
    height = 100 + len(top) * (LINE_PIXELS * lines + 3)
    return figure(
        [bars], {"title": {"text": title}, "tickformat": digits}, y, height=height, note=note
    )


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
    return figure([bars], "rungs" if state.is_paced else "budgets", y)


def _ticks(dimension: Dimension) -> list[tuple[float, str]]:
    if values := dimension.values:
        shown = values[:: math.ceil(len(values) / 8)]
        return [(analysis.position(dimension, value), text(value)) for value in shown]
    ends = dimension.low, dimension.middle, dimension.high
    return [(analysis.position(dimension, value), f"{value:.4g}") for value in ends]


def _along(job: JobState, names: list[str], rank: int) -> list[str]:
    """What its line says at each axis, and at the gap after the last."""
    config, trial = job.job.config, f"trial {job.job.trial}"
    values = (shown(config[name]) if name in config else "inactive" for name in names)
    each = (f"{trial}<br>{safe(f'{n} = {v}')}" for n, v in zip(names, values, strict=True))
    return [*each, f"rank {rank}<br>{_about(job)}", ""]


def parallel_coordinates(state: StudyState, first: Sequence[str]) -> Figure | None:
    """`first` are the dimensions to prefer. The last axis is the trial's rank."""
    every = [job for job in analysis.last_results(state) if job.job.config]
    jobs = every[:: (step := max(1, math.ceil(len(every) / MOST_LINES)))]
    columns = analysis.positions(state, jobs)
    if not (names := [n for n in dict.fromkeys([*first, *columns]) if n in columns][:MOST_AXES]):
        return None
    rank = np.linspace(1, 0, len(jobs))
    heights = np.nan_to_num(np.column_stack([*(columns[n] for n in names), rank]), nan=INACTIVE)
    about = [_along(job, names, 1 + place * step) for place, job in enumerate(jobs)]
    top = max(2, len(jobs) // 5)
    bands = [("the others", slice(top, None), FAINT), ("the next best", slice(1, top), COLOURS[0])]
    data = [
        {
            "x": [*range(len(names) + 1), None] * len(jobs[rows]),
            "y": [value for line in heights[rows].round(4).tolist() for value in (*line, None)],
            "text": [words for line in about[rows] for words in line],
            "hoverinfo": "text",
            "mode": "lines",
            "line": {"color": colour, "width": 3 if colour == BEST else 1},
            "opacity": 1 if colour == BEST else 0.7,
            "name": name,
        }
        for name, rows, colour in [*bands, ("the best", slice(1), BEST)]
        if jobs[rows]
    ]
    marks = [_ticks(state.plan.space[name]) for name in names]
    for axis, name in zip(marks, names, strict=True):
        axis += [(INACTIVE, "inactive")] if np.isnan(columns[name]).any() else []
    marks.append([(rank[i], str(1 + i * step)) for i in {0, len(jobs) // 2, len(jobs) - 1}])
    style = {"showarrow": False, "bgcolor": "rgba(255,255,255,0.85)", "font": {"size": 11}}
    labels = [
        style | {"x": place, "y": float(height), "text": safe(words, 15)}
        for place, axis in enumerate(marks)
        for height, words in dict(axis).items()
    ]
    titles = [safe(name, 14) for name in (*names, f"rank by {state.plan.metric}")]
    x = {"tickvals": list(range(len(titles))), "ticktext": titles, "gridcolor": "#64748b"}
    x |= {"range": [-0.5, len(names) + 0.5], "tickangle": 0}
    which = "most important" if first else "first"
    note = f"These are the {len(names)} {which} of {len(columns)} parameters that vary. "
    note *= len(names) < len(columns)
    note += f"One trial in {step} is drawn." * (step > 1)
    size = {"height": 420, "least_width": AXIS_PIXELS * len(titles)}
    margin = {"l": 0, "r": 0, "t": 28, "b": 44}
    return figure(data, x, {"visible": False}, annotations=labels, note=note, margin=margin, **size)


def timeline(state: StudyState) -> Figure | None:
    if not (lanes := analysis.lanes(state)):
        return None
    start = min(jobs[0].started or 0 for jobs in lanes.values())
    budgets = sorted({job.job.budget for job in state.search_jobs() if job.result})

    def rung(budget: int) -> str:
        return f"budget {budget}" if budgets[1:] else "trial"

    kinds = {rung(budget): COLOURS[i % len(COLOURS)] for i, budget in enumerate(budgets)}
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
            kind = rung(job.job.budget) if job.job.kind == "search" else job.job.kind
            bars[kind if job.result else "failed"].append((place, job))
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "y": [place for place, _ in each],
            "base": [round((job.started or 0) - start, 3) for _, job in each],
            "x": [round((job.finished or 0) - (job.started or 0), 3) for _, job in each],
            "hovertext": [f"{_about(job)}<br>on {safe(job.worker)}" for _, job in each],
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
    workers = list(dict.fromkeys(worker for worker, _ in lanes))
    names = [f"worker {workers.index(worker) + 1}, lane {lane}" for worker, lane in lanes]
    y = {"tickvals": list(range(len(lanes))), "ticktext": names, "autorange": "reversed"}
    height = 170 + (24 if len(lanes) < 30 else LINE_PIXELS) * len(lanes)
    x = "seconds since the first job"
    return figure(data, x, y, barmode="overlay", height=height, showlegend=True)
