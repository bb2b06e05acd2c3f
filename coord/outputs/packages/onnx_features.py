"""`coord.portable.features` as ONNX operators."""

import numpy as np

from coord.outputs.packages.onnx_graph import DOUBLE, WHOLE, Graph, Value
from coord.portable.features.expansion import Expansion
from coord.portable.features.linear import Linear
from coord.portable.features.lookups import EXTRA_CODES, in_table
from coord.portable.features.network import Network
from coord.portable.limits import LARGEST

_OPERATORS = "Add", "Sub", "Mul", "Div"  # In the order of `arithmetic.OPERATIONS`.


def expanded(
    graph: Graph, expansion: Expansion, x: Value, margin: Value | None
) -> tuple[Value, Value | None]:
    """Return what `Expansion.apply` does: a member's columns, and the margin it starts from."""
    blocks = [graph.columns(x, expansion.kept)]
    blocks += _formulas(graph, x, expansion.formulas)
    blocks += _lookups(graph, x, expansion)
    blocks += [_linear(graph, x, projection) for projection in expansion.projections]
    columns = graph.joined(blocks)
    if isinstance(expansion.start, Network):
        margin = _network(graph, columns, expansion.start)
    elif expansion.start:
        margin = _linear(graph, columns, expansion.start)
    return columns, margin


def _formulas(graph: Graph, x: Value, formulas: np.ndarray) -> list[Value]:
    values: list[Value] = []
    for operation, left, right in formulas:
        first = values[~left] if left < 0 else graph.columns(x, left)
        value = graph(_OPERATORS[operation], first, graph.columns(x, right))
        is_finite = graph("Less", graph("Abs", value), LARGEST)
        values.append(graph("Where", is_finite, value, np.nan))
    return values


def _lookups(graph: Graph, x: Value, expansion: Expansion) -> list[Value]:
    codes = {}
    for column, levels in expansion.levels.items():
        value = graph.columns(x, in_table(column))
        places = _bin(graph, levels, value) if column < 0 else _places_among(graph, levels, value)
        codes[column] = graph("Where", graph("IsNaN", value), len(levels) + 1, places)
    blocks = []
    for lookup in expansion.lookups:
        key = codes[lookup.columns[0]]
        for column in lookup.columns[1:]:
            shifted = graph("Mul", key, len(expansion.levels[column]) + EXTRA_CODES)
            key = graph("Add", shifted, codes[column])
        values = graph("GatherND", lookup.values, _places_among(graph, lookup.keys, key))
        blocks.append(graph("Cast", values, to=DOUBLE))
    return blocks


def _bin(graph: Graph, edges: np.ndarray, value: Value) -> Value:
    edges_below = graph("Cast", graph("Less", edges, value), to=WHOLE)
    return graph("ReduceSum", edges_below, [1])


def _places_among(graph: Graph, known: np.ndarray, value: Value) -> Value:
    return graph.looked_up(value, known, np.arange(len(known)), len(known))


def _network(graph: Graph, x: Value, network: Network) -> Value:
    layer = _linear(graph, x, network.first)
    for weights in network.hidden, network.output.reshape(len(network.output), -1):
        rectified = graph("Max", layer, 0.0)
        layer = graph("Add", graph("MatMul", rectified, weights[:-1]), weights[-1])
    return layer


def _linear(graph: Graph, x: Value, model: Linear) -> Value:
    design = []
    if len(model.numbers):
        low, high, mean, deviation = model.scales
        bounded = graph.clipped(graph.columns(x, model.numbers), low, high)
        standardised = graph("Div", graph("Sub", bounded, mean), deviation)
        design.append(graph("Where", graph("IsNaN", standardised), 0.0, standardised))
    if len(model.indicators):
        columns, categories = model.indicators.T
        indicators = graph("Equal", graph.columns(x, columns), categories.astype(float))
        design.append(graph("Cast", indicators, to=DOUBLE))
    shape_of_a_column = graph("Shape", graph.columns(x, 0))
    design.append(graph("Expand", 1.0, shape_of_a_column))
    return graph("MatMul", graph.joined(design), model.weights.reshape(len(model.weights), -1))
