"""LightGBM's objectives, under all their names."""

from coord.boosters.objectives import ObjectiveMetric, Objectives
from coord.metrics.aims import Aim
from coord.schema import Config

_SQUARED = "regression", "regression_l2", "l2", "mse", "mean_squared_error"
_ROOT = "rmse", "l2_root", "root_mean_squared_error"
_MEDIAN = "regression_l1", "l1", "mae", "mean_absolute_error"
_RELATIVE = "mape", "mean_absolute_percentage_error"
_BOUNDED_STEPS = {"max_delta_step": 5}  # A Newton step on a log scale can be of any size.


def _for_aim(aim: Aim) -> Config:
    if aim.kind != "deviance":
        if aim.level == 0.5:
            return {"objective": "regression_l1"}
        return {"objective": "quantile", "alpha": aim.level}
    if aim.power == 1:
        return {"objective": "poisson"} | _BOUNDED_STEPS
    if aim.power == 2:
        return {"objective": "gamma"} | _BOUNDED_STEPS
    return {"objective": "tweedie", "tweedie_variance_power": aim.power} | _BOUNDED_STEPS


def _huber(median: float, width: float) -> Config:
    return {"objective": "huber", "alpha": width}


OBJECTIVES = Objectives(
    by_task={
        "binary": ("binary", "cross_entropy", "xentropy"),
        "multiclass": ("multiclass", "softmax"),
        "regression": ("regression",),
        "ranking": ("lambdarank", "rank_xendcg", "xendcg"),
    },
    metrics={
        "poisson": ObjectiveMetric("poisson"),
        "gamma": ObjectiveMetric("gamma"),
        "tweedie": ObjectiveMetric("tweedie", "tweedie_variance_power", 1.5),
        "quantile": ObjectiveMetric("quantile", "alpha", 0.9),
        **dict.fromkeys(_MEDIAN, ObjectiveMetric("mae")),
        **dict.fromkeys(_RELATIVE, ObjectiveMetric("mape")),
    },
    for_aim=_for_aim,
    not_monotone=(*_MEDIAN, *_RELATIVE, "quantile"),
    huber=_huber,
    on_any_scale=(*_SQUARED, *_ROOT, *_MEDIAN, "quantile"),
    at_any_origin=("huber", "fair"),
    on_log_scale=("poisson", "gamma", "tweedie"),
)
