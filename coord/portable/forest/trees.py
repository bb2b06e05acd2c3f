"""A model's trees, in terms that no booster owns."""

import io
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Trees:
    """The splits and the leaves of all trees, in flat arrays. A split comes before its children."""

    width: np.ndarray  # One number: the features of a row.
    # For each tree.
    outputs: np.ndarray  # The class that it scores.
    sizes: np.ndarray  # Its splits. It has one leaf more.
    # For each split. A row passes if it is at most the threshold, or among the categories.
    features: np.ndarray
    thresholds: np.ndarray  # NaN for a split by categories.
    missing_passes: np.ndarray
    # Each child is the place of a split of the same tree, or `~place` of one of its leaves.
    passed: np.ndarray
    failed: np.ndarray
    passed_shares: np.ndarray  # Of the training rows that reach it, those that pass.
    category_counts: np.ndarray
    categories: np.ndarray  # Those of all splits, one after another.
    leaves: np.ndarray
    has_shap: np.ndarray = field(default_factory=lambda: np.array(True))  # Else see descents.py.

    @cached_property
    def first_splits(self) -> np.ndarray:
        return starts(self.sizes)

    @cached_property
    def first_leaves(self) -> np.ndarray:
        return starts(self.sizes + 1)

    @cached_property
    def first_categories(self) -> np.ndarray:
        return starts(self.category_counts)

    @cached_property
    def tree_of_split(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def roots(self) -> np.ndarray:
        """Each tree's first node. Nodes count all trees' splits first, and then their leaves."""
        return np.where(self.sizes > 0, self.first_splits, len(self.features) + self.first_leaves)

    @cached_property
    def children(self) -> tuple[np.ndarray, np.ndarray]:
        """For each split, the node of the rows that pass, and that of those that fail."""
        first_split = self.first_splits[self.tree_of_split]
        first_leaf = len(self.features) + self.first_leaves[self.tree_of_split]
        passed, failed = (
            np.where(places < 0, first_leaf + ~places, first_split + places)
            for places in (self.passed, self.failed)
        )
        return passed, failed

    def save(self) -> bytes:
        arrays = {one.name: getattr(self, one.name) for one in fields(self)}
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        return buffer.getvalue()

    @classmethod
    def load(cls, content: bytes) -> Self:
        return cls(**np.load(io.BytesIO(content), allow_pickle=False))


def starts(lengths: np.ndarray) -> np.ndarray:
    """Return where each of several runs begins, if they follow each other."""
    return np.asarray(np.cumsum(lengths) - lengths)
