"""A trained network's raw scores, and what each column adds to them.

Each of a table's columns becomes a few inputs, which go through layers of units. Several *heads*
share those layers' weights, and each scales the inputs in its own way (Gorishniy et al., 2025).
The network's score is the mean of theirs.
"""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

FORMAT = 1
REACH = 3  # A standardised number is bent so that it stays below this (Holzmüller et al., 2024).
FAR = 1e6  # Anything beyond is bent alike, and its square could overflow.
LEAST_RUN = 1e-9  # A unit that moves less adds nothing, and its slope would be rounding.
CELLS_AT_ONCE = 80_000  # Of the widest layer.
WEIGHTS = "weights."  # Starts the name of each trained array. Its first axis is the kept rounds.

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Inputs:
    """How a table's columns become inputs. Nothing here is trained."""

    numbers: np.ndarray  # Columns.
    centres: np.ndarray
    spreads: np.ndarray
    # A ramp rises from -0.5 to 0.5 while a standardised number goes from one quantile to the next.
    ramp_numbers: np.ndarray  # Places among `numbers`.
    ramp_starts: np.ndarray
    ramp_slopes: np.ndarray
    wavy_numbers: np.ndarray  # The places among `numbers` of those that also get cosines.
    gaps: np.ndarray  # Columns that get an input for being missing.
    indicators: np.ndarray  # A column and one of its categories.
    embedded: np.ndarray  # Columns of many categories, each of which has a row of `embeddings`.
    # Each of those has a run of `code_rows`: a row for every code, and a last for any other.
    code_counts: np.ndarray
    code_rows: np.ndarray

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(*(arrays[field.name] for field in fields(cls)))

    @cached_property
    def code_starts(self) -> np.ndarray:
        run_lengths = self.code_counts + 1
        return np.asarray(np.cumsum(run_lengths) - run_lengths)

    def sources(self, waves: int, embedding: int) -> np.ndarray:
        """Return the column behind each input, where those have so many inputs each."""
        blocks = [
            self.numbers,
            self.numbers[self.ramp_numbers],
            self.numbers[self.wavy_numbers].repeat(waves),
            self.gaps,
            self.indicators[:, 0],
            self.embedded.repeat(embedding),
        ]
        return np.concatenate(blocks)

    def standardised(self, x: np.ndarray) -> np.ndarray:
        """Return the numbers, centred, scaled and bent. A gap is 0."""
        with np.errstate(over="ignore"):
            scaled = (x[:, self.numbers] - self.centres) / self.spreads
        scaled[np.isnan(scaled)] = 0
        return bent(scaled.clip(-FAR, FAR))

    def flags(self, x: np.ndarray) -> np.ndarray:
        columns, categories = self.indicators.T
        return np.concatenate([np.isnan(x[:, self.gaps]), x[:, columns] == categories], axis=1)

    def embedding_rows(self, x: np.ndarray) -> np.ndarray:
        codes = x[:, self.embedded]
        codes = np.where((codes >= 0) & (codes < self.code_counts), codes, self.code_counts)
        return np.asarray(self.code_rows[self.code_starts + codes.astype(np.intp)])


def bent(scaled: np.ndarray) -> np.ndarray:
    return np.asarray(scaled / np.sqrt(1 + np.square(scaled / REACH)))


