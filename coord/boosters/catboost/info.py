"""CatBoost's objectives and parameters."""

from typing import Any

import numpy as np

from coord.boosters import common
from coord.boosters.common import RATE, Condition, none_of, one_of
from coord.errors import InputError
from coord.metrics.aims import Aim
from coord.schema import Config, Task, Training

# CatBoost would choose a rate from the number of rounds, which is not known in advance.
MODEL_FILE, DEFAULT_RATE, BYTES_PER_CELL = "model.cbm", 0.05, 8
BATCHED_BYTES = 14.0, 14.0
FOR_SPARSE: Config | None = None
TRAIN_CALL = "catboost.train(train_set, params, num_boost_round={rounds})"
SHARES_JOBS = SHARES_GPU_JOBS = False
GPU_BUILD = "CatBoost's wheel includes CUDA, and needs only NVIDIA's driver."
NOT_ON_ACTORS = ""
OBJECTIVES: dict[Task, tuple[str, ...]] = {
    "binary": ("Logloss", "CrossEntropy"),
    "multiclass": ("MultiClass",),
    "regression": ("RMSE", "MAE", "MAPE", "Quantile", "Huber", "LogCosh", "Poisson", "Tweedie"),
    "ranking": ("YetiRank", "PairLogit", "QueryRMSE"),
}
METRICS = {
    "Poisson": ("poisson", "", None),
    "Tweedie": ("tweedie", "tweedie_variance_power", 1.5),
    "Quantile": ("quantile", "quantile_alpha", 0.5),
    "MAE": ("mae", "", None),
    "MAPE": ("mape", "", None),
}
# Under constraints it gives up their exact leaves, for steps that ignore the label's units.
NOT_MONOTONE = "MAE", "MAPE", "Quantile", "LogCosh"
FOR_RARE_CLASSES: Config = {}
FOR_CLASS_WEIGHTS: Config = {}
MOST_POWER = 1.9  # It has no gamma loss, and Tweedie's steps grow without bound near that.
# CatBoost takes these inside the objective's name. As parameters, they can be searched.
ARGUMENTS = {
    "Tweedie": ("tweedie_variance_power", "variance_power", 1.5),
    "Quantile": ("quantile_alpha", "alpha", 0.5),
    "Huber": ("huber_delta", "delta", 1.0),
}
ALWAYS = {"allow_const_label": True}  # A fold's rows may all have one label.
_RESERVED = {
    "iterations": common.BUDGET,
    "od_wait od_type od_pval use_best_model best_model_min_trees": common.STOPPING,
    "thread_count": common.THREADS,
    "task_type devices device_config gpu_ram_part pinned_memory_size "
    "gpu_cat_features_storage": common.DEVICE,
    "random_seed": common.SEED,
    "eval_metric custom_metric metric_period": common.METRIC,
    "classes_count class_names target_border allow_const_label": common.CLASSES,
    "cat_features": "data.categorical lists the categories",
    "text_features embedding_features": "a column holds numbers or categories",
    "ignored_features": "data.drop leaves columns out",
    "eval_fraction": "data.valid and data.folds choose the rows to score",
    "train_dir allow_writing_files save_snapshot snapshot_file snapshot_interval input_borders "
    "output_borders": common.FILES,
    "logging_level verbose silent": "a job's log shows its scores",
    "grow_policy max_leaves min_data_in_leaf": (
        "CatBoost can cut only a model of symmetric trees to its best round"
    ),
    "langevin diffusion_temperature posterior_sampling model_shrink_rate model_shrink_mode": (
        "a model that shrinks its earlier trees cannot be cut to its best round"
    ),
    "per_float_feature_quantization per_feature_ctr": (
        "border_count and simple_ctr set it for every column"
    ),
    "final_ctr_computation_mode": "a model cannot predict without its categories' statistics",
}
RESERVED = {name: why for names, why in _RESERVED.items() for name in names.split()}


def _samples_by(kind: str) -> Condition:
    """`implied` chooses it, unless the study chooses another."""
    return Condition(("bootstrap_type",), lambda v: v == kind, f"bootstrap_type is {kind}", True)


