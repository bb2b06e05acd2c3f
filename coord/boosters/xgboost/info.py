"""XGBoost's objectives and parameters."""

import json
from typing import Any

import numpy as np

from coord.boosters import common
from coord.boosters.common import none_of, one_of
from coord.metrics.aims import Aim
from coord.schema import Config, Task, Training

MODEL_FILE, DEFAULT_RATE, BYTES_PER_CELL = "model.ubj", 0.3, 14
BATCHED_BYTES = 5.5, 0.0
FOR_SPARSE: Config | None = {"max_bin": 16, "max_cached_hist_node": 64}
TRAIN_CALL = "xgboost.train(params, train_set, num_boost_round={rounds})"
SHARES_JOBS = SHARES_GPU_JOBS = True
GPU_BUILD = "XGBoost 3.5 needs a CUDA 13 driver. With CUDA 12, install xgboost-cu12 in its place."
NOT_ON_GPU = NOT_ON_ACTORS = ""
_RANKERS = "rank:ndcg", "rank:pairwise", "rank:map"
OBJECTIVES: dict[Task, tuple[str, ...]] = {
    "binary": ("binary:logistic",),
    "multiclass": ("multi:softprob",),
    "regression": ("reg:squarederror",),
    "ranking": _RANKERS,
}
METRICS = {
    "count:poisson": ("poisson", "", None),
    "reg:gamma": ("gamma", "", None),
    "reg:tweedie": ("tweedie", "tweedie_variance_power", 1.5),
    "reg:quantileerror": ("quantile", "quantile_alpha", 0.5),
    "reg:absoluteerror": ("mae", "", None),
    "reg:squaredlogerror": ("rmsle", "", None),
}
# It sets their leaves again once a tree is grown, with no regard to the constraints.
NOT_MONOTONE = "reg:absoluteerror", "reg:quantileerror"
FOR_RARE_CLASSES: Config = {"max_delta_step": 10}
FOR_CLASS_WEIGHTS: Config = {}
ALWAYS: Config = {}
RESERVED = {
    "n_estimators": common.BUDGET,
    "early_stopping_rounds": common.STOPPING,
    "nthread": common.THREADS,
    "device": common.DEVICE,
    "seed": common.SEED,
    "eval_metric": common.METRIC,
    "num_class": common.CLASSES,
}
_HAS_TREES = none_of("booster", "gblinear")
CONDITIONS = {
    "rate_drop one_drop skip_drop sample_type normalize_type": one_of("booster", "dart"),
    "max_depth max_leaves min_child_weight gamma subsample colsample_bytree colsample_bylevel "
    "colsample_bynode grow_policy tree_method num_parallel_tree monotone_constraints": _HAS_TREES,
    "max_bin": none_of("tree_method", "exact"),
    "tweedie_variance_power": one_of("objective", "reg:tweedie"),
    "quantile_alpha": one_of("objective", "reg:quantileerror"),
    "huber_slope": one_of("objective", "reg:pseudohubererror"),
    "scale_pos_weight": none_of("objective", "multi:softprob", *_RANKERS),
    "lambdarank_normalization lambdarank_num_pair_per_sample lambdarank_pair_method "
    "lambdarank_score_normalization ndcg_exp_gain": one_of("objective", *_RANKERS),
}
OVERRIDES = ()
NEUTRAL = {"scale_pos_weight": 1}
FOR_CATEGORIES = "max_cat_threshold max_cat_to_onehot"
PER_FEATURE = {"monotone_constraints": 0}
NEEDS_FINITE = ()
FEATURE_BITS = 32
MEDIANS = ("reg:absoluteerror",)
ON_ANY_SCALE = "reg:squarederror", "reg:absoluteerror", "reg:quantileerror"
AT_ANY_ORIGIN = ("reg:pseudohubererror",)
ON_LOG_SCALE = "count:poisson", "reg:gamma", "reg:tweedie"
FIX_SCALE, FIX_ORIGIN = ("reg_alpha", "gamma", "max_delta_step"), ("base_score",)


def implied(training: Training, params: Config) -> Config:
    extra = common.for_task(OBJECTIVES, training)
    if training.data.folds:
        extra["seed_per_iteration"] = True  # Or the folds would share one stream of random numbers.
    extra |= FOR_SPARSE if FOR_SPARSE and training.data.stored_values else {}
    return extra | params


def aimed(aim: Aim) -> Config:
    if aim.kind != "deviance":
        if aim.level == 0.5:
            return {"objective": MEDIANS[0]}
        return {"objective": "reg:quantileerror", "quantile_alpha": aim.level}
    if aim.power == 1:
        return {"objective": "count:poisson"}  # It bounds its steps by itself.
    bounded = {"max_delta_step": 2}  # A Newton step on a log scale can be of any size.
    if aim.power == 2:
        return {"objective": "reg:gamma"} | bounded
    return {"objective": "reg:tweedie", "tweedie_variance_power": aim.power} | bounded


def huber(median: float, width: float) -> Config:
    # Far from the labels its Hessian vanishes, and an unbounded step would overshoot them.
    steady = {"base_score": median, "max_delta_step": 4 * width}
    return {"objective": "reg:pseudohubererror", "huber_slope": width} | steady


def class_weights(params: Config, sizes: np.ndarray) -> list[float]:
    return [1, float(params.get("scale_pos_weight", 1))] if len(sizes) == 2 else []


def histogram_bins(params: Config, rows: int, levels: np.ndarray) -> float:
    bins = np.minimum(levels, float(params.get("max_bin", 256))).sum()
    return float(bins * min(2 ** (float(params.get("max_depth", 6)) or 30), rows / 3))


def rewrites_rounds(params: Config) -> bool:
    return params.get("booster") in ("dart", "gblinear") or bool(params.get("rate_drop"))


def can_resume(params: Config) -> bool:
    return True


def interactions(groups: list[list[int]]) -> Any:
    return json.dumps(groups)


def with_tuples(params: Config) -> Config:
    """JSON has none, and XGBoost takes no list here."""
    signs = params.get("monotone_constraints")
    return params | ({"monotone_constraints": tuple(signs)} if isinstance(signs, list) else {})