@dataclass(frozen=True)
class Network:
    inputs: Inputs
    activation: str
    weights: Arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, place: int = -1) -> Self:
        """Return the network at that place among the rounds that a file keeps."""
        weights = {
            name.removeprefix(WEIGHTS): by_round[place].astype(np.float64)
            for name, by_round in arrays.items()
            if name.startswith(WEIGHTS)
        }
        return cls(Inputs.from_arrays(arrays), str(arrays["activation"]), weights)

    @cached_property
    def first(self) -> np.ndarray:
        """The first layer's weights with each head's scales: by input, and by head and unit."""
        by_head = self.weights["scales"].T[:, :, None] * self.weights["first"][:, None, :]
        return np.asarray(by_head.reshape(len(by_head), self.weights["biases"][0].size))

    @property
    def block_widths(self) -> tuple[int, int]:
        """The inputs that a number's cosines give, and those of an embedding."""
        return self.weights["mixing"].shape[-1], self.weights["embeddings"].shape[-1]

    @property
    def rows_at_once(self) -> int:
        return 1 + CELLS_AT_ONCE // max(self.first.shape)

    def raw_scores(self, x: np.ndarray) -> np.ndarray:
        """Return a number for each row, or for several classes a column for each."""
        starts = range(0, max(1, len(x)), self.rows_at_once)
        blocks = (self.design(x[start : start + self.rows_at_once]) for start in starts)
        scores = np.concatenate([self.output(self.layers(block)[-1]) for block in blocks])
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def design(self, x: np.ndarray) -> np.ndarray:
        """Return the inputs: numbers, ramps, mixed cosines, flags and embeddings."""
        inputs, weights = self.inputs, self.weights
        numbers = inputs.standardised(x)
        rises = (numbers[:, inputs.ramp_numbers] - inputs.ramp_starts) * inputs.ramp_slopes
        wavy = numbers.T[inputs.wavy_numbers, :, None]
        turns = wavy * weights["frequencies"] + weights["phases"]
        cosines = np.cos(turns, dtype=np.float32)  # As in training. With 64 bits it is far slower.
        waves = (cosines @ weights["mixing"]).transpose(1, 0, 2)
        embeddings = weights["embeddings"][inputs.embedding_rows(x)]
        blocks = numbers, np.clip(rises, 0, 1) - 0.5, _flat(waves), inputs.flags(x)
        return np.concatenate([*blocks, _flat(embeddings)], axis=1)

    def layers(self, design: np.ndarray) -> list[np.ndarray]:
        """Return what each layer gives before its activation, by head, row and unit."""
        first_bias, *biases = self.weights["biases"]
        heads, _, units = first_bias.shape
        by_head = (design @ self.first).reshape(len(design), heads, units).transpose(1, 0, 2)
        layers = [by_head + first_bias]
        for matrix, bias in zip(self.weights["hidden"], biases, strict=True):
            layers.append(self.activated(layers[-1]) @ matrix + bias)
        return layers

    def activated(self, layer: np.ndarray) -> np.ndarray:
        if self.activation == "relu":
            return np.asarray(np.maximum(layer, 0))
        with np.errstate(over="ignore"):  # SiLU is then 0, as it should be.
            return np.asarray(layer / (1 + np.exp(-layer)))

    def output(self, last_layer: np.ndarray) -> np.ndarray:
        by_head = self.activated(last_layer) @ self.weights["output"]
        return np.asarray((by_head + self.weights["intercepts"]).mean(axis=0))


def _flat(block: np.ndarray) -> np.ndarray:
    rows, columns, each = block.shape
    return block.reshape(rows, columns * each)


def terms(network: Network, typical: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return contributions by row, output and column. The base, which is `typical`'s, is last.

    By DeepLIFT's rescale rule (Shrikumar et al., 2017), each unit is taken for a straight line
    between train's mean input and a row's.
    """
    outputs = network.weights["output"].shape[-1]
    step = 1 + network.rows_at_once // outputs
    blocks = (x[start : start + step] for start in range(0, max(1, len(x)), step))
    return np.concatenate([_terms(network, typical, block) for block in blocks])


def _terms(network: Network, typical: np.ndarray, x: np.ndarray) -> np.ndarray:
    design = network.design(x)
    typical_layers = network.layers(typical[None])
    pairs = zip(network.layers(design), typical_layers, strict=True)
    *earlier_slopes, last_slopes = (_slopes(network, *pair) for pair in pairs)

    # How much each output moves with each unit: by output, head, row and unit.
    output = network.weights["output"]
    by_unit = output.transpose(2, 0, 1)[:, :, None, :] / len(output) * last_slopes
    for matrix, slopes in zip(network.weights["hidden"][::-1], earlier_slopes[::-1], strict=True):
        by_unit = (by_unit @ matrix.T) * slopes
    outputs = len(by_unit)
    by_first = by_unit.transpose(2, 0, 1, 3).reshape(len(x), outputs, network.first.shape[1])
    by_input = (by_first @ network.first.T) * (design - typical)[:, None, :]

    by_column = np.zeros((len(x), outputs, x.shape[1] + 1))
    for place, column in enumerate(network.inputs.sources(*network.block_widths)):
        by_column[:, :, column] += by_input[:, :, place]
    by_column[:, :, -1] = network.output(typical_layers[-1])
    return by_column


def _slopes(network: Network, layer: np.ndarray, typical: np.ndarray) -> np.ndarray:
    rise = network.activated(layer) - network.activated(typical)
    run = layer - typical
    return np.asarray(np.divide(rise, run, out=np.zeros_like(run), where=np.abs(run) > LEAST_RUN))


def read_arrays(content: bytes) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(content), allow_pickle=False))


def load(content: bytes, head: Mapping[str, Any]) -> Callable[[np.ndarray], np.ndarray]:
    return Network.from_arrays(read_arrays(content)).raw_scores


def explainer(content: bytes) -> Callable[[np.ndarray], np.ndarray]:
    arrays = read_arrays(content)
    return partial(terms, Network.from_arrays(arrays), arrays["typical"])
