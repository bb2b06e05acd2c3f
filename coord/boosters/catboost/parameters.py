"""The names of CatBoost's parameters, which are reserved, and how they depend on each other."""

import numpy as np

from coord.boosters.catboost.objectives import ARGUMENTS, EXACT_LEAVES, OBJECTIVES
from coord.boosters.dimensions import RATE
from coord.boosters.parameters import Condition, Parameters, Reason, by_name, none_of, one_of
from coord.schema import Config, Training

# CatBoost would choose a rate from the number of rounds, which is not known in advance.
DEFAULT_RATE = 0.05
BINNING = "border_count", "feature_border_type", "nan_mode"
PENALTIES = "first_feature_use_penalties", "per_object_feature_penalties"
OBJECTIVE_PARAMETERS = tuple(argument.parameter for argument in ARGUMENTS.values())
_TEN_LEAF_STEPS = "Logloss", "CrossEntropy", "Poisson", "PairLogit"
_BALANCING_POWERS = {"Balanced": 1, "SqrtBalanced": 0.5}  # Of auto_class_weights.

_SHRINKS = "a model that shrinks its earlier trees cannot be cut to its best round"
_RESERVED = {
    ("iterations",): Reason.BUDGET,
    ("od_wait", "od_type", "od_pval", "use_best_model", "best_model_min_trees"): Reason.STOPPING,
    ("thread_count",): Reason.THREADS,
    ("task_type", "devices", "device_config"): Reason.DEVICE,
    ("gpu_ram_part", "pinned_memory_size", "gpu_cat_features_storage"): Reason.DEVICE,
    ("random_seed",): Reason.SEED,
    ("eval_metric", "custom_metric", "metric_period"): Reason.METRIC,
    ("classes_count", "class_names", "target_border", "allow_const_label"): Reason.CLASSES,
    ("cat_features",): Reason.CATEGORIES,
    ("text_features", "embedding_features"): "a column holds numbers or categories",
    ("ignored_features",): Reason.DROP,
    ("eval_fraction",): "data.valid and data.folds choose the rows to score",
    ("train_dir", "allow_writing_files", "input_borders", "output_borders"): Reason.FILES,
    ("save_snapshot", "snapshot_file", "snapshot_interval"): Reason.FILES,
    ("logging_level", "verbose", "silent"): "a job's log shows its scores",
    ("grow_policy", "max_leaves", "min_data_in_leaf"): (
        "CatBoost can cut only a model of symmetric trees to its best round"
    ),
    ("langevin", "diffusion_temperature", "posterior_sampling"): _SHRINKS,
    ("model_shrink_rate", "model_shrink_mode"): _SHRINKS,
    ("per_float_feature_quantization", "per_feature_ctr"): (
        "border_count and simple_ctr set it for every column"
    ),
    ("final_ctr_computation_mode",): "a model cannot predict without its categories' statistics",
}
_ALIASES = {
    "loss_function": "objective",
    "eta": "learning_rate",
    "max_depth": "depth",
    "reg_lambda": "l2_leaf_reg",
    "colsample_bylevel": "rsm",
    "max_bin": "border_count",
    "num_leaves": "max_leaves",
    "min_child_samples": "min_data_in_leaf",
    "early_stopping_rounds": "od_wait",
    "custom_loss": "custom_metric",
    "random_state": "random_seed",
    "seed": "random_seed",
    "n_estimators": "iterations",
    "num_boost_round": "iterations",
    "num_trees": "iterations",
}
_OTHER_NAMES = (
    "boost_from_average",
    "boosting_type",
    "bootstrap_type",
    "fold_permutation_block",
    "has_time",
    "leaf_estimation_backtracking",
    "leaf_estimation_iterations",
    "leaf_estimation_method",
    "random_score_type",
    "random_strength",
    "sampling_frequency",
    "sampling_unit",
    "score_function",
    "used_ram_limit",
)


def _samples_by(bootstrap: str) -> Condition:
    """Return the condition of that way to sample, which is implied unless the study has another."""
    wording = f"bootstrap_type is {bootstrap}"
    return Condition(("bootstrap_type",), lambda way: way == bootstrap, wording, by_default=True)


