"""A member's network while it trains: its weights, its loss and the gradient of that loss."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from coord.portable import links

LEAST_PROBABILITY = 1e-9  # Added, so that a logarithm is finite.


class Weights:
    """A number for each weight of a network: its value, or the gradient for it.

    `layers` are views of the one array `flat`, so that an optimiser's step is a few calls. A layer
    has a row for each of its inputs, and last a row of biases.
    """

    def __init__(self, sizes: Sequence[int], dtype: type = np.float32) -> None:
        """Start at zero. `sizes` has the number of inputs, and then of units in each layer."""
        self.sizes = sizes
        shapes = [(inputs + 1, units) for inputs, units in pairwise(sizes)]
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        self.flat: np.ndarray = np.zeros(ends[-1], dtype)
        pieces = np.split(self.flat, ends[:-1])
        self.layers = [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]

    def zeros_like(self) -> "Weights":
        return Weights(self.sizes, self.flat.dtype.type)

    def copy(self) -> "Weights":
        copy = self.zeros_like()
        copy.flat[:] = self.flat
        return copy


@dataclass(frozen=True)
class Examples:
    """Rows for a network to learn from."""

    x: np.ndarray
    truth: np.ndarray  # One column for a number or for two classes, and else one for each class.
    weight: np.ndarray  # One column.
    link: links.Link  # "identity", "sigmoid" or "softmax".

    def take(self, rows: np.ndarray | slice) -> "Examples":
        return Examples(self.x[rows], self.truth[rows], self.weight[rows], self.link)


def loss(weights: Weights, examples: Examples, masks: Sequence[np.ndarray] = ()) -> float:
    """Return the weighted sum of the rows' losses: log loss, or half the squared error.

    `masks` has what dropout multiplies each hidden layer's units by.
    """
    _, predictions = _forward(weights, examples, masks)
    truth = examples.truth
    if examples.link == "identity":
        losses = np.square(predictions - truth) / 2
    else:
        if examples.link == "sigmoid":
            predictions = np.hstack([1 - predictions, predictions])
            truth = np.hstack([1 - truth, truth])
        losses = -truth * np.log(predictions + LEAST_PROBABILITY)
    return float((losses * examples.weight).sum())


def differentiate(
    weights: Weights, examples: Examples, masks: Sequence[np.ndarray], gradient: Weights
) -> None:
    """Write the gradient of `loss` into `gradient`.

    Dropout scales up the units that it keeps, and that factor is left out on the way back. It would
    multiply a whole layer's gradient by a constant, which Adam divides out again.
    """
    inputs, predictions = _forward(weights, examples, masks)
    # For each of the three links with its own loss, this is the derivative by the raw scores.
    error = (predictions - examples.truth) * examples.weight
    for place in reversed(range(len(weights.layers))):
        by_weight = gradient.layers[place][:-1]
        by_bias = gradient.layers[place][-1]
        np.matmul(inputs[place].T, error, out=by_weight)
        error.sum(axis=0, out=by_bias)
        if place > 0:
            is_active = inputs[place] > 0  # Neither cut off by the rectifier, nor dropped.
            error = np.dot(error, weights.layers[place][:-1].T) * is_active


def _forward(
    weights: Weights, examples: Examples, masks: Sequence[np.ndarray]
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return each layer's input, and the predictions."""
    *hidden_layers, output_layer = weights.layers
    inputs = [examples.x]
    for place, layer in enumerate(hidden_layers):
        units = np.maximum(inputs[-1] @ layer[:-1] + layer[-1], 0)
        if masks:
            units *= masks[place]
        inputs.append(units)
    raw_scores = inputs[-1] @ output_layer[:-1] + output_layer[-1]
    return inputs, links.applied(examples.link, raw_scores)
