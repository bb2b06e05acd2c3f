"""What a forest can do."""

import math

from coord.boosters.dimensions import Spaces, choice, number
from coord.boosters.forest.parameters import DEFAULTS, MOST_SPLITS, tree_rows
from coord.boosters.kinds import (
    BINNING,
    LEAF,
    MOST_SWEPT_LEAVES,
    TREE,
    WALKED_TREE,
    Kind,
    OptionalMember,
)
from coord.boosters.objectives import Objectives
from coord.schema import Config, DataPlan

_SPACE = {"feature_fraction_bynode": number(0.1, 0.9), "min_data_in_leaf": choice(1, 2, 4)}

# These give about the time of a tree on one core.
TREE_SECONDS = 1e-3
CELL_SECONDS = 5e-9  # For each row, level and feature that a split tries.
OWN_COLUMNS = 6  # A split's other work is worth so many of those features.
OUTPUT_SECONDS, OUTPUT_ROW_SECONDS = 6e-5, 1.5e-8  # To cut it down to one class's tree.

LEAF_ROWS = 4  # On average.
DEPTH = 2  # Against a boosted tree. One that is cut down to one of several classes is no deeper.


def _fit_seconds(data: DataPlan, params: Config) -> float:
    params, rows = DEFAULTS | params, tree_rows(data.rows, data.classes)
    columns = OWN_COLUMNS + params["feature_fraction_bynode"] * data.features
    tree = TREE_SECONDS + CELL_SECONDS * rows * math.log2(rows) * columns
    tree += data.outputs * (OUTPUT_SECONDS + OUTPUT_ROW_SECONDS * rows)
    return float(params["trees"] * tree)


def _row_nanoseconds(data: DataPlan, params: Config, rounds: int) -> float:
    leaves = min(MOST_SPLITS, data.rows / LEAF_ROWS * math.sqrt(data.outputs))  # Of a round.
    if leaves <= MOST_SWEPT_LEAVES * data.outputs:
        one_round = TREE * data.outputs + LEAF * leaves
    else:
        one_round = WALKED_TREE * max(DEPTH, data.outputs)
    return rounds * one_round + BINNING * data.features


KIND = Kind(
    model_file="forest.npz",
    objectives=Objectives(by_task={"binary": ("binary",), "multiclass": ("multiclass",)}),
    spaces=Spaces(plain=lambda fixed: dict(_SPACE), middle=DEFAULTS),
    row_nanoseconds=_row_nanoseconds,
    library="sklearn",
    distribution="scikit-learn",
    predicts_without_library=True,
    optional=OptionalMember(fit_seconds=_fit_seconds, import_seconds=1.2, import_bytes=100e6),
    takes_categories=True,
    takes_missing=True,
    explains=True,
    has_trees=True,
)
