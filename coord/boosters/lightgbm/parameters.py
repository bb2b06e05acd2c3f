"""Which of LightGBM's parameters are reserved, and how they depend on each other."""

from typing import Any

import numpy as np

from coord.boosters.lightgbm.objectives import OBJECTIVES
from coord.boosters.parameters import Condition, Override, Parameters, Reason, by_name, one_of
from coord.schema import Config, Training

_FRACTIONS = "bagging_fraction", "pos_bagging_fraction", "neg_bagging_fraction"
_FOR_SPARSE = {"histogram_pool_size": 128, "max_bin": 63}  # They bound such a table's memory.

_FOR_ITS_COMMAND = "it belongs to LightGBM's own command line"
_RESERVED = {
    ("num_iterations",): Reason.BUDGET,
    ("early_stopping_round", "first_metric_only", "early_stopping_min_delta"): Reason.STOPPING,
    ("num_threads",): Reason.THREADS,
    ("device_type",): Reason.DEVICE,
    ("seed",): Reason.SEED,
    ("metric", "eval_at", "metric_freq", "is_provide_training_metric"): Reason.METRIC,
    ("num_class",): Reason.CLASSES,
    ("categorical_feature",): Reason.CATEGORIES,
    ("machines", "machine_list_filename", "num_machines", "local_listen_port"): Reason.ACTORS,
    # These would let a study read and write files on a worker.
    ("forcedsplits_filename", "forcedbins_filename"): Reason.FILES,
    ("parser_config_file", "output_model"): Reason.FILES,
    # LightGBM would accept the rest, and ignore them.
    ("label_column",): "data.label names the label",
    ("weight_column",): "data.weight names the weights",
    ("group_column",): "data.group names the queries",
    ("ignore_column",): Reason.DROP,
    ("header",): "data.columns names the columns of a file with no header",
    ("data", "valid"): "the data section names the tables",
    ("task", "config", "input_model", "output_result"): _FOR_ITS_COMMAND,
    ("snapshot_freq", "save_binary"): _FOR_ITS_COMMAND,
}


def is_forest(params: Config) -> bool:
    return params.get("boosting") in ("rf", "random_forest")


def _is_true(value: Any) -> bool:
    return str(value).lower() in ("true", "1", "+")


def _is_below_one(value: Any) -> bool:
    return isinstance(value, int | float | str) and str(value) not in ("1", "1.0")


def _switched_on(key: str) -> Condition:
    return Condition((key,), _is_true, f"{key} is true")


_WITH_DART = one_of("boosting", "dart")
_WITH_QUANTIZED_GRADIENTS = _switched_on("use_quantized_grad")
_WITH_TWO_CLASSES = one_of("objective", "binary")
_CONDITIONS = {
    ("drop_rate", "max_drop", "skip_drop"): _WITH_DART,
    ("xgboost_dart_mode", "uniform_drop", "drop_seed"): _WITH_DART,
    ("top_rate", "other_rate"): Condition(
        ("boosting", "data_sample_strategy"),
        lambda strategy: strategy == "goss",
        "data_sample_strategy is goss",
    ),
    ("linear_lambda",): _switched_on("linear_tree"),
    ("num_grad_quant_bins", "quant_train_renew_leaf"): _WITH_QUANTIZED_GRADIENTS,
    ("stochastic_rounding",): _WITH_QUANTIZED_GRADIENTS,
    ("bagging_freq",): Condition(_FRACTIONS, _is_below_one, "bagging_fraction is below 1"),
    _FRACTIONS: Condition(
        ("bagging_freq",),
        lambda frequency: str(frequency) != "0",
        "bagging_freq is above 0",
        by_default=True,
    ),
    ("monotone_penalty", "monotone_constraints_method"): Condition(
        ("monotone_constraints",), bool, "monotone_constraints is set"
    ),
    ("alpha",): one_of("objective", "quantile", "huber", hint=" For L1, write lambda_l1."),
    ("fair_c",): one_of("objective", "fair"),
    ("poisson_max_delta_step",): one_of("objective", "poisson"),
    ("tweedie_variance_power",): one_of("objective", "tweedie"),
    ("scale_pos_weight", "is_unbalance"): _WITH_TWO_CLASSES,
    ("pos_bagging_fraction", "neg_bagging_fraction"): _WITH_TWO_CLASSES,
    ("sigmoid",): one_of("objective", "binary", "lambdarank"),
    ("lambdarank_truncation_level", "lambdarank_norm", "label_gain"): one_of(
        "objective", "lambdarank"
    ),
}


