"""LightGBM's objectives and parameters."""

from typing import Any

import numpy as np

from coord.boosters import common
from coord.boosters.common import Condition, Override, one_of
from coord.metrics.aims import Aim
from coord.schema import Config, Task, Training

MODEL_FILE, DEFAULT_RATE, BYTES_PER_CELL = "model.txt", 0.1, 3
BATCHED_BYTES = 2.2, 1.05
FOR_SPARSE: Config | None = {"histogram_pool_size": 128, "max_bin": 63}
TRAIN_CALL = "lightgbm.train(params, train_set, num_boost_round={rounds})"
SHARES_JOBS, SHARES_GPU_JOBS = True, False
GPU_BUILD = (
    "LightGBM's wheel has no CUDA. To build it, run `pip install --force-reinstall --no-deps "
    "--no-binary lightgbm -C cmake.define.USE_CUDA=ON lightgbm`."
)
# Its CUDA learner ignores the first three. For linear leaves, it moves to one actor's CPU.
NOT_ON_GPU = "monotone_constraints max_depth max_delta_step linear_tree"
NOT_ON_ACTORS = "linear_tree"
OBJECTIVES: dict[Task, tuple[str, ...]] = {
    "binary": ("binary", "cross_entropy", "xentropy"),
    "multiclass": ("multiclass", "softmax"),
    "regression": ("regression",),
    "ranking": ("lambdarank", "rank_xendcg", "xendcg"),
}
MEDIANS = "regression_l1", "l1", "mae", "mean_absolute_error"
_RELATIVE = "mape", "mean_absolute_percentage_error"
NOT_MONOTONE = *MEDIANS, *_RELATIVE, "quantile"
FOR_RARE_CLASSES: Config = {"lambda_l2": 1, "max_delta_step": 10}
# Its average leaves the class weights out, so the trees would overfit on their way from there.
FOR_CLASS_WEIGHTS: Config = {"boost_from_average": False}
METRICS = {
    **{name: (name, "", None) for name in ("poisson", "gamma")},
    "tweedie": ("tweedie", "tweedie_variance_power", 1.5),
    "quantile": ("quantile", "alpha", 0.9),
    **dict.fromkeys(MEDIANS, ("mae", "", None)),
    **dict.fromkeys(_RELATIVE, ("mape", "", None)),
}
# With the filter, binned data that is kept for the next job rejects a lower min_data_in_leaf.
ALWAYS = {"feature_pre_filter": False}
_FOR_ITS_COMMAND = "it belongs to LightGBM's own command line"
_RESERVED = {
    "num_iterations": common.BUDGET,
    "early_stopping_round first_metric_only early_stopping_min_delta": common.STOPPING,
    "num_threads": common.THREADS,
    "device_type": common.DEVICE,
    "seed": common.SEED,
    "metric eval_at metric_freq is_provide_training_metric": common.METRIC,
    "num_class": common.CLASSES,
    "categorical_feature": "data.categorical lists the categories",
    "machines machine_list_filename num_machines local_listen_port": common.ACTORS,
    # These would let a study read and write files on a worker.
    "forcedsplits_filename forcedbins_filename parser_config_file output_model": common.FILES,
    # LightGBM would accept the rest, and ignore them.
    "label_column": "data.label names the label",
    "weight_column": "data.weight names the weights",
    "group_column": "data.group names the queries",
    "ignore_column": "data.drop leaves columns out",
    "header": "data.columns names the columns of a file with no header",
    "data valid": "the data section names the tables",
    "task config input_model output_result snapshot_freq save_binary": _FOR_ITS_COMMAND,
}
RESERVED = {name: why for names, why in _RESERVED.items() for name in names.split()}


def _is_true(value: Any) -> bool:
    return str(value).lower() in ("true", "1", "+")


def _is_on(key: str) -> Condition:
    return Condition((key,), _is_true, f"{key} is true")


def _is_below_one(value: Any) -> bool:
    return isinstance(value, int | float | str) and str(value) not in ("1", "1.0")


