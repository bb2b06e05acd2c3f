"""Train a network's weights, with AdamW and a learning rate that falls to nothing."""

import math
from collections.abc import Iterator

import numpy as np

from coord.training.backpropagation import Examples, Weights, differentiate, loss

BATCH = 128
STEPS = 16  # Times the square root of the rows.
RATE = 0.008
WARM_UP = 20  # Steps.

DROPOUT = 0.1
MASK_BATCHES = 8  # Masks are drawn once, for this many batches. A step takes some run of them.
DECAY = 0.5  # An L2 penalty on all weights.
SPARSITY = 0.04  # An L1 penalty on the first layer, which silences useless inputs.

# Adam's running means keep the first share of their value, and take the second of the new one.
MOMENTUM_KEPT, MOMENTUM_NEW = 0.9, 0.1
VARIANCE_KEPT, VARIANCE_NEW = 0.99, 0.01
EPSILON = 1e-4

# To save time, the L1 penalty and the running mean of the weights are seen to every few steps.
STRIDE = 4
MEAN_STEPS, LEAST_MEAN_SHARE = 16, 0.04  # That mean moves by MEAN_STEPS / step, or at least so far.
FLUSH_STRIDE, TINY = 50, 1e-15

HELD_SHARE, MOST_HELD = 0.1, 1000  # Of the rows, those that choose the step to keep.
# Training ends once it is well past the best step, and their loss is WORSE times what it was then.
WELL_PAST_FACTOR, WELL_PAST_STEPS = 1.5, 150
WORSE = 1.02


def trained(weights: Weights, examples: Examples, rng: np.random.Generator) -> Weights:
    """Train `weights` in place, and return their running mean as it was at the best step.

    The first rows are held out, to choose that step.
    """
    size = len(examples.x)
    held_rows = int(min(MOST_HELD, HELD_SHARE * size))
    held = examples.take(slice(held_rows))
    steps = int(STEPS * size**0.5)
    dropout = _Dropout(weights, rng)
    batches = _batches(held_rows, size, rng)
    adam = _Adam(weights)
    gradient = weights.zeros_like()

    mean = weights.copy()
    best = weights.copy()
    best_loss = math.inf
    best_step = 0
    next_check = WARM_UP
    for step in range(1, steps + 1):
        rows = next(batches)
        differentiate(weights, examples.take(rows), dropout.masks(len(rows)), gradient)
        rate = RATE * (1 - step / (steps + 1))
        adam.to_step(gradient.flat, step, rate * min(1, step / WARM_UP))
        decay(weights, rate)
        weights.flat -= gradient.flat
        if step % STRIDE == 0:
            sparsify(weights, STRIDE * rate)
            share = min(1, max(LEAST_MEAN_SHARE, MEAN_STEPS / step))
            mean.flat += share * (weights.flat - mean.flat)
        if step % FLUSH_STRIDE == 0:
            _flush_to_zero(weights.flat, mean.flat, adam.momentum, adam.variance)
        if step < next_check and step < steps:
            continue
        next_check = step + max(WARM_UP, step // 10)
        held_loss = loss(mean, held)
        is_well_past = step > WELL_PAST_FACTOR * best_step + WELL_PAST_STEPS
        if held_loss <= best_loss:
            best.flat[:] = mean.flat
            best_loss = held_loss
            best_step = step
        elif is_well_past and held_loss > WORSE * best_loss:
            break
    return best


def decay(weights: Weights, rate: float) -> None:
    """Take a step of that size down the L2 penalty: half of DECAY times the sum of squares."""
    weights.flat *= 1 - rate * DECAY


def sparsify(weights: Weights, rate: float) -> None:
    """Take a step of that size down the L1 penalty. A weight that would pass zero stays there."""
    first_layer = weights.layers[0][:-1]
    first_layer -= np.clip(first_layer, -rate * SPARSITY, rate * SPARSITY)


class _Adam:
    def __init__(self, weights: Weights) -> None:
        self.momentum = np.zeros_like(weights.flat)
        self.variance = np.zeros_like(weights.flat)

    def to_step(self, gradient: np.ndarray, step: int, rate: float) -> None:
        """Turn a gradient, in place, into what is to be taken off the weights."""
        self.momentum *= MOMENTUM_KEPT
        self.momentum += MOMENTUM_NEW * gradient
        self.variance *= VARIANCE_KEPT
        self.variance += VARIANCE_NEW * np.square(gradient, out=gradient)
        np.sqrt(self.variance, out=gradient)
        gradient += EPSILON
        np.divide(self.momentum, gradient, out=gradient)
        # Both means began at zero, and so are too small at first.
        gradient *= rate * (1 - VARIANCE_KEPT**step) ** 0.5 / (1 - MOMENTUM_KEPT**step)


class _Dropout:
    def __init__(self, weights: Weights, rng: np.random.Generator) -> None:
        _, *hidden_sizes, _ = weights.sizes
        is_kept = rng.random((MASK_BATCHES * BATCH, hidden_sizes[0])) > DROPOUT
        self._factors = (is_kept / (1 - DROPOUT)).astype(np.float32)
        self._layers = len(hidden_sizes)
        self._rng = rng

    def masks(self, rows: int) -> list[np.ndarray]:
        """Return what to multiply each hidden layer's units by, for a batch of that many rows."""
        starts = self._rng.integers((MASK_BATCHES - 1) * BATCH, size=self._layers)
        return [self._factors[start : start + rows] for start in starts]


def _batches(start: int, end: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield batches of the rows from `start` to `end` for ever, in a new order for each epoch."""
    size = min(BATCH, end - start)
    while True:
        order = start + rng.permutation(end - start)
        whole_batches = len(order) // size
        yield from order[: whole_batches * size].reshape(-1, size)


def _flush_to_zero(*arrays: np.ndarray) -> None:
    """Zero the tiniest numbers. Arithmetic on those that have decayed to denormals is very slow."""
    for array in arrays:
        array[np.abs(array) < TINY] = 0
