"""A forest splits on ranks, so that neither a feature's units nor its outliers matter to it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from coord.portable.limits import LARGEST

MOST_EDGES = 2000  # For each feature.


@dataclass(frozen=True)
class Ranks:
    """A cell's rank is the number of its feature's edges that are below it."""

    edges: np.ndarray  # By feature. Each row ends in infinities.

    @classmethod
    def of(cls, x: np.ndarray) -> Self:
        """Put the edges between a feature's distinct values. A category counts as its code."""
        edges = np.full((x.shape[1], min(len(x), MOST_EDGES) + 1), np.inf)
        for own, column in zip(edges, x.T, strict=True):
            known = column[~np.isnan(column)].astype(np.float64)
            values = np.unique(np.clip(known, -LARGEST, LARGEST))
            between = (values[:-1] + values[1:]) / 2
            if len(between) > MOST_EDGES:
                between = between[np.linspace(0, len(between) - 1, MOST_EDGES).astype(np.intp)]
            own[: len(between)] = between
        return cls(edges)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return the rows as ranks. A gap stays one."""
        ranks = np.empty(x.shape, np.float32)
        for feature, edges in enumerate(self.edges):
            ranks[:, feature] = np.searchsorted(edges, x[:, feature])
        ranks[np.isnan(x)] = np.nan
        return ranks

    def thresholds(self, features: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """Return the largest values whose ranks are at most those."""
        places = np.minimum(ranks, self.edges.shape[1] - 1).astype(np.intp)
        return np.asarray(self.edges[features, places])