_FRACTIONS = "bagging_fraction", "pos_bagging_fraction", "neg_bagging_fraction"
_IS_DART, _IS_BINARY = one_of("boosting", "dart"), one_of("objective", "binary")
CONDITIONS = {
    "drop_rate max_drop skip_drop xgboost_dart_mode uniform_drop drop_seed": _IS_DART,
    "top_rate other_rate": Condition(
        ("boosting", "data_sample_strategy"), "goss".__eq__, "data_sample_strategy is goss"
    ),
    "linear_lambda": _is_on("linear_tree"),
    "num_grad_quant_bins quant_train_renew_leaf stochastic_rounding": _is_on("use_quantized_grad"),
    "bagging_freq": Condition(_FRACTIONS, _is_below_one, "bagging_fraction is below 1"),
    " ".join(_FRACTIONS): Condition(
        ("bagging_freq",), lambda value: str(value) != "0", "bagging_freq is above 0", True
    ),
    "monotone_penalty monotone_constraints_method": Condition(
        ("monotone_constraints",), bool, "monotone_constraints is set"
    ),
    "alpha": one_of("objective", "quantile", "huber", hint=" For L1, write lambda_l1."),
    "fair_c": one_of("objective", "fair"),
    "poisson_max_delta_step": one_of("objective", "poisson"),
    "tweedie_variance_power": one_of("objective", "tweedie"),
    "scale_pos_weight is_unbalance pos_bagging_fraction neg_bagging_fraction": _IS_BINARY,
    "sigmoid": one_of("objective", "binary", "lambdarank"),
    "lambdarank_truncation_level lambdarank_norm label_gain": one_of("objective", "lambdarank"),
}
_METHOD = {"monotone_constraints_method": "basic"}
OVERRIDES = (
    Override(
        {"path_smooth": 0, "min_data_in_leaf": 20},
        lambda smooth, fewest: float(smooth) > 0 and float(fewest) < 2,
        "raises min_data_in_leaf to 2 when path_smooth is set",
    ),
    Override(
        {"min_data_in_leaf": 20, "min_sum_hessian_in_leaf": 0.001},
        lambda fewest, least: not float(fewest) and not float(least),
        "raises min_data_in_leaf to 1 when min_sum_hessian_in_leaf is 0 too",
    ),
    Override(
        _METHOD | {"feature_fraction_bynode": 1, "actors": 1},
        lambda method, share, actors: method != "basic" and (float(share) < 1 or actors > 1),
        "takes the basic monotone_constraints_method with feature_fraction_bynode or actors",
    ),
    Override(
        {"monotone_penalty": 0, "max_depth": -1},
        lambda penalty, depth: 0 < float(depth) <= float(penalty),
        "leaves out the constrained features when monotone_penalty reaches max_depth",
    ),
    Override(
        {"bagging_by_query": False, "data_sample_strategy": "", "boosting": ""},
        lambda by_query, *ways: _is_true(by_query) and "goss" in ways,
        "turns bagging_by_query off with goss",
    ),
    Override(
        {"tree_learner": "", "actors": 1},
        lambda kind, actors: bool(kind) and not kind.startswith("data" if actors > 1 else "serial"),
        "has the serial tree_learner with one actor, and the data one with several",
    ),
)
NEUTRAL = {"bagging_freq": 0, "is_unbalance": False, "scale_pos_weight": 1}
NEUTRAL |= dict.fromkeys(_FRACTIONS, 1)
NEUTRAL |= {"linear_tree": False, "max_depth": -1, "max_delta_step": 0}
FOR_CATEGORIES = "cat_smooth cat_l2 max_cat_threshold max_cat_to_onehot min_data_per_group"
PER_FEATURE = {"monotone_constraints": 0, "feature_contri": 1, "max_bin_by_feature": 255}
NEEDS_FINITE = ("linear_tree",)
FEATURE_BITS = 64
_SQUARED = "regression", "regression_l2", "l2", "mse", "mean_squared_error"
_ROOT = "rmse", "l2_root", "root_mean_squared_error"
ON_ANY_SCALE = *_SQUARED, *_ROOT, *MEDIANS, "quantile"
AT_ANY_ORIGIN, ON_LOG_SCALE = ("huber", "fair"), ("poisson", "gamma", "tweedie")
FIX_SCALE = "lambda_l1", "min_gain_to_split", "max_delta_step", "cegb_penalty_split"
FIX_ORIGIN = ("reg_sqrt",)


def implied(training: Training, params: Config) -> Config:
    extra = common.for_task(OBJECTIVES, training)
    if FOR_SPARSE and training.data.stored_values:  # Trying both ways would double its start.
        extra |= FOR_SPARSE | {"force_row_wise": not params.get("force_col_wise")}
    if any(key.endswith("bagging_fraction") for key in params):
        extra["bagging_freq"] = 1  # Without it, LightGBM ignores the fraction.
    return extra | params


def aimed(aim: Aim) -> Config:
    if aim.kind != "deviance":
        if aim.level == 0.5:
            return {"objective": MEDIANS[0]}
        return {"objective": "quantile", "alpha": aim.level}
    bounded = {"max_delta_step": 5}  # A Newton step on a log scale can be of any size.
    if aim.power in (1, 2):
        return {"objective": "poisson" if aim.power == 1 else "gamma"} | bounded
    return {"objective": "tweedie", "tweedie_variance_power": aim.power} | bounded


def huber(median: float, width: float) -> Config:
    return {"objective": "huber", "alpha": width}


def class_weights(params: Config, sizes: np.ndarray) -> list[float]:
    if len(sizes) > 2:
        return []
    negative, positive = sizes.max() / sizes if _is_true(params.get("is_unbalance")) else (1, 1)
    negative *= float(params.get("neg_bagging_fraction", 1))
    positive *= float(params.get("pos_bagging_fraction", 1))
    return [negative, positive * float(params.get("scale_pos_weight", 1))]


def histogram_bins(params: Config, rows: int, levels: np.ndarray) -> float:
    bins = np.minimum(levels, min(float(params.get("max_bin", 255)), rows / 3)).sum()
    return float(bins * float(params.get("num_leaves", 31)))


def rewrites_rounds(params: Config) -> bool:
    return params.get("boosting") == "dart"


def can_resume(params: Config) -> bool:
    return params.get("boosting") not in ("rf", "random_forest")


def interactions(groups: list[list[int]]) -> Any:
    return groups
