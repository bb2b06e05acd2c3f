"""Train a network by rounds. A round is a pass over the rows, within limits on its steps."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from coord.boosters.mlp import weights
from coord.boosters.mlp.adam import Adam
from coord.boosters.mlp.examples import Examples
from coord.boosters.mlp.layers import Dropout, Layers, Rows
from coord.boosters.mlp.models import STATE, Fitted
from coord.boosters.mlp.pace import PATIENCE, batch_rows, round_steps
from coord.boosters.mlp.portable import FORMAT, WEIGHTS, Network, terms
from coord.schema import Config

KEPT_ROUNDS = PATIENCE + 1  # Early stopping's best round is always among these last ones.
ROWS_AT_ONCE = 2048  # To predict.
BLOCK_ROWS = 2**16  # A multiple of every size of batch.
SAMPLE_ROWS = 200  # Of train, for its mean input and the columns' gains.


class Fit:
    def __init__(
        self, params: Config, examples: Examples, origin: Fitted | None, threads: int, seed: int
    ) -> None:
        if threads:
            torch.set_num_threads(threads)
        self._params, self._examples = params, examples
        self._device = device = params["device"]
        rng = np.random.default_rng(seed)
        inputs = examples.inputs
        self._layers = Layers(inputs, params["activation"], device)
        untrained = weights.untrained(inputs, params, examples.intercept, rng)
        self._adam = Adam(untrained, params["step_size"], params["weight_decay"], device)

        self._valid = [Rows.of(inputs, rows.x, device) for rows in examples.valid]
        self._labels = self._floats(examples.labels)
        self._row_weights = self._floats(examples.row_weights)
        self._offsets = None if examples.offsets is None else self._floats(examples.offsets)

        rows = len(examples.train.y)
        self._batches = self._shuffled_batches(rows, rng)
        self._gate_penalty = params["gate_penalty"] / math.sqrt(rows)
        self._dropout = None
        if params["dropout"]:
            cells = params["heads"] * batch_rows(rows) * params["units"]
            self._dropout = Dropout(params["dropout"], cells, rng, device)

        self._rounds = 0
        self._kept: deque[dict[str, np.ndarray]] = deque(maxlen=KEPT_ROUNDS)
        if origin:
            self._resume(origin)

    def step(self) -> bool:
        with _without_denormals():
            for _ in range(round_steps(len(self._labels))):
                self._adam.step(self._loss(*next(self._batches)))
        if not self._adam.mean.isfinite().all():
            raise ArithmeticError("the network's weights are no longer finite. Lower step_size")
        self._rounds += 1
        self._kept.append(self._portable_weights())
        return True

    def predict(self) -> list[np.ndarray]:
        sets = zip(self._valid, self._examples.valid, strict=True)
        return [self._examples.predictions(self._scores(own), rows) for own, rows in sets]

    @property
    def fitted(self) -> Fitted:
        inputs = self._examples.inputs
        arrays = {field.name: getattr(inputs, field.name) for field in fields(inputs)}
        arrays |= {
            "format": np.array(FORMAT),
            "link": np.array(self._examples.link),
            "activation": np.array(self._params["activation"]),
            "rounds": np.arange(self._rounds - len(self._kept), self._rounds) + 1,
        }
        for name in self._kept[-1]:
            arrays[WEIGHTS + name] = np.array([kept[name] for kept in self._kept])
        for name, array in self._adam.state().items():
            arrays[STATE + name] = array

        network = Network.from_arrays(arrays)
        sample = self._examples.features(slice(None, None, 1 + len(self._labels) // SAMPLE_ROWS))
        typical = network.design(sample).mean(axis=0)
        gains = terms(network, typical, sample)[:, :, :-1].var(axis=0).sum(axis=0)
        return Fitted(arrays | {"typical": typical, "gains": gains})

    def _loss(self, rows: Rows, places: Tensor) -> Tensor:
        """Return the mean of the heads' losses on those rows, with the penalty on the gates."""
        current = self._adam.named(self._adam.current)
        scores = self._layers.scores(current, rows, self._dropout)
        if self._offsets is not None:
            scores = scores + self._offsets[places]
        labels = self._labels[places].expand(len(scores), -1)
        if self._examples.link == "softmax":
            by_class = scores.transpose(1, 2)
            losses = functional.cross_entropy(by_class, labels.long(), reduction="none")
        elif self._examples.link == "sigmoid":
            logits = scores.squeeze(2)
            losses = functional.binary_cross_entropy_with_logits(logits, labels, reduction="none")
        else:
            losses = functional.mse_loss(scores.squeeze(2), labels, reduction="none")
        penalty = self._gate_penalty * current["gates"].abs().sum()
        return (losses * self._row_weights[places]).mean() + penalty

    def _scores(self, rows: Rows) -> np.ndarray:
        mean = self._adam.named(self._adam.mean)
        starts = range(0, len(rows.numbers), ROWS_AT_ONCE)
        blocks = (rows.take(slice(start, start + ROWS_AT_ONCE)) for start in starts)
        with _without_denormals():
            scores = [self._layers.scores(mean, block).mean(dim=0) for block in blocks]
        return torch.cat(scores).cpu().numpy()

    def _portable_weights(self) -> dict[str, np.ndarray]:
        """Return the mean's arrays, with the gates in the scales, and in the label's units."""
        mean = self._adam.named(self._adam.mean.to("cpu", copy=True))
        arrays = {name: tensor.numpy() for name, tensor in mean.items()}
        arrays["scales"] = arrays["scales"] * arrays.pop("gates")
        centre, spread = self._examples.centre, self._examples.spread
        arrays["output"] = spread * arrays["output"].astype(np.float64)
        arrays["intercepts"] = spread * arrays["intercepts"].astype(np.float64) + centre
        return arrays

    def _resume(self, origin: Fitted) -> None:
        def named(prefix: str) -> dict[str, np.ndarray]:
            names = (name for name in origin.arrays if name.startswith(prefix))
            return {name.removeprefix(prefix): origin.arrays[name] for name in names}

        self._adam.restore(named(STATE))
        for place, rounds in enumerate(origin.arrays["rounds"].tolist()):
            self._kept.append({name: array[place] for name, array in named(WEIGHTS).items()})
            self._rounds = rounds

    def _shuffled_batches(
        self, rows: int, rng: np.random.Generator
    ) -> Iterator[tuple[Rows, Tensor]]:
        """Yield each step's rows with their places. A long table is prepared a block at a time."""
        size = batch_rows(rows)
        every_row = self._prepared(slice(None)) if rows <= BLOCK_ROWS else None
        while True:
            order = rng.permutation(rows)[: rows // size * size]
            for start in range(0, len(order), BLOCK_ROWS):
                chosen = order[start : start + BLOCK_ROWS]
                places = torch.as_tensor(chosen, device=self._device)
                block = every_row.take(places) if every_row else self._prepared(chosen)
                for first in range(0, len(chosen), size):
                    step = slice(first, first + size)
                    yield block.take(step), places[step]

    def _prepared(self, places: np.ndarray | slice) -> Rows:
        return Rows.of(self._examples.inputs, self._examples.features(places), self._device)

    def _floats(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Take numbers next to zero for zero, since they slow a CPU. No other job may inherit that."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
