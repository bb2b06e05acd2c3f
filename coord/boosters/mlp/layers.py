"""The network of portable.py in PyTorch, which gives its gradient."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from coord.boosters.mlp.portable import Inputs

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "silu": functional.silu,
}


@dataclass(frozen=True)
class Rows:
    """Rows on the device. Ramps are made for each batch, since they would fill its memory."""

    numbers: Tensor
    flags: Tensor
    embedding_rows: Tensor

    @classmethod
    def of(cls, inputs: Inputs, x: np.ndarray, device: str) -> Self:
        arrays = (
            inputs.standardised(x).astype(np.float32),
            inputs.flags(x),
            inputs.embedding_rows(x),
        )
        return cls(*(torch.as_tensor(np.ascontiguousarray(a), device=device) for a in arrays))

    def take(self, places: Tensor | slice) -> "Rows":
        return Rows(self.numbers[places], self.flags[places], self.embedding_rows[places])


class Dropout:
    """Cuts each mask out of one long one, since a CPU is slow to draw a new one."""

    def __init__(self, share: float, cells: int, rng: np.random.Generator, device: str) -> None:
        is_kept = rng.random(2 * cells) >= share
        self._mask = torch.as_tensor(is_kept / (1 - share), dtype=torch.float32, device=device)
        self._rng = rng

    def __call__(self, units: Tensor) -> Tensor:
        start = int(self._rng.integers(len(self._mask) - units.numel()))
        return units * self._mask[start : start + units.numel()].view(units.shape)


class Layers:
    def __init__(self, inputs: Inputs, activation: str, device: str) -> None:
        self._activate = ACTIVATIONS[activation]
        self._wavy_numbers = torch.as_tensor(inputs.wavy_numbers, device=device)
        self._ramp_numbers = torch.as_tensor(inputs.ramp_numbers, device=device)
        lines = np.array([inputs.ramp_slopes, -inputs.ramp_starts * inputs.ramp_slopes - 0.5])
        self._ramp_slopes, self._ramp_shifts = torch.as_tensor(lines, device=device).float()

    def scores(
        self, weights: Mapping[str, Tensor], rows: Rows, dropout: Dropout | None = None
    ) -> Tensor:
        """Return the scores by head, row and output."""
        # Scaling the weights, and not the inputs, spares the gradient of the fixed inputs.
        scales = weights["scales"] * weights["gates"]
        first = scales.T[:, :, None] * weights["first"][:, None, :]  # By input, head and unit.
        blocks = self._design(weights, rows)
        by_block = first.flatten(1).split([block.shape[1] for block in blocks])
        # Joining the blocks would copy them, and give the fixed ones a gradient too.
        summed = blocks[0] @ by_block[0]
        for block, matrix in zip(blocks[1:], by_block[1:], strict=True):
            summed = torch.addmm(summed, block, matrix) if block.shape[1] else summed
        units = summed.unflatten(1, first.shape[1:]).transpose(0, 1)
        for matrix, bias in zip([None, *weights["hidden"]], weights["biases"], strict=True):
            units = self._activate((units if matrix is None else units @ matrix) + bias)
            if dropout:
                units = dropout(units)
        return torch.baddbmm(weights["intercepts"], units, weights["output"])

    def _design(self, weights: Mapping[str, Tensor], rows: Rows) -> list[Tensor]:
        """Return the inputs, in blocks of columns."""
        on_ramps = rows.numbers.T[self._ramp_numbers].T
        ramps = torch.addcmul(self._ramp_shifts, on_ramps, self._ramp_slopes).clamp_(-0.5, 0.5)
        blocks = [rows.numbers, ramps]
        if len(self._wavy_numbers):
            wavy = rows.numbers.T[self._wavy_numbers, :, None]
            cosines = torch.cos(torch.addcmul(weights["phases"], wavy, weights["frequencies"]))
            blocks.append(torch.bmm(cosines, weights["mixing"]).transpose(0, 1).flatten(1))
        blocks.append(rows.flags.float())
        if rows.embedding_rows.shape[1]:
            embeddings = functional.embedding(rows.embedding_rows, weights["embeddings"])
            blocks.append(embeddings.flatten(1))
        return blocks
