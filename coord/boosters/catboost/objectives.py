"""CatBoost's objectives."""

from dataclasses import dataclass

from coord.boosters.objectives import ObjectiveMetric, Objectives
from coord.metrics.aims import Aim
from coord.schema import Config

MOST_POWER = 1.9  # It has no gamma loss, and Tweedie's steps grow without bound near that.
EXACT_LEAVES = "MAE", "MAPE", "Quantile", "LogCosh"  # Their leaves are solved for, in one step.


@dataclass(frozen=True)
class Argument:
    """A number that CatBoost takes inside an objective's name, as in "Quantile:alpha=0.9".

    In coord it is a parameter of its own, so that it can be searched.
    """

    parameter: str
    native_name: str
    default: float


ARGUMENTS = {
    "Tweedie": Argument("tweedie_variance_power", "variance_power", 1.5),
    "Quantile": Argument("quantile_alpha", "alpha", 0.5),
    "Huber": Argument("huber_delta", "delta", 1.0),
}


def _for_aim(aim: Aim) -> Config:
    if aim.kind != "deviance":
        if aim.level == 0.5:
            return {"objective": "MAE"}
        return {"objective": "Quantile", "quantile_alpha": aim.level}
    if aim.power == 1:
        return {"objective": "Poisson"}
    return {"objective": "Tweedie", "tweedie_variance_power": min(aim.power, MOST_POWER)}


def _huber(median: float, width: float) -> Config:
    # Far from the labels its Hessian is zero, so a Newton step would overshoot them.
    return {"objective": "Huber", "huber_delta": width, "leaf_estimation_method": "Gradient"}


OBJECTIVES = Objectives(
    by_task={
        "binary": ("Logloss", "CrossEntropy"),
        "multiclass": ("MultiClass",),
        "regression": ("RMSE", "MAE", "MAPE", "Quantile", "Huber", "LogCosh", "Poisson", "Tweedie"),
        "ranking": ("YetiRank", "PairLogit", "QueryRMSE"),
    },
    metrics={
        "Poisson": ObjectiveMetric("poisson"),
        "Tweedie": ObjectiveMetric("tweedie", "tweedie_variance_power", 1.5),
        "Quantile": ObjectiveMetric("quantile", "quantile_alpha", 0.5),
        "MAE": ObjectiveMetric("mae"),
        "MAPE": ObjectiveMetric("mape"),
    },
    for_aim=_for_aim,
    # Under constraints it gives up their exact leaves, for steps that ignore the label's units.
    not_monotone=EXACT_LEAVES,
    huber=_huber,
    on_any_scale=("RMSE", "MAE", "Quantile"),
    at_any_origin=("Huber", "LogCosh"),
    on_log_scale=("Poisson", "Tweedie"),
)