def _is_other_learner(learner: str, actors: int) -> bool:
    needed = "data" if actors > 1 else "serial"
    return bool(learner) and not learner.startswith(needed)


_OVERRIDES = (
    Override(
        {"path_smooth": 0, "min_data_in_leaf": 20},
        lambda smoothing, rows: float(smoothing) > 0 and float(rows) < 2,
        "raises min_data_in_leaf to 2 when path_smooth is set",
    ),
    Override(
        {"min_data_in_leaf": 20, "min_sum_hessian_in_leaf": 0.001},
        lambda rows, hessian: float(rows) == 0 and float(hessian) == 0,
        "raises min_data_in_leaf to 1 when min_sum_hessian_in_leaf is 0 too",
    ),
    Override(
        {"monotone_constraints_method": "basic", "feature_fraction_bynode": 1, "actors": 1},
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
        lambda by_query, strategy, boosting: _is_true(by_query) and "goss" in (strategy, boosting),
        "turns bagging_by_query off with goss",
    ),
    Override(
        {"tree_learner": "", "actors": 1},
        _is_other_learner,
        "has the serial tree_learner with one actor, and the data one with several",
    ),
)


def _implied(training: Training, params: Config) -> Config:
    implied = OBJECTIVES.for_task(training)
    if training.data.stored_values:
        implied |= _FOR_SPARSE
        # Trying both ways to build histograms would double the time that a fit takes to start.
        implied["force_row_wise"] = not params.get("force_col_wise")
    if any(key.endswith("bagging_fraction") for key in params):
        implied["bagging_freq"] = 1  # Without it, LightGBM ignores the fraction.
    return implied | params


def _class_weights(params: Config, sizes: np.ndarray) -> list[float]:
    if len(sizes) > 2:
        return []
    negative = positive = 1.0
    if _is_true(params.get("is_unbalance")):
        negative, positive = sizes.max() / sizes
    negative *= float(params.get("neg_bagging_fraction", 1))
    positive *= float(params.get("pos_bagging_fraction", 1))
    positive *= float(params.get("scale_pos_weight", 1))
    return [negative, positive]


PARAMETERS = Parameters(
    default_rate=0.1,
    implied=_implied,
    # With the filter, binned data that is kept for the next job rejects a lower min_data_in_leaf.
    always={"feature_pre_filter": False},
    reserved=by_name(_RESERVED),
    conditions=_CONDITIONS,
    overrides=_OVERRIDES,
    neutral={
        "bagging_freq": 0,
        **dict.fromkeys(_FRACTIONS, 1),
        "is_unbalance": False,
        "scale_pos_weight": 1,
        "linear_tree": False,
        "max_depth": -1,
        "max_delta_step": 0,
    },
    for_categories=(
        "cat_smooth",
        "cat_l2",
        "max_cat_threshold",
        "max_cat_to_onehot",
        "min_data_per_group",
    ),
    needs_finite=("linear_tree",),
    per_feature={"monotone_constraints": 0, "feature_contri": 1, "max_bin_by_feature": 255},
    interactions=list,
    in_label_units=("lambda_l1", "min_gain_to_split", "max_delta_step", "cegb_penalty_split"),
    from_label_origin=("reg_sqrt",),
    for_rare_classes={"lambda_l2": 1, "max_delta_step": 10},
    # Its average leaves the class weights out, so the trees would overfit on their way from there.
    for_class_weights={"boost_from_average": False},
    class_weights=_class_weights,
)
