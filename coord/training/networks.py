"""Fit the small network that a member's boosting may start from."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from coord.features import linear
from coord.portable.features.linear import Linear
from coord.portable.features.network import ROWS_AT_ONCE, Network
from coord.storage import Matrix
from coord.training import descent
from coord.training.backpropagation import Examples, Weights

UNITS = 64  # In each of its two hidden layers.
RAMPS, MOST_RAMPS = 24, 300  # For each number, and in all.
FIRST_VARIANCE = 0.3  # Of a unit, before training.
SIZING_ROWS = 2000  # Those from which the inputs' size is measured.


def fit(rows: Matrix, columns: list[int], categorical: list[int], classes: int) -> Network:
    """Return a network that takes those columns, and whose scores are a margin."""
    rng = np.random.default_rng(len(rows.y))
    rows = _shuffled(linear.sample(rows), rng)
    inputs = _inputs(rows.x, columns, categorical)
    design = _design(inputs, rows.x)
    centre = 0 if classes else rows.y.mean()
    spread = 1 if classes else rows.y.std() or 1
    standardised = replace(rows, x=design[:, :-1], y=(rows.y - centre) / spread)
    examples = _examples(standardised, classes)

    with np.errstate(over="ignore"):  # A sigmoid of 32 bits is still right.
        weights = descent.trained(_first_weights(examples, rng), examples, rng)

    first, hidden, output = (layer.astype(np.float64) for layer in weights.layers)
    output *= spread
    output[-1] += centre
    if classes <= 2:
        output = output[:, 0]
    typical = design.mean(axis=0, dtype=np.float64)
    return Network(inputs.numbers, inputs.scales, inputs.indicators, first, hidden, output, typical)


def _shuffled(rows: Matrix, rng: np.random.Generator) -> Matrix:
    """Return the rows in random order, with each cluster's together.

    The first rows choose the step to keep, so the later ones must not be of their clusters.
    """
    order = rng.permutation(len(rows.y))
    if rows.cluster is not None:
        cluster_places = rng.permutation(rows.units.max() + 1)
        order = np.argsort(cluster_places[rows.units], kind="stable")
    return rows.take(order)


def _inputs(x: np.ndarray, columns: list[int], categorical: list[int]) -> Linear:
    """Return how the columns become inputs: as for a linear model, and with ramps.

    A number also enters as ramps between its quantiles (Gorishniy et al., 2022). Sharp bends are
    then as easy to learn as they are for a tree.
    """
    numbers = [column for column in columns if column not in categorical]
    categories = [column for column in columns if column in categorical]
    plain = linear.unfitted(x, numbers, categories)
    sources = plain.numbers.tolist()
    scales = plain.scales.T.tolist()  # For each input: its low and high end, centre and spread.
    ramps = min(RAMPS, MOST_RAMPS // max(1, len(sources)))
    levels = np.linspace(0, 1, ramps + 1)
    for column, ends in zip(plain.numbers, plain.scales[:2].T, strict=True):
        known = np.clip(x[~np.isnan(x[:, column]), column], *ends)
        edges = np.unique(np.quantile(known, levels))
        if len(edges) <= 2:
            continue  # One ramp would only repeat the number.
        for low, high in pairwise(edges):
            sources.append(column)
            scales.append([low, high, np.clip(known, low, high).mean(), high - low])
    return replace(
        plain, numbers=np.array(sources, dtype=np.int64), scales=np.array(scales).reshape(-1, 4).T
    )


def _design(inputs: Linear, x: np.ndarray) -> np.ndarray:
    """Return the inputs in 32 bits, with a last column of ones. Only a few rows are ever in 64."""
    pieces = (x[start : start + ROWS_AT_ONCE] for start in range(0, len(x), ROWS_AT_ONCE))
    return np.vstack([inputs.design(piece).astype(np.float32) for piece in pieces])


def _examples(rows: Matrix, classes: int) -> Examples:
    if rows.weight is None:
        relative = np.ones(len(rows.y))
    else:
        relative = rows.weight / (rows.weight.mean() or 1)
    weight = relative.astype(np.float32)[:, None]
    if classes > 2:
        is_of_class = rows.y[:, None] == np.arange(classes)
        return Examples(rows.x, is_of_class.astype(np.float32), weight, "softmax")
    truth = rows.y[:, None].astype(np.float32)
    return Examples(rows.x, truth, weight, "sigmoid" if classes else "identity")


def _first_weights(examples: Examples, rng: np.random.Generator) -> Weights:
    """Return random hidden layers, and an output layer that predicts the mean for every row."""
    weights = Weights([examples.x.shape[1], UNITS, UNITS, examples.truth.shape[1]])
    first, hidden, output = weights.layers
    mean_square_of_row = np.square(examples.x[:SIZING_ROWS]).sum(axis=1).mean()
    for layer, input_size in (first, mean_square_of_row), (hidden, UNITS):
        deviation = (FIRST_VARIANCE / max(1, input_size)) ** 0.5
        layer[:-1] = rng.normal(0, deviation, layer[:-1].shape)
    if examples.link != "identity":
        shares = examples.truth.mean(axis=0, dtype=np.float64)
        shares = np.clip(shares, linear.LEAST_SHARE, 1 - linear.LEAST_SHARE)
        output[-1] = np.log(shares / (1 - shares) if examples.link == "sigmoid" else shares)
    return weights
