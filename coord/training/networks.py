"""Fit a member's network, with AdamW and a learning rate that falls to nothing."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from coord.features import linear
from coord.features.linear import Linear
from coord.features.network import ROWS_AT_ONCE, Network
from coord.portable import links
from coord.storage import Matrix

UNITS, BATCH = 64, 128
RAMPS, MOST_RAMPS = 24, 300  # For each number, and in all.
STEPS = 16  # Times the square root of the rows.
RATE, WARM_UP = 0.008, 20
DECAY, DROPOUT = 0.5, 0.1
SPARSITY = 0.04  # An L1 penalty on the first layer, which silences useless inputs.
FIRST_SIZE = 0.3  # The variance of a unit before training.
HELD_SHARE, MOST_HELD = 0.1, 1000  # Of the rows, those that choose the step to keep.
WORSE = 1.02  # Well past the best step, training ends if their loss is this many times its own.


def fit(rows: Matrix, columns: list[int], categorical: list[int], classes: int) -> Network:
    rng = np.random.default_rng(len(rows.y))
    rows = linear.sample(rows)
    # The first rows choose the step to keep, so no later one may be of their clusters.
    order = rng.permutation(len(rows.y))
    if rows.cluster is not None:
        order = np.argsort(rng.permutation(rows.units.max() + 1)[rows.units], kind="stable")
    rows = rows.take(order)
    inputs = _inputs(rows.x, columns, categorical)
    starts = range(0, len(rows.y), ROWS_AT_ONCE)
    design = np.vstack([inputs.design(rows.x[at : at + ROWS_AT_ONCE]).astype("f") for at in starts])
    weight = (
        np.ones(len(design)) if rows.weight is None else rows.weight / (rows.weight.mean() or 1)
    )
    centre, spread = (0, 1) if classes else (rows.y.mean(), rows.y.std() or 1)
    y = rows.y[:, None]
    truth = y == np.arange(classes) if classes > 2 else (y - centre) / spread
    layers = _Layers(design[:, :-1], truth.astype("f"), weight.astype("f"), classes, rng)
    with np.errstate(over="ignore"):  # A sigmoid of 32 bits is still right.
        first, hidden, output = (one.astype(np.float64) for one in _trained(layers, rng))
    output *= spread
    output[-1] += centre
    output = output if classes > 2 else output[:, 0]
    typical = design.mean(axis=0, dtype=np.float64)
    return Network(inputs.numbers, inputs.scales, inputs.indicators, first, hidden, output, typical)


def _inputs(x: np.ndarray, columns: list[int], categorical: list[int]) -> Linear:
    """A number also enters as ramps between its quantiles (Gorishniy et al., 2022).

    Sharp bends are then as easy to learn as they are for a tree.
    """
    numbers = [column for column in columns if column not in categorical]
    plain = linear.unfitted(x, numbers, [column for column in columns if column in categorical])
    sources, scales = plain.numbers.tolist(), plain.scales.T.tolist()
    places = np.linspace(0, 1, 1 + min(RAMPS, MOST_RAMPS // max(1, len(sources))))
    for column, ends in zip(plain.numbers, plain.scales[:2].T, strict=True):
        known = np.clip(x[~np.isnan(x[:, column]), column], *ends)
        if len(edges := np.unique(np.quantile(known, places))) > 2:
            sources += [column] * (len(edges) - 1)
            scales += [[a, b, np.clip(known, a, b).mean(), b - a] for a, b in pairwise(edges)]
    table = np.array(scales).reshape(-1, 4).T
    return replace(plain, numbers=np.array(sources, dtype=np.int64), scales=table)


class _Layers:
    """The weights are views of one array, as are their gradients, so that a step is a few calls."""

    def __init__(
        self,
        x: np.ndarray,
        truth: np.ndarray,
        weight: np.ndarray,
        classes: int,
        rng: np.random.Generator,
    ) -> None:
        self.x, self._truth, self._weight, self._classes = x, truth, weight[:, None], classes
        self._shapes = (x.shape[1] + 1, UNITS), (UNITS + 1, UNITS), (UNITS + 1, truth.shape[1])
        self.values, self.gradient = np.zeros((2, sum(map(math.prod, self._shapes))), "f")
        self.weights, self._gradients = self.split(self.values), self.split(self.gradient)
        first, hidden, output = self.weights
        for one, inputs in (first, np.square(x[:2000]).sum(axis=1).mean()), (hidden, UNITS):
            one[:-1] = rng.normal(0, (FIRST_SIZE / max(1, inputs)) ** 0.5, one[:-1].shape)
        if classes:
            shares = np.clip(truth.mean(axis=0, dtype=np.float64), 1e-6, 1 - 1e-6)
            output[-1] = np.log(shares / (1 - shares) if classes == 2 else shares)

    def split(self, flat: np.ndarray) -> list[np.ndarray]:
        parts = np.split(flat, np.cumsum([math.prod(shape) for shape in self._shapes[:-1]]))
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def loss(self, rows: slice) -> float:
        found, truth = self._forward(self.x[rows], (1, 1))[-1], self._truth[rows]
        if self._classes == 2:
            found, truth = np.hstack([1 - found, found]), np.hstack([1 - truth, truth])
        each = -truth * np.log(found + 1e-9) if self._classes else np.square(found - truth)
        return float((each * self._weight[rows]).sum())

    def differentiate(self, rows: np.ndarray, kept: tuple[np.ndarray, ...]) -> None:
        *inputs, found = self._forward(self.x[rows], kept)
        error = ((found - self._truth[rows]) * self._weight[rows]).astype("f", copy=False)
        for layer in 2, 1, 0:
            np.matmul(inputs[layer].T, error, out=self._gradients[layer][:-1])
            error.sum(axis=0, out=self._gradients[layer][-1])
            if layer:
                error = np.dot(error, self.weights[layer][:-1].T) * (inputs[layer] > 0)

    def _forward(self, x: np.ndarray, kept: tuple[np.ndarray | int, ...]) -> list[np.ndarray]:
        """Each layer's input, and last the predictions. `kept` are the masks of dropout."""
        found, output = [x], self.weights[-1]
        for weights, mask in zip(self.weights, kept, strict=False):
            found.append(np.maximum(found[-1] @ weights[:-1] + weights[-1], 0) * mask)
        link: links.Link = "softmax" if self._classes > 2 else "identity"
        link = "sigmoid" if self._classes == 2 else link
        return [*found, links.applied(link, found[-1] @ output[:-1] + output[-1])]


