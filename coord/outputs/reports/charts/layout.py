"""What all the charts share: colours, axes, and users' text in them."""

import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coord.outputs.reports import analysis
from coord.schema import Plan, RefitJob, TrialJob
from coord.state.jobs import AnyJobState

Json = dict[str, Any]

COLOURS = ("#2563eb", "#d97706", "#059669", "#9333ea", "#db2777", "#0891b2", "#65a30d", "#78716c")
FAINT = "#cbd5e1"
BEST = "#111827"
FAILED = "#dc2626"
LINE_PIXELS = 15

SHOWN_SHARE = 0.8  # An axis of scores opens on at least this share of them, the better ones.
LEAST_SPAN = 0.01  # Of the score. On a shorter axis, noise would look like progress.

_AXIS = {"automargin": True, "gridcolor": "#eef2f6", "zeroline": False, "ticklabelstandoff": 5}
_LAYOUT = {
    "height": 320,
    "margin": {"l": 48, "r": 12, "t": 8, "b": 44},
    "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#334155"},
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
    "hovermode": "closest",
    "hoverdistance": -1,  # A finger is no fine pointer, so the nearest point answers.
}


@dataclass(frozen=True)
class Chart:
    traces: list[Json]
    layout: Json
    note: str = ""  # On what it leaves out, for the caption.
    least_width: int = 0  # Pixels. A narrower page scrolls it sideways.


def layout(x_axis: Json, y_axis: Json, **options: Any) -> Json:
    """Return Plotly's layout with those axes. `options` are more of its keys."""
    return {**_LAYOUT, "xaxis": _AXIS | x_axis, "yaxis": _AXIS | y_axis, **options}


def axis(title: str, **options: Any) -> Json:
    return {"title": {"text": safe(title), "standoff": 10}, **options}


def log_axis(title: str) -> Json:
    """Return a logarithmic axis. Its ticks are left to Plotly, so that any zoom has some."""
    return axis(title, type="log", tickformat="~g", minorloglabels="complete", nticks=5)


def score_axis(plan: Plan, values: Sequence[float], kept: Sequence[float]) -> Json:
    """Return an axis that opens on the better values, and on those `kept`.

    A few far values would flatten all the others.
    """
    losses = np.array([plan.loss(value) for value in values])
    best, worst = float(losses.min()), float(losses.max())
    worst_shown = max(float(np.quantile(losses, SHOWN_SHARE)), *map(plan.loss, kept))
    span = worst_shown - best
    least_span = LEAST_SPAN * abs(best)
    if worst - best < least_span:
        middle = (best + worst) / 2
        ends = middle - 0.6 * least_span, middle + 0.6 * least_span
    elif span > 0 and worst - best > 3 * span:
        ends = best - 0.08 * span, worst_shown + 0.5 * span
    else:
        return axis(plan.metric)
    return axis(plan.metric, range=sorted(map(plan.loss, ends)))


def note_on_hidden(y_axis: Json, values: Sequence[float]) -> str:
    """Return a sentence on the values that lie beyond an axis, if any do."""
    if "range" not in y_axis:
        return ""
    low, high = y_axis["range"]
    count = sum(1 for value in values if not low <= value <= high)
    return f"{count:,} worse point(s) lie beyond the axis: Autoscale shows them." if count else ""


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def describe_job(job: AnyJobState) -> str:
    """Return a job's tooltip."""
    title = _job_title(job)
    if not job.result:
        return f"{title}: failed"
    if isinstance(job.job, RefitJob):  # No rows are left to score it on.
        return title
    text = f"{title}: {job.result.value:.6g}"
    if analysis.is_carried_over(job):
        text += "<br>as at the rung below: it had stopped improving"
    return text


def _job_title(job: AnyJobState) -> str:
    if isinstance(job.job, RefitJob):
        return f"trial {job.job.trial}, on all rows"
    if not isinstance(job.job, TrialJob):
        return f"{job.job.kind} job"
    if job.job.fold is None:
        return f"trial {job.job.trial}, budget {job.job.budget}"
    return f"trial {job.job.trial}, fold {job.job.fold + 1}"


def safe(words: object, width: int = 40) -> str:
    """Return the words in lines of at most that many characters, escaped: Plotly reads tags."""
    text = str(words)
    lines = textwrap.wrap(text, width) if " " in text else _wrap_name(text, width)
    return "<br>".join(html.escape(line, quote=False) for line in lines)


def _wrap_name(name: str, width: int) -> list[str]:
    """Break a name after an underscore, a dot or a hyphen, where one is near a line's end."""
    lines = []
    while len(name) > width:
        joint = max(name.rfind(mark, width // 3, width) for mark in "_.-")
        end = joint + 1 if joint >= 0 else width
        lines.append(name[:end])
        name = name[end:]
    return [*lines, name]
