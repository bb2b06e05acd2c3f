"""The network of portable.py as ONNX operators, step for step."""

from typing import Any

import numpy as np

from coord.boosters.mlp.models import Fitted
from coord.boosters.mlp.portable import FAR, REACH, Inputs, Network


def raw_scores(graph: Any, fitted: Fitted, x: str) -> str:
    network = fitted.network()
    weights = network.weights
    first_bias, *biases = weights["biases"]
    heads, _, units = first_bias.shape
    by_row = graph("MatMul", _design(graph, network, x), network.first)
    by_head = graph("Transpose", graph("Reshape", by_row, [-1, heads, units]), perm=[1, 0, 2])
    layer = graph("Add", by_head, first_bias)
    matrices = *weights["hidden"], weights["output"]
    for matrix, bias in zip(matrices, [*biases, weights["intercepts"]], strict=True):
        layer = graph("Add", graph("MatMul", _activated(graph, network, layer), matrix), bias)
    scores: str = graph("ReduceMean", layer, [0], keepdims=0)
    return scores


def _activated(graph: Any, network: Network, layer: str) -> Any:
    if network.activation == "relu":
        return graph("Max", layer, 0.0)
    return graph("Div", layer, graph("Add", 1.0, graph("Exp", graph("Neg", layer))))


def _design(graph: Any, network: Network, x: str) -> Any:
    inputs = network.inputs
    blocks = []
    if len(inputs.numbers):
        blocks += _of_numbers(graph, network, _standardised(graph, inputs, x))
    if len(inputs.gaps):
        is_missing = graph("IsNaN", graph.columns(x, inputs.gaps))
        blocks.append(graph("Where", is_missing, 1.0, 0.0))
    if len(inputs.indicators):
        columns, categories = inputs.indicators.T
        is_category = graph("Equal", graph.columns(x, columns), categories.astype(float))
        blocks.append(graph("Where", is_category, 1.0, 0.0))
    runs = zip(inputs.embedded, inputs.code_starts, inputs.code_counts, strict=True)
    for column, start, count in runs:
        *rows, other_row = inputs.code_rows[start : start + count + 1]
        row = graph.looked_up(graph.columns(x, column), np.arange(float(count)), rows, other_row)
        blocks.append(graph("GatherND", network.weights["embeddings"], row))
    return graph.joined(blocks or [graph.columns(x, [])])


def _standardised(graph: Any, inputs: Inputs, x: str) -> Any:
    centred = graph("Sub", graph.columns(x, inputs.numbers), inputs.centres)
    scaled = graph.clipped(graph("Div", centred, inputs.spreads), -FAR, FAR)
    scaled = graph("Where", graph("IsNaN", scaled), 0.0, scaled)
    share = graph("Div", scaled, float(REACH))
    return graph("Div", scaled, graph("Sqrt", graph("Add", 1.0, graph("Mul", share, share))))


def _of_numbers(graph: Any, network: Network, numbers: str) -> list[Any]:
    inputs, weights = network.inputs, network.weights
    blocks = [numbers]
    if len(inputs.ramp_numbers):
        runs = graph("Sub", graph.columns(numbers, inputs.ramp_numbers), inputs.ramp_starts)
        rises = graph("Mul", runs, inputs.ramp_slopes)
        blocks.append(graph("Sub", graph.clipped(rises, 0.0, 1.0), 0.5))
    if len(inputs.wavy_numbers):
        wavy = graph("Transpose", graph.columns(numbers, inputs.wavy_numbers))
        turns = graph("Mul", graph("Unsqueeze", wavy, [2]), weights["frequencies"])
        # ONNX Runtime has a sine of doubles, but no cosine.
        cosines = graph("Sin", graph("Add", turns, weights["phases"] + np.pi / 2))
        waves = graph("Transpose", graph("MatMul", cosines, weights["mixing"]), perm=[1, 0, 2])
        blocks.append(graph("Flatten", waves))
    return blocks