def _trained(layers: _Layers, rng: np.random.Generator) -> list[np.ndarray]:
    """A running mean of the weights, as it was at the step that suited the held rows best."""
    size, values, gradient = len(layers.x), layers.values, layers.gradient
    held, steps = int(min(MOST_HELD, HELD_SHARE * size)), int(STEPS * size**0.5)
    masks = ((rng.random((8 * BATCH, UNITS)) > DROPOUT) / (1 - DROPOUT)).astype("f")
    momentum, variance = np.zeros((2, len(values)), "f")
    mean, best, best_loss, best_step, due = values.copy(), values.copy(), math.inf, 0, WARM_UP
    for step, rows in zip(range(1, steps + 1), _batches(held, size, rng), strict=False):
        kept = tuple(masks[at : at + len(rows)] for at in rng.integers(7 * BATCH, size=2))
        layers.differentiate(rows, kept)
        rate = RATE * (1 - step / (steps + 1))
        _adam(gradient, momentum, variance)
        gradient *= rate * min(1, step / WARM_UP) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        values *= 1 - rate * DECAY
        values -= gradient
        if step % 4 == 0:
            first = layers.weights[0][:-1]
            first -= np.clip(first, -4 * rate * SPARSITY, 4 * rate * SPARSITY)
            mean += min(1, max(0.04, 16 / step)) * (values - mean)
        if step % 50 == 0:  # Arithmetic on numbers that have decayed to denormals is very slow.
            for one in values, mean, momentum, variance:
                one[np.abs(one) < 1e-15] = 0
        if step >= due or step == steps:
            due, latest = step + max(WARM_UP, step // 10), values.copy()
            values[:] = mean
            loss, values[:] = layers.loss(slice(held)), latest
            if loss <= best_loss:
                best, best_loss, best_step = mean.copy(), loss, step
            elif step > 1.5 * best_step + 150 and loss > WORSE * best_loss:
                break
    return layers.split(best)


def _adam(gradient: np.ndarray, momentum: np.ndarray, variance: np.ndarray) -> None:
    """In place: the gradient becomes the direction to step against."""
    momentum *= 0.9
    momentum += 0.1 * gradient
    variance *= 0.99
    variance += 0.01 * np.square(gradient, out=gradient)
    np.sqrt(variance, out=gradient)
    gradient += 1e-4
    np.divide(momentum, gradient, out=gradient)


def _batches(start: int, end: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    size = min(BATCH, end - start)
    while True:
        order = start + rng.permutation(end - start)
        yield from order[: len(order) // size * size].reshape(-1, size)