_CONDITIONS = {
    ("tweedie_variance_power",): one_of("objective", "Tweedie"),
    ("quantile_alpha",): one_of("objective", "Quantile"),
    ("huber_delta",): one_of("objective", "Huber"),
    ("subsample",): none_of("bootstrap_type", "Bayesian", "No"),
    ("bagging_temperature",): _samples_by("Bayesian"),
    ("mvs_reg",): _samples_by("MVS"),
    ("fold_len_multiplier", "approx_on_full_history"): one_of("boosting_type", "Ordered"),
    ("penalties_coefficient",): Condition(PENALTIES, bool, f"{' or '.join(PENALTIES)} is set"),
    ("scale_pos_weight",): one_of("objective", "Logloss"),
    ("class_weights", "auto_class_weights"): one_of("objective", "Logloss", "MultiClass"),
}


def aliases() -> dict[str, str]:
    """Return the main name for every accepted name."""
    conditional = [name for names in _CONDITIONS for name in names]
    names = (
        *_OTHER_NAMES,
        *PARAMETERS.for_categories,
        *conditional,
        *PARAMETERS.per_feature,
        *BINNING,
        *_ALIASES.values(),
        *PARAMETERS.reserved,
    )
    return {name: name for name in names} | _ALIASES


def native(params: Config) -> Config:
    """Return the parameters as the library takes them."""
    options = {name: value for name, value in params.items() if name not in OBJECTIVE_PARAMETERS}
    argument = ARGUMENTS.get(params["objective"])
    if argument:
        number = params.get(argument.parameter, argument.default)
        options["objective"] += f":{argument.native_name}={number}"
    # It must be told features by name, since its own order has the categories last.
    for name, neutral in PARAMETERS.per_feature.items():
        if name in params:
            by_place = enumerate(params[name])
            options[name] = {f"f{place}": value for place, value in by_place if value != neutral}
    return options | {"logging_level": "Silent"}


def _implied(training: Training, params: Config) -> Config:
    objective = params.get("objective", OBJECTIVES.by_task[training.task][0])
    # CatBoost's defaults for these change with the number of rounds, and so would change between
    # two chunks of one fit. They are those of a long fit on a CPU.
    implied: Config = {
        "objective": objective,
        RATE: DEFAULT_RATE,
        "boosting_type": "Plain",
        "leaf_estimation_iterations": 10 if objective in _TEN_LEAF_STEPS else 1,
        "max_ctr_complexity": 4,
    }
    if training.task == "multiclass":
        implied["classes_count"] = training.data.classes
    if "monotone_constraints" in params:
        implied["model_shrink_rate"] = 0  # With constraints, it is on by default.
    if "bagging_temperature" in params:
        implied["bootstrap_type"] = "Bayesian"
    elif "mvs_reg" in params:
        implied["bootstrap_type"] = "MVS"
    elif objective in EXACT_LEAVES:  # With MVS, their trees depend on where the chunks end.
        implied["bootstrap_type"] = "Bernoulli"
    elif "subsample" in params:  # The default has no such fraction on a GPU, or for classes.
        has_mvs = training.task in ("binary", "regression")
        implied["bootstrap_type"] = "MVS" if has_mvs else "Bernoulli"
    return implied | params


def _class_weights(params: Config, sizes: np.ndarray) -> list[float]:
    power = _BALANCING_POWERS.get(params.get("auto_class_weights", ""))
    if power:
        return list((sizes.max() / sizes) ** power)
    if "scale_pos_weight" in params:
        return [1, float(params["scale_pos_weight"])]
    return [float(weight) for weight in params.get("class_weights", ())]


PARAMETERS = Parameters(
    default_rate=DEFAULT_RATE,
    implied=_implied,
    always={"allow_const_label": True},  # A fold's rows may all have one label.
    reserved=by_name(_RESERVED),
    conditions=_CONDITIONS,
    neutral={"approx_on_full_history": False},
    for_categories=(
        "one_hot_max_size",
        "max_ctr_complexity",
        "simple_ctr",
        "combinations_ctr",
        "ctr_target_border_count",
        "ctr_leaf_count_limit",
        "store_all_simple_ctr",
        "counter_calc_method",
        "model_size_reg",
    ),
    per_feature={"monotone_constraints": 0, "feature_weights": 1, **dict.fromkeys(PENALTIES, 0)},
    in_label_units=PENALTIES,
    class_weights=_class_weights,
)
