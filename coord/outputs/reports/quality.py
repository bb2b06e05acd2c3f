"""The report's charts of the model itself: how it errs, what it goes by, and what speed costs."""

import time

import numpy as np

from coord.model import Model
from coord.outputs.reports import figures
from coord.outputs.reports.layout import BEST, COLOURS, FAINT, Figure, figure
from coord.schema import ModelResult
from coord.state import StudyState
from coord.storage import Matrix

MOST_ROWS, ROWS_AT_ONCE, MOST_SECONDS = 300, 20, 3
_DOTS = {"mode": "lines+markers", "line": {"color": COLOURS[0]}, "hoverinfo": "text"}


def _share(title: str) -> Figure:
    return {"title": {"text": title}, "range": [-0.03, 1.03], "tickformat": ".0%"}


def calibration(result: ModelResult) -> Figure | None:
    if not (points := result.diagnostics and result.diagnostics.calibration):
        return None
    said, seen, rows = map(list, zip(*points, strict=True))
    text = [f"{n:,.0f} rows: said {p:.1%}, was {share:.1%}" for p, share, n in points]
    sizes = [4 + 12 * (n / max(rows)) ** 0.5 for n in rows]
    dots = _DOTS | {"x": said, "y": seen, "text": text, "marker": {"size": sizes}}
    ideal = {
        "x": [0, 1],
        "y": [0, 1],
        "mode": "lines",
        "line": {"color": FAINT},
        "hoverinfo": "skip",
    }
    return figure(
        [ideal, dots],
        _share("predicted probability"),
        _share("share that was so"),
        showlegend=False,
    )


def precision_recall(result: ModelResult) -> Figure | None:
    if not (points := result.diagnostics and result.diagnostics.precision_recall):
        return None
    at, precision, recall = map(list, zip(*points, strict=True))
    text = [f"above {t:.3g}: precision {p:.1%}, recall {r:.1%}" for t, p, r in points]
    data = [
        _DOTS | {"x": recall, "y": precision, "text": text, "mode": "lines", "showlegend": False}
    ]
    used = result.threshold if isinstance(result.threshold, float) else 0.5
    if used in at:
        place, mark = at.index(used), {"mode": "markers", "marker": {"size": 11, "color": BEST}}
        where = {"x": [recall[place]], "y": [precision[place]], "text": [text[place]]}
        data.append(_DOTS | where | mark | {"name": f"its threshold, {used:.3g}"})
    return figure(data, _share("recall"), _share("precision"), showlegend=True)


def residuals(result: ModelResult) -> Figure | None:
    if not (points := result.diagnostics and result.diagnostics.residuals):
        return None
    predicted, low, middle, high = map(list, zip(*points, strict=True))
    edge = {"x": predicted, "mode": "lines", "line": {"color": FAINT}}
    band = edge | {"y": high, "fill": "tonexty", "name": "80% of rows"}
    median = _DOTS | {"x": predicted, "y": middle, "name": "median", "hoverinfo": "x+y"}
    y = {"title": {"text": "true value less prediction"}, "zeroline": True, "zerolinecolor": BEST}
    return figure(
        [edge | {"y": low, "name": "", "showlegend": False}, band, median], "prediction", y
    )


def front(state: StudyState, result: ModelResult) -> Figure | None:
    if not result.front[1:]:
        return None
    counts = ((len(one.models), sum(one.models.values()), one) for one in result.front)
    text = [
        f"{n} model(s) of {k} trial(s): {one.ms:.2g} ms, {one.value:.4g}" for k, n, one in counts
    ]
    where = {"x": [one.ms for one in result.front], "y": [one.value for one in result.front]}
    line = {"line": {"color": COLOURS[0], "shape": "hv"}, "text": text}
    x = {"title": {"text": "milliseconds to predict one row"}, "type": "log", "dtick": "D2"}
    x |= {"tickformat": "~g", "minorloglabels": "complete"}
    limit, note = state.training_plan.max_latency_ms, ""
    if limit and result.latency_ms:
        note = f"The limit was {limit:g} ms, and the model was timed at {result.latency_ms:.2g} ms."
    return figure([_DOTS | where | line], x, f"expected {state.plan.metric}", note=note)


def contributions(model: Model, rows: Matrix) -> Figure | None:
    """On as many of the rows as a few seconds allow."""
    order, deadline = (
        np.random.default_rng(0).permutation(len(rows.y)),
        time.monotonic() + MOST_SECONDS,
    )
    parts = []
    for at in range(0, min(len(order), MOST_ROWS), ROWS_AT_ONCE):
        some = rows.take(order[at : at + ROWS_AT_ONCE])
        parts.append(model.reasons(some.x, some.margin))
        if time.monotonic() > deadline:
            break
    every = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    count = len(every.pop("base"))
    sizes = {
        name.removeprefix("contribution_"): float(np.abs(v).mean()) for name, v in every.items()
    }
    ranked = dict(sorted(sizes.items(), key=lambda pair: -pair[1]))
    scale = {"binary": "log-odds", "multiclass": "log probability"}.get(
        model.card.task, "the label's units"
    )
    chart = figures.shares(ranked, f"mean size, in {scale}", "columns", ".3~g")
    return chart and chart | {"note": f"Over {count} validation rows. {chart['note']}"}
