"""About how long a model takes to predict, from its size alone.

No time is measured, so a study makes the same choice on any machine. The figures are nanoseconds
for each row of many, on one core of a usual server.
"""

from coord import boosters
from coord.boosters.kinds import BINNING
from coord.schema import Config, DataPlan, Training
from coord.schema.recipes import Wanted

READING = 25  # For each feature: from a DataFrame to its number.
READING_CATEGORY = 60  # More, for a category.
COPYING, FORMULA, GROUPING, CODING = 4, 8, 15, 50  # For each column of a member with features.
MOST_CODED = 20  # Columns, for all of a member's lookups.
LINEAR, NETWORK = 25, 3000  # The first is for each feature.

# Default CatBoost has 1,000 trees, and looks up several statistics for each category.
CATBOOST, CATBOOST_CLASS, CATBOOST_CATEGORY = 3000, 700, 1200

# One row alone takes so many times as long, and each model adds a call of so many nanoseconds.
ALONE, CALL = 30, 30_000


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


def alone_ms(nanoseconds: float, models: int) -> float:
    """Return the milliseconds for one dict, of models that take that long for a row of many."""
    return (ALONE * nanoseconds + CALL * (1 + models)) / 1e6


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
