"""AdamW on one vector that holds all of a network's arrays, with a running mean of that vector.

The mean is what predicts. It settles as a falling step size would, and needs no last round to be
known. PyTorch's own optimisers take over a second to import, and loop over the arrays.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from coord.boosters.mlp.weights import Weight

MOMENTUM, SQUARES_MOMENTUM, EPSILON = 0.9, 0.95, 1e-8
MEAN_PARTS = 6  # The mean is of about the last of this many parts of the steps so far.


class Adam:
    def __init__(
        self, weights: Mapping[str, Weight], step_size: float, weight_decay: float, device: str
    ) -> None:
        self._shapes = {name: weight.first_values.shape for name, weight in weights.items()}
        self._sizes = [weight.first_values.size for weight in weights.values()]

        def vector(values: np.ndarray) -> Tensor:
            return torch.as_tensor(values, dtype=torch.float32, device=device)

        paces = np.repeat([weight.pace for weight in weights.values()], self._sizes)
        decays = np.repeat([weight.decays for weight in weights.values()], self._sizes)
        self._step_sizes = vector(step_size * paces)
        self._shrinking = vector(1 - step_size * paces * weight_decay * decays)

        first_values = [weight.first_values.ravel() for weight in weights.values()]
        self.current = vector(np.concatenate(first_values)).requires_grad_()
        self.mean = self.current.detach().clone()
        self._gradients = torch.zeros_like(self.mean)
        self._squares = torch.zeros_like(self.mean)
        self._steps = 0

    def named(self, vector: Tensor) -> dict[str, Tensor]:
        """Return the arrays that a vector holds."""
        parts = zip(self._shapes.items(), vector.split(self._sizes), strict=True)
        return {name: part.view(shape) for (name, shape), part in parts}

    def step(self, loss: Tensor) -> None:
        """Go down the gradient of a loss that was computed from `current`."""
        [gradient] = torch.autograd.grad(loss, self.current)
        self._steps += 1
        with torch.no_grad():
            self._gradients.lerp_(gradient, 1 - MOMENTUM)
            self._squares.lerp_(gradient.square_(), 1 - SQUARES_MOMENTUM)
            # Both began at zero, and are too small by these factors.
            gradients_share = 1 - MOMENTUM**self._steps
            squares_share = 1 - SQUARES_MOMENTUM**self._steps
            sizes = (self._squares / squares_share).sqrt_().add_(EPSILON)
            moves = self._gradients * self._step_sizes
            self.current.mul_(self._shrinking).addcdiv_(moves, sizes, value=-1 / gradients_share)
            self.mean.lerp_(self.current, MEAN_PARTS / (self._steps + MEAN_PARTS))

    def state(self) -> dict[str, np.ndarray]:
        """Return a copy of all that `restore` needs."""
        vectors = torch.stack(self._vectors).detach().cpu().numpy()
        return {"vectors": vectors, "steps": np.array(self._steps)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._steps = int(state["steps"])
        with torch.no_grad():
            for vector, values in zip(self._vectors, state["vectors"], strict=True):
                vector.copy_(torch.as_tensor(values))

    @property
    def _vectors(self) -> list[Tensor]:
        return [self.current, self.mean, self._gradients, self._squares]
