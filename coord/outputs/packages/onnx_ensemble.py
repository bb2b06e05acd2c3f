"""`coord.portable.ensemble` as ONNX operators, step for step."""

from typing import Any

import numpy as np

from coord import boosters
from coord.outputs.packages import onnx_features
from coord.outputs.packages.onnx_graph import Graph, Value
from coord.portable import averaging, links
from coord.portable.averaging import LEAST_PROBABILITY
from coord.portable.ensemble import Ensemble, Member
from coord.portable.intervals import Intervals
from coord.schema import DEFAULT_BOOSTER


def predictions(
    graph: Graph, ensemble: Ensemble[boosters.Fitted], x: Value, margin: Value | None, outputs: int
) -> Value:
    """Return what `Ensemble.predict` does, in `outputs` columns. Its members must be cut.

    ValueError names what a graph cannot hold.
    """
    weighted = []
    for member in ensemble.members:
        predicted = _member_predictions(graph, member, x, margin, outputs)
        margins = _to_margins(graph, ensemble.link, predicted)
        weighted.append(graph("Mul", margins, float(member.weight)))
    mean = graph.folded("Add", weighted)
    if ensemble.scale != 1:
        shift = (1 - ensemble.scale) * np.array(ensemble.centre, dtype=float)
        mean = graph("Add", graph("Mul", mean, float(ensemble.scale)), shift)
    return _to_predictions(graph, ensemble.link, mean)


def ends(
    graph: Graph, intervals: Intervals, x: Value, predicted: Value, level: float
) -> list[Value]:
    """Return what `Intervals.around` does."""
    reach: Any = intervals.score_at(level)
    if intervals.models:
        inputs = graph.joined([graph.columns(x, intervals.columns), predicted])
        models: Any = intervals.models
        members = [Member(DEFAULT_BOOSTER, 1, fitted) for fitted in models]
        errors = [_member_predictions(graph, member, inputs, None, 1) for member in members]
        difficulty = graph("Pow", graph.folded("Mul", errors), intervals.power / len(errors))
        reach = graph("Mul", difficulty, reach)
    lower, upper = graph("Sub", predicted, reach), graph("Add", predicted, reach)
    if intervals.floor is None:
        return [lower, upper]
    floor = float(intervals.floor)
    return [graph("Max", lower, graph("Min", predicted, floor)), graph("Max", upper, floor)]


def _to_margins(graph: Graph, link: averaging.Link, predicted: Value) -> Value:
    if link == "logit":
        bounded = graph.clipped(predicted, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        odds = graph("Div", bounded, graph("Sub", 1.0, bounded))
        return graph("Log", odds)
    if link == "log":
        return graph("Log", graph.clipped(predicted, LEAST_PROBABILITY, 1.0))
    return predicted


def _to_predictions(graph: Graph, link: averaging.Link, margins: Value) -> Value:
    if link == "logit":
        return _linked(graph, "sigmoid", margins)
    if link == "log":
        return _linked(graph, "softmax", margins)
    return margins


def _member_predictions(
    graph: Graph, member: Member[boosters.Fitted], x: Value, margin: Value | None, outputs: int
) -> Value:
    head = boosters.head(member.booster, member.fitted)
    if member.expansion:
        x, margin = onnx_features.expanded(graph, member.expansion, x, margin)
    start = np.array(head.intercept, dtype=float) if margin is None else margin
    raw = graph(
        "Add", graph("Mul", _raw_scores(graph, member, x, outputs), float(head.share)), start
    )
    return _linked(graph, head.link, graph("Mul", raw, float(head.steepness)))


def _raw_scores(graph: Graph, member: Member[boosters.Fitted], x: Value, outputs: int) -> Value:
    if boosters.kind(member.booster).has_graph:
        return Value(boosters.in_graph(member.booster, member.fitted, graph, x))
    return graph.trees(x, boosters.trees(member.booster, member.fitted), outputs)


def _linked(graph: Graph, link: links.Link, raw: Value) -> Value:
    if link == "softmax":
        return graph("Softmax", raw, axis=1)
    if link == "sigmoid":
        odds_against = graph("Exp", graph("Neg", raw))
        return graph("Div", 1.0, graph("Add", 1.0, odds_against))
    if link == "softplus":
        return graph("Log", graph("Add", 1.0, graph("Exp", raw)))
    if link == "square":
        return graph("Mul", raw, graph("Abs", raw))
    if link == "expm1":
        return graph("Sub", graph("Exp", graph("Max", raw, 0.0)), 1.0)
    if link == "exp":
        return graph("Exp", raw)
    if link != "identity":
        raise ValueError(f"the link {link}. Choose another objective")
    return raw
