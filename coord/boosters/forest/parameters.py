"""A forest's parameters: their defaults, and the values that each may have."""

from coord.boosters.parameters import Range
from coord.schema import Config

DEFAULTS: Config = {"trees": 100, "feature_fraction_bynode": 0.5, "min_data_in_leaf": 1}
MOST_ROWS = 20_000  # That one tree learns from, since it may have a leaf for each.

RANGES = {
    "trees": Range(1, 2000, is_whole=True),
    "feature_fraction_bynode": Range(0.001, 1),
    "min_data_in_leaf": Range(1, MOST_ROWS, is_whole=True),
}
