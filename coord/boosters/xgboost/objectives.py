"""XGBoost's objectives."""

from coord.boosters.objectives import ObjectiveMetric, Objectives
from coord.metrics.aims import Aim
from coord.schema import Config

RANKERS = "rank:ndcg", "rank:pairwise", "rank:map"
_BOUNDED_STEPS = {"max_delta_step": 2}  # A Newton step on a log scale can be of any size.


def _for_aim(aim: Aim) -> Config:
    if aim.kind != "deviance":
        if aim.level == 0.5:
            return {"objective": "reg:absoluteerror"}
        return {"objective": "reg:quantileerror", "quantile_alpha": aim.level}
    if aim.power == 1:
        return {"objective": "count:poisson"}  # It bounds its steps by itself.
    if aim.power == 2:
        return {"objective": "reg:gamma"} | _BOUNDED_STEPS
    return {"objective": "reg:tweedie", "tweedie_variance_power": aim.power} | _BOUNDED_STEPS


def _huber(median: float, width: float) -> Config:
    return {
        "objective": "reg:pseudohubererror",
        "huber_slope": width,
        # Far from the labels its Hessian vanishes, and an unbounded step would overshoot them.
        "base_score": median,
        "max_delta_step": 4 * width,
    }


OBJECTIVES = Objectives(
    by_task={
        "binary": ("binary:logistic",),
        "multiclass": ("multi:softprob",),
        "regression": ("reg:squarederror",),
        "ranking": RANKERS,
    },
    metrics={
        "count:poisson": ObjectiveMetric("poisson"),
        "reg:gamma": ObjectiveMetric("gamma"),
        "reg:tweedie": ObjectiveMetric("tweedie", "tweedie_variance_power", 1.5),
        "reg:quantileerror": ObjectiveMetric("quantile", "quantile_alpha", 0.5),
        "reg:absoluteerror": ObjectiveMetric("mae"),
        "reg:squaredlogerror": ObjectiveMetric("rmsle"),
    },
    for_aim=_for_aim,
    # It sets their leaves again once a tree is grown, with no regard to the constraints.
    not_monotone=("reg:absoluteerror", "reg:quantileerror"),
    huber=_huber,
    on_any_scale=("reg:squarederror", "reg:absoluteerror", "reg:quantileerror"),
    at_any_origin=("reg:pseudohubererror",),
    on_log_scale=("count:poisson", "reg:gamma", "reg:tweedie"),
)
