"""Reasons from trees that are too large for SHAP values, by Saabas's rule.

Each split on a row's way down gives its feature the change in the mean of train's leaves. That
takes the time of a tree's depth, and not of its leaves. The splits must be on numbers.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .trees import Trees


@dataclass(frozen=True)
class Descents:
    trees: Trees
    means: np.ndarray  # By node.

    @classmethod
    def of(cls, trees: Trees) -> Self:
        split_count, (passed, failed) = len(trees.features), trees.children
        levels, nodes = [], trees.roots
        while len(splits := nodes[nodes < split_count]):
            levels.append(splits)
            nodes = np.concatenate([passed[splits], failed[splits]])
        means = np.concatenate([np.zeros(split_count), trees.leaves])
        for splits in reversed(levels):
            shares = trees.passed_shares[splits]
            means[splits] = shares * means[passed[splits]] + (1 - shares) * means[failed[splits]]
        return cls(trees, means)

    def contributions(self, x: np.ndarray, outputs: int) -> np.ndarray:
        """Return them by row, output and feature. The base comes last."""
        trees, (passed, failed) = self.trees, self.trees.children
        parts = np.zeros((len(x), outputs, x.shape[1] + 1))
        parts[:, :, -1] = np.bincount(trees.outputs, self.means[trees.roots], outputs)
        rows = np.repeat(np.arange(len(x)), len(trees.roots))
        nodes = np.tile(trees.roots, len(x))
        while len(nodes):
            goes_on = nodes < len(trees.features)
            rows, splits = rows[goes_on], nodes[goes_on]
            features = trees.features[splits]
            cells = x[rows, features]
            passes = np.where(
                np.isnan(cells), trees.missing_passes[splits], cells <= trees.thresholds[splits]
            )
            nodes = np.where(passes, passed[splits], failed[splits])
            places = rows, trees.outputs[trees.tree_of_split[splits]], features
            np.add.at(parts, places, self.means[nodes] - self.means[splits])
        return parts
