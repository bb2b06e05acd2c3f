"""About how long a model takes to predict, from its size alone.

No time is measured, so a study makes the same choice on any machine. The figures are nanoseconds
for each row of many, on one core of a usual server.
"""

from coord import boosters
from coord.boosters.kinds import BINNING
from coord.schema import Config, DataPlan, Training
from coord.schema.recipes import Wanted
from coord.schema.results import Option

# From a DataFrame, for each feature and more for a category. One core reads while the other waits.
READING, READING_CATEGORY = 30, 200
COPYING, FORMULA, GROUPING, CODING = 4, 8, 15, 50  # For each column of a member with features.
MOST_CODED = 20  # Columns, for all of a member's lookups.
LINEAR, NETWORK = 25, 4500  # The first is for each feature.

# Default CatBoost has 1,000 trees, and looks up several statistics for each category.
CATBOOST, CATBOOST_CLASS, CATBOOST_CATEGORY = 1600, 700, 800

# One row alone takes so many times as long, and each model adds a call of so many nanoseconds.
ALONE, CALL = 20, 45_000


def of_reading(data: DataPlan) -> float:
    return READING * data.features + READING_CATEGORY * len(data.categorical)


def of_model(training: Training, config: Config, rounds: int) -> float:
    """Return the time of one of a configuration's models, with its generated features."""
    name, params = training.choose(config)
    own = boosters.kind(name).row_nanoseconds(training.data, params, rounds)
    return own + _of_features(training.data, Wanted.of(config))


def of_catboost(data: DataPlan) -> float:
    """Return the time of CatBoost's defaults on such a table, reading included."""
    for_classes = CATBOOST_CLASS * (data.outputs - 1)
    return CATBOOST + for_classes + CATBOOST_CATEGORY * len(data.categorical)


def option(data: DataPlan, counts: dict[int, int], nanoseconds: float, value: float) -> Option:
    """Describe so many models by trial, which together take that long for a row of many."""
    calls = 1 + max(1, sum(counts.values()))  # The first reads the row.
    return Option(
        models=counts,
        ms=(ALONE * nanoseconds + CALL * calls) / 1e6,
        microseconds=(of_reading(data) + nanoseconds) / 1000,
        value=value,
    )


def _of_features(data: DataPlan, wanted: Wanted) -> float:
    if not wanted:
        return 0
    formulas = wanted.arithmetic + wanted.chains
    looked_up = wanted.most_columns(data.features, data.classes) - formulas + wanted.subsets
    total: float = COPYING * data.features + FORMULA * formulas + GROUPING * looked_up
    total += BINNING * (formulas + looked_up)
    if looked_up:
        total += CODING * min(data.features, MOST_CODED)
    if wanted.linear != "off":
        total += LINEAR * data.features
    return total + (NETWORK if wanted.network else 0)
