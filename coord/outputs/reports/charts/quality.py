"""The charts of the model itself: how it errs, what it goes by, and what speed costs."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from coord.model import Model
from coord.outputs.reports.charts import bars
from coord.outputs.reports.charts.layout import (
    BEST,
    COLOURS,
    FAINT,
    Chart,
    Json,
    axis,
    layout,
    log_axis,
)
from coord.schema import ModelResult, TrainingPlan
from coord.schema.results import Option
from coord.storage import Matrix

# Contributions are worked out for a few rows at a time, up to a number of rows or of seconds.
ROWS_AT_ONCE = 20
MOST_ROWS = 300
MOST_SECONDS = 3

_DOTS: Json = {"mode": "lines+markers", "line": {"color": COLOURS[0]}, "hoverinfo": "text"}
_FAINT_LINE: Json = {"mode": "lines", "line": {"color": FAINT}}
_CONTRIBUTION_UNITS = {"binary": "log-odds", "multiclass": "log probability"}


def calibration(result: ModelResult) -> Chart | None:
    if not result.diagnostics or not result.diagnostics.calibration:
        return None
    points = result.diagnostics.calibration
    probabilities, shares, counts = zip(*points, strict=True)
    tooltips = [f"{count:,.0f} rows: said {said:.1%}, was {was:.1%}" for said, was, count in points]
    sizes = [4 + 12 * (count / max(counts)) ** 0.5 for count in counts]
    dots = _DOTS | {"x": probabilities, "y": shares, "text": tooltips, "marker": {"size": sizes}}
    ideal = _FAINT_LINE | {"x": [0, 1], "y": [0, 1], "hoverinfo": "skip"}
    x_axis = _share_axis("predicted probability")
    y_axis = _share_axis("share that was so")
    return Chart([ideal, dots], layout(x_axis, y_axis, showlegend=False))


def precision_recall(result: ModelResult) -> Chart | None:
    if not result.diagnostics or not result.diagnostics.precision_recall:
        return None
    points = result.diagnostics.precision_recall
    traces = [_precision_recall_trace(points) | {"mode": "lines", "showlegend": False}]
    threshold = result.threshold if isinstance(result.threshold, float) else 0.5
    at_threshold = [point for point in points if point[0] == threshold]
    if at_threshold:
        mark = _precision_recall_trace(at_threshold[:1])
        mark["name"] = f"its threshold, {threshold:.3g}"
        mark["mode"] = "markers"
        mark["marker"] = {"size": 11, "color": BEST}
        traces.append(mark)
    return Chart(traces, layout(_share_axis("recall"), _share_axis("precision"), showlegend=True))


def _precision_recall_trace(points: list[tuple[float, float, float]]) -> Json:
    _, precisions, recalls = zip(*points, strict=True)
    tooltips = [
        f"above {threshold:.3g}:<br>precision {precision:.1%}, recall {recall:.1%}"
        for threshold, precision, recall in points
    ]
    return _DOTS | {"x": recalls, "y": precisions, "text": tooltips}


def _share_axis(title: str) -> Json:
    return axis(title, range=[-0.03, 1.03], tickformat=".0%")


def residuals(result: ModelResult) -> Chart | None:
    if not result.diagnostics or not result.diagnostics.residuals:
        return None
    predicted, low, middle, high = zip(*result.diagnostics.residuals, strict=True)
    traces = [
        _FAINT_LINE | {"x": predicted, "y": low, "name": "", "showlegend": False},
        _FAINT_LINE | {"x": predicted, "y": high, "name": "80% of rows", "fill": "tonexty"},
        _DOTS | {"x": predicted, "y": middle, "name": "median", "hoverinfo": "x+y"},
    ]
    y_axis = axis("true value less prediction", zeroline=True, zerolinecolor=BEST)
    return Chart(traces, layout(axis("prediction"), y_axis))


def front(plan: TrainingPlan, result: ModelResult) -> Chart | None:
    """Return the expected score of each smaller model against its time, and mark what ships."""
    if len(result.front) < 2:
        return None
    is_by_rows = not plan.max_latency_ms and all(option.microseconds for option in result.front)

    def points(options: list[Option]) -> dict[str, Any]:
        times = [option.microseconds if is_by_rows else option.ms for option in options]
        texts = [_describe_option(option) for option in options]
        return _DOTS | {"x": times, "y": [option.value for option in options], "text": texts}

    traces = [points(result.front) | {"line": {"color": COLOURS[0], "shape": "hv"}}]
    note = ""
    if result.choice:
        traces.append(points([result.choice]) | {"marker": {"color": BEST, "size": 14}})
        note = "The large dot is the model that ships."
    if plan.max_latency_ms and result.latency_ms:
        note += (
            f" The limit was {plan.max_latency_ms:g} ms, "
            f"and the model was timed at {result.latency_ms:.2g} ms."
        )
    title = "microseconds for each row of many" if is_by_rows else "milliseconds for one row"
    return Chart(traces, layout(log_axis(title), axis(f"expected {plan.metric}")), note.strip())


def _describe_option(option: Option) -> str:
    size = f"{sum(option.models.values())} model(s) of {len(option.models)} trial(s)"
    return f"{size if option.models else 'a student'}: {option.value:.4g}"


def contributions(model: Model, rows: Matrix) -> Chart | None:
    """Return the mean size of each column's contribution."""
    reasons = _reasons_for_a_sample(model, rows)
    count = len(reasons.pop("base"))
    sizes = {
        name.removeprefix("contribution_"): float(np.abs(values).mean())
        for name, values in reasons.items()
    }
    largest_first = dict(sorted(sizes.items(), key=lambda pair: -pair[1]))
    units = _CONTRIBUTION_UNITS.get(model.card.task, "the label's units")
    title = f"mean size, in {units}"
    chart = bars.ranked(largest_first, title, "columns", tick_format="~g", tooltip_format=".3g")
    if not chart:
        return None
    return replace(chart, note=f"Over {count} validation rows. {chart.note}")


def _reasons_for_a_sample(model: Model, rows: Matrix) -> dict[str, np.ndarray]:
    """Return `Model.reasons` for as many random rows as a few seconds allow."""
    sample = np.random.default_rng(0).permutation(len(rows.y))[:MOST_ROWS]
    deadline = time.monotonic() + MOST_SECONDS
    batches = []
    for start in range(0, len(sample), ROWS_AT_ONCE):
        batch = rows.take(sample[start : start + ROWS_AT_ONCE])
        batches.append(model.reasons(batch.x, batch.margin))
        if time.monotonic() > deadline:
            break
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
