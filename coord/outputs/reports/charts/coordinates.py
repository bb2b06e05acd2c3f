"""Parallel coordinates: a line for each trial, through its parameters to its rank."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coord.outputs.reports import analysis
from coord.outputs.reports.charts.layout import BEST, COLOURS, FAINT, Chart, Json, layout, safe
from coord.outputs.reports.ranking import RankedTrial
from coord.outputs.reports.templates import shown
from coord.schema import Dimension
from coord.schema.templates import text
from coord.state import StudyState

MOST_AXES = 10
MOST_TICKS = 8
AXIS_PIXELS = 104
LABEL_WIDTH = 14  # Characters.
NOT_SET = "not set"  # The dimension is inactive, or the trial has the booster's default.
NOT_SET_HEIGHT = -0.12


@dataclass(frozen=True)
class _Axis:
    title: str
    heights: list[float]  # Each trial's.
    tooltips: list[str]  # Likewise.
    ticks: dict[float, str]  # By height.


def parallel_coordinates(
    state: StudyState, trials: list[RankedTrial], by_importance: Sequence[str]
) -> Chart | None:
    """Draw every trial. With too many dimensions, the more important ones get the axes."""
    columns = analysis.positions(state, [trial.config for trial in trials])
    are_set = {name: column for name, column in columns.items() if not np.isnan(column).all()}
    columns = analysis.varying(columns) or are_set
    ordered = dict.fromkeys([*by_importance, *columns])
    names = [name for name in ordered if name in columns][:MOST_AXES]
    if not names:
        return None
    axes = [_dimension_axis(name, state.plan.space[name], columns[name], trials) for name in names]
    axes.append(_rank_axis(state.plan.metric, trials))

    places = range(len(trials))
    top_fifth = max(2, len(trials) // 5)
    bands = [
        _lines(axes, places[top_fifth:], "the others", FAINT),
        _lines(axes, places[1:top_fifth], "the next best", COLOURS[0]),
        _lines(axes, places[:1], "the best", BEST, width=3),
    ]
    note = f"The black line is trial {trials[0].number}."
    if len(names) < len(columns):
        note += f" These are {len(names)} of the {len(columns)} parameters."
        if by_importance:
            note += " The most important come first."
    traces = [band for band in bands if band["x"]]
    return Chart(traces, _layout(axes), note, least_width=AXIS_PIXELS * len(axes))


def _dimension_axis(
    name: str, dimension: Dimension, positions: np.ndarray, trials: list[RankedTrial]
) -> _Axis:
    tooltips = []
    for trial in trials:
        value = shown(trial.config[name]) if name in trial.config else NOT_SET
        setting = safe(f"{name} = {value}")
        tooltips.append(f"trial {trial.number}<br>{setting}")
    ticks = _ticks(dimension)
    if np.isnan(positions).any():
        ticks[NOT_SET_HEIGHT] = NOT_SET
    heights = np.nan_to_num(positions, nan=NOT_SET_HEIGHT).round(4).tolist()
    return _Axis(name, heights, tooltips, ticks)


def _ticks(dimension: Dimension) -> dict[float, str]:
    if dimension.values:
        values = dimension.values[:: math.ceil(len(dimension.values) / MOST_TICKS)]
        return {analysis.position(dimension, value): text(value) for value in values}
    numbers = dimension.low, dimension.middle, dimension.high
    return {analysis.position(dimension, number): f"{number:.4g}" for number in numbers}


def _rank_axis(metric: str, trials: list[RankedTrial]) -> _Axis:
    heights = np.linspace(1, 0, len(trials)).round(4).tolist()
    tooltips = [
        f"rank {rank}<br>trial {trial.number}: {safe(metric)} {trial.value:.6g}"
        for rank, trial in enumerate(trials, start=1)
    ]
    ticks = {heights[place]: str(place + 1) for place in (0, len(trials) // 2, len(trials) - 1)}
    return _Axis("rank", heights, tooltips, ticks)


def _lines(axes: list[_Axis], places: range, name: str, colour: str, width: int = 1) -> Json:
    """Return the lines of the trials at those places. A None between two lifts the pen."""
    x: list[int | None] = []
    y: list[float | None] = []
    tooltips: list[str] = []
    for place in places:
        x += [*range(len(axes)), None]
        y += [*(axis.heights[place] for axis in axes), None]
        tooltips += [*(axis.tooltips[place] for axis in axes), ""]
    return {
        "name": name,
        "mode": "lines",
        "x": x,
        "y": y,
        "text": tooltips,
        "hoverinfo": "text",
        "line": {"color": colour, "width": width},
    }


def _layout(axes: list[_Axis]) -> Json:
    style = {"showarrow": False, "bgcolor": "rgba(255,255,255,0.85)", "font": {"size": 11}}
    labels = []
    for place, axis in enumerate(axes):
        for height, words in axis.ticks.items():
            labels.append(style | {"x": place, "y": height, "text": safe(words, LABEL_WIDTH)})
    x_axis = {
        "tickvals": list(range(len(axes))),
        "ticktext": [safe(axis.title, LABEL_WIDTH) for axis in axes],
        "tickangle": 0,
        "gridcolor": "#64748b",
        "range": [-0.5, len(axes) - 0.5],
    }
    margin = {"l": 0, "r": 0, "t": 8, "b": 44}
    return layout(
        x_axis, {"visible": False}, annotations=labels, margin=margin, height=400, showlegend=True
    )
