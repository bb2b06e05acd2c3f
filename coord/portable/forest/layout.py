"""The arrays that kernel.ll reads. Each type of record here has its like there."""

from dataclasses import dataclass

import numpy as np

from . import binning
from .trees import Trees

BLOCK_ROWS = 128

FEATURE = np.dtype(
    [
        ("place", "i8"),  # In a row.
        ("first_edge", "i8"),  # Its edges are padded to one less than a power of two,
        ("first_step", "i4"),  # and this is half of that power.
        ("missing_rank", "i4"),
        ("first_byte", "i8"),
        ("end_byte", "i8"),
    ]
)
TREE = np.dtype(
    [("first_split", "i4"), ("size", "i4"), ("first_leaf", "i4"), ("output", "i4"), ("root", "i4")]
)
SPLIT = np.dtype(
    [
        ("offset", "i4"),  # Of its byte's values, within those of a block.
        ("mask", "i1"),
        ("limit", "i1"),
        ("slot", "u1"),  # That of the rows that reach it, and of those that then pass.
        ("new_slot", "u1"),  # That of the rows that fail: one more than its place in its tree.
        ("passed", "i4"),  # A split's place in its tree, or `~slot` of a leaf.
        ("failed", "i4"),
    ]
)


@dataclass(frozen=True)
class Layout:
    features: np.ndarray
    edges: np.ndarray
    table_starts: np.ndarray  # For each byte.
    tables: np.ndarray
    trees: np.ndarray
    splits: np.ndarray
    leaves: np.ndarray  # Each tree's are in the order of their slots.
    outputs: int

    def header(self) -> np.ndarray:
        """Return the kernel's `Forest`. It holds addresses, so it is of use only beside these."""
        for_bytes = self.features, self.edges, self.table_starts, self.tables
        for_trees = self.trees, self.splits, self.leaves
        fields = [len(self.features), *(array.ctypes.data for array in for_bytes)]
        fields += [len(self.trees), *(array.ctypes.data for array in for_trees), self.outputs]
        return np.array(fields, np.uint64)


def of(trees: Trees) -> Layout:
    """Lay the trees out. ValueError if they would make the kernel read outside its arrays."""
    if not ((trees.features >= 0) & (trees.features < trees.width)).all():
        raise ValueError("a tree splits on a feature that the model lacks")
    has_all_parts = len(trees.features) == trees.sizes.sum() == len(trees.leaves) - len(trees.sizes)
    if not has_all_parts or (trees.sizes < 0).any() or (trees.outputs < 0).any():
        raise ValueError("a tree lacks some of its splits or leaves, or its class")
    splits = np.zeros(len(trees.features), SPLIT)
    leaves = _assign_slots(trees, splits)
    features, edges, table_starts, tables = _assign_bytes(trees, splits)
    records = np.zeros(len(trees.sizes), TREE)
    records["first_split"], records["first_leaf"] = trees.first_splits, trees.first_leaves
    records["size"], records["output"] = trees.sizes, trees.outputs
    records["root"] = np.where(trees.sizes > 0, 0, ~0)
    outputs = int(trees.outputs.max(initial=0)) + 1
    return Layout(features, edges, table_starts, tables, records, splits, leaves, outputs)


def _assign_slots(trees: Trees, splits: np.ndarray) -> np.ndarray:
    """Fill in the splits' slots and children, level by level. Return the leaves by slot."""
    first_split = trees.first_splits[trees.tree_of_split]
    first_leaf = trees.first_leaves[trees.tree_of_split]
    places = np.arange(len(splits)) - first_split
    sizes = trees.sizes[trees.tree_of_split]
    for children in trees.passed, trees.failed:
        is_later_split = (places < children) & (children < sizes)
        if not (is_later_split | ((children < 0) & (~children <= sizes))).all():
            raise ValueError("a tree's split has a child that the tree lacks")

    slots = np.zeros(len(splits), np.int64)
    leaves = trees.leaves.astype(np.float64)
    level = trees.first_splits[trees.sizes > 0]
    while len(level):
        next_level = []
        for side, own_slots in ("passed", slots[level]), ("failed", places[level] + 1):
            children = getattr(trees, side)[level]
            is_leaf = children < 0
            splits[side][level] = np.where(is_leaf, ~own_slots, children)
            firsts = first_leaf[level[is_leaf]]
            leaves[firsts + own_slots[is_leaf]] = trees.leaves[firsts + ~children[is_leaf]]
            inner = (first_split[level] + children)[~is_leaf]
            slots[inner] = own_slots[~is_leaf]
            next_level.append(inner)
        level = np.unique(np.concatenate(next_level))
    splits["slot"], splits["new_slot"] = slots, places + 1  # They wrap in a tree that is walked.
    return leaves


def _assign_bytes(trees: Trees, splits: np.ndarray) -> tuple[np.ndarray, ...]:
    """Fill in the splits' tests. Return the features, their edges, and the bytes' tables."""
    # Each kind of split on a feature gets a record of its own.
    kinds = 2 * trees.features + np.isnan(trees.thresholds)
    order = np.argsort(kinds, kind="stable")
    by_kind = np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1) if len(order) else []

    features, all_edges, tables = [], [np.empty(0)], [np.empty(0, np.int8)]
    table_starts: list[int] = []
    edge_count = table_size = 0
    for own in by_kind:
        edges, tests = binning.of_feature(trees, own)
        first_byte, (count, ranks) = len(table_starts), tests.tables.shape
        splits["offset"][own] = BLOCK_ROWS * (first_byte + tests.byte)
        splits["mask"][own], splits["limit"][own] = tests.mask, tests.limit

        first_step = 2 ** max(0, len(edges).bit_length() - 1)
        padding = np.full(2 * first_step - 1 - len(edges), np.inf)
        place = trees.features[own[0]]
        features.append((place, edge_count, first_step, ranks - 1, first_byte, first_byte + count))
        all_edges += [edges, padding]
        edge_count += 2 * first_step - 1
        table_starts += range(table_size, table_size + count * ranks, ranks)
        tables.append(tests.tables.ravel())
        table_size += count * ranks
    records, starts = np.array(features, FEATURE), np.array(table_starts, np.int64)
    return records, np.concatenate(all_edges), starts, np.concatenate(tables)
