"""The names of XGBoost's parameters, which are reserved, and how they depend on each other."""

import json

import numpy as np

from coord.boosters.parameters import Parameters, Reason, none_of, one_of
from coord.boosters.xgboost.objectives import OBJECTIVES, RANKERS
from coord.schema import Config, Training

_FOR_SPARSE = {"max_bin": 16, "max_cached_hist_node": 64}  # They bound such a table's memory.

_FOR_TREES = (
    "max_depth",
    "max_leaves",
    "min_child_weight",
    "gamma",
    "subsample",
    "colsample_bytree",
    "colsample_bylevel",
    "colsample_bynode",
    "grow_policy",
    "tree_method",
    "num_parallel_tree",
    "monotone_constraints",
)
_FOR_DART = "rate_drop", "one_drop", "skip_drop", "sample_type", "normalize_type"
_FOR_RANKING = (
    "lambdarank_normalization",
    "lambdarank_num_pair_per_sample",
    "lambdarank_pair_method",
    "lambdarank_score_normalization",
    "ndcg_exp_gain",
)
_FOR_CATEGORIES = "max_cat_threshold", "max_cat_to_onehot"
_CONDITIONS = {
    _FOR_DART: one_of("booster", "dart"),
    _FOR_TREES: none_of("booster", "gblinear"),
    ("max_bin",): none_of("tree_method", "exact"),
    ("tweedie_variance_power",): one_of("objective", "reg:tweedie"),
    ("quantile_alpha",): one_of("objective", "reg:quantileerror"),
    ("huber_slope",): one_of("objective", "reg:pseudohubererror"),
    ("scale_pos_weight",): none_of("objective", "multi:softprob", *RANKERS),
    _FOR_RANKING: one_of("objective", *RANKERS),
}
_RESERVED = {
    "n_estimators": Reason.BUDGET,
    "early_stopping_rounds": Reason.STOPPING,
    "nthread": Reason.THREADS,
    "device": Reason.DEVICE,
    "seed": Reason.SEED,
    "eval_metric": Reason.METRIC,
    "num_class": Reason.CLASSES,
}
_ALIASES = {
    "eta": "learning_rate",
    "lambda": "reg_lambda",
    "alpha": "reg_alpha",
    "min_split_loss": "gamma",
    "n_jobs": "nthread",
    "random_state": "seed",
    "num_boost_round": "n_estimators",
    "num_round": "n_estimators",
}
_OTHER_NAMES = (
    "base_score",
    "booster",
    "interaction_constraints",
    "max_delta_step",
    "multi_strategy",
    "objective",
    "sampling_method",
    "verbosity",
)


def aliases() -> dict[str, str]:
    """Return the main name for every accepted name. XGBoost has no call that lists them."""
    conditional = [name for names in _CONDITIONS for name in names]
    names = *conditional, *_FOR_CATEGORIES, *_OTHER_NAMES, *_ALIASES.values(), *_RESERVED
    return {name: name for name in names} | _ALIASES


def is_linear(params: Config) -> bool:
    return params.get("booster") == "gblinear"


def with_tuples(params: Config) -> Config:
    """Return the parameters with monotone constraints as a tuple. XGBoost takes no list there."""
    signs = params.get("monotone_constraints")
    if isinstance(signs, list):
        return params | {"monotone_constraints": tuple(signs)}
    return dict(params)


def _implied(training: Training, params: Config) -> Config:
    implied = OBJECTIVES.for_task(training)
    if training.data.folds:  # Or the folds would share one stream of random numbers.
        implied["seed_per_iteration"] = True
    if training.data.stored_values:
        implied |= _FOR_SPARSE
    return implied | params


def _class_weights(params: Config, sizes: np.ndarray) -> list[float]:
    if len(sizes) != 2:
        return []
    return [1, float(params.get("scale_pos_weight", 1))]


PARAMETERS = Parameters(
    default_rate=0.3,
    implied=_implied,
    reserved=_RESERVED,
    conditions=_CONDITIONS,
    neutral={"scale_pos_weight": 1},
    for_categories=_FOR_CATEGORIES,
    per_feature={"monotone_constraints": 0},
    interactions=json.dumps,
    in_label_units=("reg_alpha", "gamma", "max_delta_step"),
    from_label_origin=("base_score",),
    for_rare_classes={"max_delta_step": 10},
    class_weights=_class_weights,
)
