"""A trained network's raw scores.

Each of a table's columns becomes a few inputs, which go through layers of units. Several *heads*
share those layers' weights, and each scales the inputs in its own way (Gorishniy et al., 2025).
The network's score is the mean of theirs.
"""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

FORMAT = 1
REACH = 3  # A standardised number is bent so that it stays below this (Holzmüller et al., 2024).
FAR = 1e6  # Anything beyond is bent alike, and its square could overflow.
CELLS_AT_ONCE = 250_000  # Of the widest layer.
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

    def standardised(self, x: np.ndarray) -> np.ndarray:
        """Return the numbers, centred, scaled and bent. A gap is 0."""
        with np.errstate(over="ignore"):
            scaled = (x[:, self.numbers] - self.centres) / self.spreads
        scaled = np.nan_to_num(np.clip(scaled, -FAR, FAR))
        return bent(scaled)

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
        cosines = np.cos(wavy * weights["frequencies"] + weights["phases"])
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
        return np.asarray(layer * (1 + np.tanh(layer / 2)) / 2)  # SiLU, which cannot overflow so.

    def output(self, last_layer: np.ndarray) -> np.ndarray:
        by_head = self.activated(last_layer) @ self.weights["output"]
        return np.asarray((by_head + self.weights["intercepts"]).mean(axis=0))


def _flat(block: np.ndarray) -> np.ndarray:
    rows, columns, each = block.shape
    return block.reshape(rows, columns * each)


def read_arrays(content: bytes) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(content), allow_pickle=False))


def load(content: bytes, head: Mapping[str, Any]) -> Callable[[np.ndarray], np.ndarray]:
    return Network.from_arrays(read_arrays(content)).raw_scores