_PENALTIES = "first_feature_use_penalties", "per_object_feature_penalties"
CONDITIONS = {
    **{name: one_of("objective", objective) for objective, (name, *_) in ARGUMENTS.items()},
    "subsample": none_of("bootstrap_type", "Bayesian", "No"),
    "bagging_temperature": _samples_by("Bayesian"),
    "mvs_reg": _samples_by("MVS"),
    "fold_len_multiplier approx_on_full_history": one_of("boosting_type", "Ordered"),
    "penalties_coefficient": Condition(_PENALTIES, bool, f"{' or '.join(_PENALTIES)} is set"),
    "scale_pos_weight": one_of("objective", "Logloss"),
    "class_weights auto_class_weights": one_of("objective", "Logloss", "MultiClass"),
}
OVERRIDES = ()
NEUTRAL = {"approx_on_full_history": False}
FOR_CATEGORIES = (
    "one_hot_max_size max_ctr_complexity simple_ctr combinations_ctr ctr_target_border_count "
    "ctr_leaf_count_limit store_all_simple_ctr counter_calc_method model_size_reg"
)
PER_FEATURE = {"monotone_constraints": 0, "feature_weights": 1} | dict.fromkeys(_PENALTIES, 0)
NEEDS_FINITE = ()
FEATURE_BITS = 32
MEDIANS = ("MAE",)
ON_ANY_SCALE, AT_ANY_ORIGIN = ("RMSE", "MAE", "Quantile"), ("Huber", "LogCosh")
ON_LOG_SCALE = "Poisson", "Tweedie"
FIX_SCALE, FIX_ORIGIN = _PENALTIES, ()
BINNING = "border_count", "feature_border_type", "nan_mode"
NOT_ON_GPU = (
    "rsm monotone_constraints approx_on_full_history ctr_leaf_count_limit store_all_simple_ctr "
    f"sampling_frequency random_score_type penalties_coefficient {' '.join(_PENALTIES)}"
)
_TEN_LEAF_STEPS = "Logloss", "CrossEntropy", "Poisson", "PairLogit"
_EXACT_LEAVES = "MAE", "MAPE", "Quantile", "LogCosh"


def implied(training: Training, params: Config) -> Config:
    objective = params.get("objective", OBJECTIVES[training.task][0])
    # CatBoost's defaults for these change with the number of rounds, and so would change between
    # two chunks of one fit. They are those of a long fit on a CPU.
    extra: Config = {"objective": objective, RATE: DEFAULT_RATE, "boosting_type": "Plain"}
    extra["leaf_estimation_iterations"] = 10 if objective in _TEN_LEAF_STEPS else 1
    extra["max_ctr_complexity"] = 4
    if training.task == "multiclass":
        extra["classes_count"] = training.data.classes
    if "monotone_constraints" in params:
        extra["model_shrink_rate"] = 0  # With constraints, it is on by default.
    if "bagging_temperature" in params:
        extra["bootstrap_type"] = "Bayesian"
    elif "mvs_reg" in params:
        extra["bootstrap_type"] = "MVS"
    elif objective in _EXACT_LEAVES:  # With MVS, their trees depend on where the chunks end.
        extra["bootstrap_type"] = "Bernoulli"
    elif "subsample" in params:  # The default has no such fraction on a GPU, or for classes.
        has_mvs = training.task in ("binary", "regression")
        extra["bootstrap_type"] = "MVS" if has_mvs else "Bernoulli"
    return extra | params


def aimed(aim: Aim) -> Config:
    if aim.kind != "deviance":
        if aim.level == 0.5:
            return {"objective": MEDIANS[0]}
        return {"objective": "Quantile", "quantile_alpha": aim.level}
    if aim.power == 1:
        return {"objective": "Poisson"}
    return {"objective": "Tweedie", "tweedie_variance_power": min(aim.power, MOST_POWER)}


def huber(median: float, width: float) -> Config:
    # Far from the labels its Hessian is zero, so a Newton step would overshoot them.
    return {"objective": "Huber", "huber_delta": width, "leaf_estimation_method": "Gradient"}


def class_weights(params: Config, sizes: np.ndarray) -> list[float]:
    power = {"Balanced": 1, "SqrtBalanced": 0.5}.get(params.get("auto_class_weights", ""))
    if power:
        return list((sizes.max() / sizes) ** power)
    if "scale_pos_weight" in params:
        return [1, float(params["scale_pos_weight"])]
    return list(map(float, params.get("class_weights", ())))


def native(params: Config) -> Config:
    """As the library takes them. It knows a feature by name, since categories come last there."""
    ours = {name for name, *_ in ARGUMENTS.values()}
    found = {name: value for name, value in params.items() if name not in ours}
    if (objective := params["objective"]) in ARGUMENTS:
        name, argument, default = ARGUMENTS[objective]
        found["objective"] = f"{objective}:{argument}={params.get(name, default)}"
    for name, neutral in PER_FEATURE.items():
        if name in params:
            found[name] = {f"f{i}": one for i, one in enumerate(params[name]) if one != neutral}
    return found | {"logging_level": "Silent"}


def histogram_bins(params: Config, rows: int, levels: np.ndarray) -> float:
    bins = np.minimum(levels, float(params.get("border_count", 254))).sum()
    return float(bins * 2 ** float(params.get("depth", 6)))


def rewrites_rounds(params: Config) -> bool:
    return False


def can_resume(params: Config) -> bool:
    return True


def interactions(groups: list[list[int]]) -> Any:
    raise InputError("catboost has none. Remove them, or take catboost out of model.")
