"""The table of the kinds of member. Each name is that of a folder in coord/boosters."""

from typing import Literal, get_args

from coord.schema.record import Config

BoosterName = Literal[
    "lightgbm",
    "xgboost",
    "catboost",
    "mlp",
    "forest",
]
BOOSTERS: tuple[BoosterName, ...] = get_args(BoosterName)

# A study that names no model trains this kind. So do coord's own small models: the pilot that
# ranks generated features, and the model of a prediction's error.
DEFAULT_BOOSTER: BoosterName = "lightgbm"

ByBooster = dict[BoosterName, Config]  # Each kind's parameters.
