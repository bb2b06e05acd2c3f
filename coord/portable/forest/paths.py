"""Each leaf's path from its root, in the records that shapley.ll reads."""

from dataclasses import dataclass

import numpy as np

from .layout import Layout
from .trees import Trees, starts

LEAF = np.dtype(
    [
        ("value", "f8"),
        ("first_step", "i4"),
        ("steps", "i4"),
        ("first_point", "i4"),
        ("points", "i4"),
    ]
)
# All that a path asks of one feature.
STEP = np.dtype(
    [
        ("share", "f8"),  # Of train's rows, those that take it.
        ("first_test", "i4"),
        ("tests", "i4"),
        ("target", "i8"),  # The place of its feature's values, among those of all outputs.
    ]
)
TEST = np.dtype([("offset", "i4"), ("mask", "i1"), ("limit", "i1"), ("fails", "i2")])


@dataclass(frozen=True)
class Paths:
    leaves: np.ndarray  # Those that have a path.
    steps: np.ndarray
    tests: np.ndarray
    points: np.ndarray  # Gauss's rules on 0 to 1, of one point, of two and so on: place and weight.
    bases: np.ndarray  # For each output, the mean of train's raw scores.

    def header(self) -> np.ndarray:
        """Return the kernel's `Paths`. It holds addresses, so it is of use only beside these."""
        arrays = self.leaves, self.steps, self.tests, self.points
        return np.array([len(self.leaves), *(array.ctypes.data for array in arrays)], np.uint64)


def of(trees: Trees, layout: Layout) -> Paths:
    leaf, split, fails = _tests_by_leaf(trees)
    order = np.argsort(leaf * int(trees.width) + trees.features[split])
    leaf, split, fails = leaf[order], split[order], fails[order]
    tests = np.zeros(len(split), TEST)
    for name in "offset", "mask", "limit":
        tests[name] = layout.splits[name][split]
    tests["fails"] = fails

    feature = trees.features[split]
    first_tests = _firsts_of_runs(leaf * int(trees.width) + feature)
    shares = np.where(fails, 1 - trees.passed_shares[split], trees.passed_shares[split])
    outputs = np.repeat(trees.outputs, trees.sizes + 1)
    steps = np.zeros(len(first_tests), STEP)
    steps["first_test"], steps["tests"] = first_tests, np.diff(first_tests, append=len(tests))
    steps["share"] = np.multiply.reduceat(shares, first_tests)
    steps["target"] = (outputs[leaf] * int(trees.width) + feature)[first_tests]

    first_steps = _firsts_of_runs(leaf[first_tests])
    with_path = leaf[first_tests][first_steps]
    leaves = np.zeros(len(first_steps), LEAF)
    leaves["value"] = trees.leaves[with_path]
    leaves["first_step"], leaves["steps"] = first_steps, np.diff(first_steps, append=len(steps))
    # A rule of n points is exact for the product of up to 2n steps.
    leaves["points"] = (leaves["steps"] + 1) // 2
    counts = np.arange(1, leaves["points"].max(initial=1) + 1)
    leaves["first_point"] = starts(counts)[leaves["points"] - 1]
    rules = np.hstack([np.polynomial.legendre.leggauss(count) for count in counts])
    points = np.column_stack([(rules[0] + 1) / 2, rules[1] / 2])

    reached = np.ones(len(trees.leaves))
    reached[with_path] = np.multiply.reduceat(steps["share"], first_steps)
    bases = np.bincount(outputs, reached * trees.leaves, layout.outputs)
    return Paths(leaves, steps, tests, points, bases)


def _tests_by_leaf(trees: Trees) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each pair of a leaf and a split above it, and whether its rows fail that split."""
    split_count = len(trees.features)
    parents = np.full(split_count + len(trees.leaves), -1)  # By node.
    is_failed_side = np.zeros(len(parents), bool)
    for nodes, has_failed in zip(trees.children, (False, True), strict=True):
        parents[nodes], is_failed_side[nodes] = np.arange(split_count), has_failed

    leaves = np.arange(len(trees.leaves))
    nodes, levels = split_count + leaves, []
    while len(nodes):
        has_parent = parents[nodes] >= 0
        leaves, nodes = leaves[has_parent], nodes[has_parent]
        levels.append((leaves, parents[nodes], is_failed_side[nodes]))
        nodes = parents[nodes]
    leaf, split, fails = map(np.concatenate, zip(*levels, strict=True))
    return leaf, split, fails


def _firsts_of_runs(keys: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(keys, prepend=-1))
