"""A member's generated features as ONNX operators."""

import numpy as np

from coord.outputs.packages.onnx_graph import DOUBLE, WHOLE, Graph, Value
from coord.portable.features.expansion import Expansion
from coord.portable.features.linear import Linear
from coord.portable.features.network import Network
from coord.storage.matrices import LARGEST


def expanded(g: Graph, x: Value, expansion: Expansion) -> tuple[Value, Value | None]:
    """A member's columns, and the scores that it starts from."""
    parts = [g.columns(x, expansion.kept)]
    for operation, left, right in expansion.formulas:
        name = ("Add", "Sub", "Mul", "Div")[operation]
        value = g(name, g.columns(x, left), g.columns(x, right))
        parts.append(g("Where", g("Less", g("Abs", value), LARGEST), value, np.nan))
    codes = {}
    for column, known in expansion.levels.items():
        value = g.columns(x, column)
        places = g.looked_up(value, known, np.arange(len(known)), len(known))
        codes[column] = g("Add", places, g("Cast", g("IsNaN", value), to=WHOLE))
    for lookup in expansion.lookups:
        key = codes[lookup.columns[0]]
        for column in lookup.columns[1:]:
            key = g("Add", g("Mul", key, len(expansion.levels[column]) + 2), codes[column])
        place = g.looked_up(key, lookup.keys, np.arange(len(lookup.keys)), len(lookup.keys))
        parts.append(g("Cast", g("GatherND", lookup.values, place), to=DOUBLE))
    own = g.joined(parts + [_linear(g, x, one) for one in expansion.projections])
    if isinstance(start := expansion.start, Network):
        return own, _network(g, own, start)
    return own, _linear(g, own, start) if start else None


def _network(g: Graph, x: Value, model: Network) -> Value:
    value = _linear(g, x, model.first)
    for weights in model.hidden, model.output.reshape(len(model.output), -1):
        value = g("Add", g("MatMul", g("Max", value, 0.0), weights[:-1]), weights[-1])
    return value


def _linear(g: Graph, x: Value, model: Linear) -> Value:
    low, high, mean, deviation = model.scales
    parts = []
    if len(model.numbers):
        scaled = g(
            "Div", g("Sub", g.clipped(g.columns(x, model.numbers), low, high), mean), deviation
        )
        parts.append(g("Where", g("IsNaN", scaled), 0.0, scaled))
    if len(model.indicators):
        is_it = g("Equal", g.columns(x, model.indicators[:, 0]), model.indicators[:, 1] * 1.0)
        parts.append(g("Cast", is_it, to=DOUBLE))
    parts.append(g("Expand", 1.0, g("Shape", g.columns(x, 0))))
    return g("MatMul", g.joined(parts), model.weights.reshape(len(model.weights), -1))
