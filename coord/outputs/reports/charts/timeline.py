"""The worker timeline: a bar for each job that ran."""

from collections import defaultdict
from dataclasses import dataclass

from coord.outputs.reports.charts.layout import (
    BEST,
    COLOURS,
    FAILED,
    FAINT,
    LINE_PIXELS,
    Chart,
    Json,
    axis,
    colour,
    describe_job,
    layout,
    safe,
)
from coord.schema import TrialJob
from coord.state import StudyState
from coord.state.jobs import AnyJobState

MANY_JOBS = 500  # Their bars get no outline, which would hide them.
MANY_LANES = 30  # They are drawn closer together.
LANE_PIXELS = 24

_COLOURS_BY_KIND = {
    "baseline": FAINT,
    "selection": FAINT,
    "refit": COLOURS[-1],
    "final": BEST,
    "failed": FAILED,
}


@dataclass(frozen=True)
class _Bar:
    job: AnyJobState
    start: float
    end: float
    lane: tuple[str, int]  # A worker's name, and a number from 1.


def worker_timeline(state: StudyState) -> Chart | None:
    bars = _bars(state)
    if not bars:
        return None
    lanes = sorted({bar.lane for bar in bars})
    heights = {lane: height for height, lane in enumerate(lanes)}
    budgets = sorted({job.job.budget for job in state.search_jobs() if job.result})
    colours = {_trial_kind(budget, budgets): colour(place) for place, budget in enumerate(budgets)}
    colours |= _COLOURS_BY_KIND
    by_kind = defaultdict(list)
    for bar in bars:
        by_kind[_kind(bar.job, budgets)].append(bar)

    outline = {"color": "white", "width": 0.5 if len(bars) < MANY_JOBS else 0}
    traces = []
    for kind, kind_colour in colours.items():
        if by_kind[kind]:
            trace = _trace(by_kind[kind], heights, origin=bars[0].start)
            traces.append(trace | {"name": kind, "marker": {"color": kind_colour, "line": outline}})

    workers = list(dict.fromkeys(worker for worker, _ in lanes))
    labels = [f"worker {workers.index(worker) + 1}, lane {number}" for worker, number in lanes]
    x_axis = axis("seconds since the first job")
    y_axis = {"tickvals": list(heights.values()), "ticktext": labels, "autorange": "reversed"}
    height = 170 + len(lanes) * (LANE_PIXELS if len(lanes) < MANY_LANES else LINE_PIXELS)
    return Chart(traces, layout(x_axis, y_axis, barmode="overlay", height=height, showlegend=True))


def _bars(state: StudyState) -> list[_Bar]:
    """Return the bars by their start. Each worker has as few lanes as keep its jobs apart."""
    busy_until: dict[tuple[str, int], float] = {}
    bars = []
    for job in sorted(state.jobs.values(), key=lambda job: job.started or 0):
        if not (job.started and job.finished and job.worker):
            continue
        number = 1
        while busy_until.get((job.worker, number), 0) > job.started:
            number += 1
        busy_until[job.worker, number] = job.finished
        bars.append(_Bar(job, job.started, job.finished, (job.worker, number)))
    return bars


def _kind(job: AnyJobState, budgets: list[int]) -> str:
    """Return a job's entry in the legend."""
    if not job.result:
        return "failed"
    if isinstance(job.job, TrialJob):
        return _trial_kind(job.job.budget, budgets)
    return str(job.job.kind)


def _trial_kind(budget: int, budgets: list[int]) -> str:
    return f"budget {budget}" if len(budgets) > 1 else "trial"


def _trace(bars: list[_Bar], heights: dict[tuple[str, int], int], origin: float) -> Json:
    return {
        "type": "bar",
        "orientation": "h",
        "y": [heights[bar.lane] for bar in bars],
        "base": [round(bar.start - origin, 3) for bar in bars],
        "x": [round(bar.end - bar.start, 3) for bar in bars],
        "hovertext": [f"{describe_job(bar.job)}<br>on {safe(bar.job.worker)}" for bar in bars],
        "hoverinfo": "text",
    }
