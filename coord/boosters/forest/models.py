"""A trained forest, and its file: NumPy's zip of its trees' arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from coord.boosters import array_files
from coord.portable.forest.engine import Forest
from coord.portable.forest.trees import Trees
from coord.portable.heads import Head, Headed

FORMAT = 1


def head_of(voters: int, outputs: int) -> Head:
    """Return how votes become probabilities. One more is shared out, so that none of them is 0."""
    share = 1 / (voters + 1)
    return Head("identity", share=share, intercept=share / max(2, outputs))


@dataclass(frozen=True)
class Fitted:
    """A forest cannot be cut back, so its methods pass over `rounds`."""

    arrays: Mapping[str, np.ndarray]  # Those of `Trees`, with `format` and `gains`.

    @cached_property
    def trees(self) -> Trees:
        """Each of the forest's trees is one of these for each output."""
        return Trees(**{field.name: _widened(self.arrays[field.name]) for field in fields(Trees)})

    @cached_property
    def engine(self) -> Forest:
        return Forest(self.trees)

    @cached_property
    def head(self) -> Head:
        outputs = int(self.arrays["outputs"].max()) + 1
        return head_of(len(self.arrays["outputs"]) // outputs, outputs)

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        return Headed(self.engine, self.head).predict(x)

    def save(self, rounds: int | None = None) -> bytes:
        return array_files.save(self.arrays)

    def gains(self) -> np.ndarray:
        return self.arrays["gains"]


def _widened(array: np.ndarray) -> np.ndarray:
    """Return an array that the file holds in few bits in the 64 that `Trees` has."""
    if array.dtype == bool:
        return array
    return array.astype(np.float64 if array.dtype.kind == "f" else np.int64)


def load(content: bytes, threads: int = 0) -> Fitted:
    return Fitted(array_files.load(content, FORMAT, "A forest"))


def head(fitted: Fitted) -> Head:
    return fitted.head
