"""A forest's parameters: their defaults, and the values that each may have."""

from coord.boosters.parameters import Range
from coord.schema import Config

DEFAULTS: Config = {"trees": 100, "feature_fraction_bynode": 0.5, "min_data_in_leaf": 1}

# A tree may have a leaf for each row, so these bound a forest's memory and its file.
MOST_ROWS = 20_000
MOST_SHARES = 1_000_000  # Rows times classes.
MOST_SPLITS = 10_000  # In a round, over all outputs.

RANGES = {
    "trees": Range(1, 2000, is_whole=True),
    "feature_fraction_bynode": Range(0.001, 1),
    "min_data_in_leaf": Range(1, MOST_ROWS, is_whole=True),
}


def tree_rows(rows: int, classes: int) -> int:
    """Return how many of a table's rows the first tree learns from."""
    return min(rows, MOST_ROWS, MOST_SHARES // classes)
