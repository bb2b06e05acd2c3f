"""The tasks, tables and parameters on which `benchmarks.gpu` compares a GPU with the CPU."""

from dataclasses import dataclass, field, replace

import numpy as np

from coord import boosters
from coord.boosters.dimensions import ONE_HOT
from coord.schema import Config, DataPlan, Training
from coord.storage import Matrix

ROWS = 6000  # To train on. As many are held out.
QUERY_ROWS = 20
TASKS = "regression", "binary", "multiclass", "ranking"
CLASSES = {"binary": 2, "multiclass": 3}


def _one_at_a_time(params: Config) -> list[Config]:
    return [{name: value} for name, value in params.items()]


SIGNS = [1, -1, 1, 0, 0, 0, 0, 0]
# Each value is strong enough to change a model that obeys it.
PARAMETERS: dict[str, list[Config]] = {
    "lightgbm": [
        *_one_at_a_time({
            "num_leaves": 3, "max_depth": 2, "min_data_in_leaf": 700, "feature_fraction": 0.3,
            "feature_fraction_bynode": 0.3, "bagging_fraction": 0.3, "lambda_l1": 200,
            "lambda_l2": 2000, "path_smooth": 2000, "extra_trees": True, "max_bin": 7,
            "max_delta_step": 0.1, "min_gain_to_split": 300, "min_sum_hessian_in_leaf": 700,
            "max_cat_to_onehot": ONE_HOT, "cat_smooth": 5000, "cat_l2": 5000,
            "max_cat_threshold": 1, "min_data_per_group": 2000, "monotone_constraints": SIGNS,
            "interaction_constraints": [[0], [1], [2], [3], [4], [5], [6], [7]],
            "feature_contri": [0.01, 1, 1, 1, 1, 1, 1, 0.01], "linear_tree": True,
            "data_sample_strategy": "goss", "boosting": "dart", "use_quantized_grad": True,
            "zero_as_missing": True, "use_missing": False, "reg_sqrt": True,
            "cegb_penalty_split": 0.1, "boost_from_average": False,
        }),
        {"max_bin": 1023},
        {"num_leaves": 300, "min_data_in_leaf": 2},
        {"boosting": "rf", "bagging_fraction": 0.6},
        {"extra_trees": True, "bagging_fraction": 0.55, "feature_fraction": 0.5, "path_smooth": 5},
    ],
    "xgboost": [
        *_one_at_a_time({
            "max_depth": 2, "min_child_weight": 700, "colsample_bytree": 0.3,
            "colsample_bynode": 0.3, "colsample_bylevel": 0.3, "subsample": 0.3, "gamma": 300,
            "reg_alpha": 200, "reg_lambda": 2000, "max_bin": 7, "max_delta_step": 0.1,
            "max_leaves": 3, "max_cat_to_onehot": ONE_HOT, "max_cat_threshold": 1,
            "monotone_constraints": SIGNS, "num_parallel_tree": 3, "booster": "gblinear",
            "interaction_constraints": "[[0], [1], [2], [3], [4], [5], [6], [7]]",
            "tree_method": "approx",
        }),
        {"max_bin": 1024},
        {"max_depth": 14},
        {"tree_method": "exact"},
        {"booster": "dart", "rate_drop": 0.3},
        {"grow_policy": "lossguide", "max_leaves": 8},
        {"sampling_method": "gradient_based", "subsample": 0.2},
    ],
    "catboost": [
        *_one_at_a_time({
            "depth": 2, "l2_leaf_reg": 2000, "random_strength": 200, "subsample": 0.3,
            "border_count": 1023, "one_hot_max_size": 255, "max_ctr_complexity": 1,
            "bagging_temperature": 5, "boosting_type": "Ordered", "nan_mode": "Max",
            "feature_weights": [0.01, 1, 1, 1, 1, 1, 1, 0.01], "rsm": 0.3,
            "monotone_constraints": SIGNS,
        }),
        {"depth": 10},
    ],
}  # fmt: skip
OBJECTIVES = {
    "lightgbm": (
        "regression_l1", "huber", "fair", "quantile", "mape", "poisson", "gamma", "tweedie",
    ),
    "xgboost": (
        "reg:absoluteerror", "reg:pseudohubererror", "count:poisson", "reg:gamma", "reg:tweedie",
    ),
    "catboost": ("MAE", "MAPE", "Quantile", "Huber", "LogCosh", "Poisson", "Tweedie"),
}  # fmt: skip


@dataclass(frozen=True)
class Case:
    booster: str
    task: str = "regression"
    table: str = ""  # A word for how it differs from the usual one.
    params: Config = field(default_factory=dict)

    def __str__(self) -> str:
        words = [self.booster, self.task, self.table, self.params]
        return " ".join(str(word) for word in words if word)


def cases_of(booster: str) -> list[Case]:
    cases = [Case(booster, task, table) for task in TASKS for table in ("", "weight", "margin")]
    for table in "numbers", "many", "wide", "sparse", "tiny":
        cases.append(Case(booster, table=table))
    for params in PARAMETERS[booster]:
        cases.append(Case(booster, params=params))
    for objective in OBJECTIVES[booster]:
        cases.append(Case(booster, params={"objective": objective}))
    for task in TASKS[1:]:
        for objective in boosters.kind(booster).objectives.by_task[task][1:2]:  # Any second one.
            cases.append(Case(booster, task, params={"objective": objective}))
        cases.append(Case(booster, task, params=boosters.spaces(booster).plain_portfolio[1]))
    cases.append(Case(booster, "binary", params={"scale_pos_weight": 9}))
    return cases


def _features_and_signal(table: str) -> tuple[np.ndarray, np.ndarray]:
    """Return rows with zeros in column 3, gaps in 4 and categories in 6 and 7, and their signal."""
    rng = np.random.default_rng(0)
    rows = 200 if table == "tiny" else 2 * ROWS
    x = rng.normal(size=(rows, 600 if table == "wide" else 8))
    x[:, 6] = rng.integers(3, size=rows)
    x[:, 7] = rng.integers(12, size=rows)
    if table == "many":
        x[:, 7] = rng.zipf(1.2, rows) % 1500
    if table == "sparse":
        x[:, :6] *= rng.random((rows, 6)) < 0.05
    x[rng.random(rows) < 0.3, 3] = 0
    signal = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + (x[:, 3] == 0) + x[:, 7] % 3 - x[:, 6] / 2
    gaps = rng.random(rows) < 0.15
    x[gaps, 4] = np.nan
    x[rng.random(rows) < 0.05, 7] = np.nan
    signal += gaps + rng.normal(scale=0.5, size=rows)
    return x, signal


def _labels(task: str, signal: np.ndarray) -> np.ndarray:
    if task == "regression":
        return np.abs(signal + 5) + 0.1
    if task == "binary":
        return (signal > 1).astype(float)
    return np.digitize(signal, [0.5, 1.8]).astype(float)


def table_of(case: Case) -> tuple[Training, Matrix, Matrix]:
    """Return a case's plan, the rows to train on and the rows to hold out."""
    x, signal = _features_and_signal(case.table)
    whole = Matrix(x, _labels(case.task, signal))
    query = np.arange(len(x)) // QUERY_ROWS
    if case.task == "ranking":
        whole = replace(whole, group=query.astype(float))
    if case.table == "weight":
        is_heavy = x[query * QUERY_ROWS, 5] > 0.8  # A query's rows must weigh the same.
        whole = replace(whole, weight=np.where(is_heavy, 20.0, 1))
    if case.table == "margin":
        margin = x[:, :3] if case.task == "multiclass" else x[:, 0]
        whole = replace(whole, margin=margin.copy())
    half = len(x) // 2
    data = DataPlan(
        encoding="",
        train="",
        valid=[],
        test=None,
        rows=half,
        features=x.shape[1],
        classes=CLASSES.get(case.task, 0),
        categorical=[] if case.table == "numbers" else [6, 7],
    )
    training = Training(data=data, task=case.task, boosters={})
    return training, whole.take(slice(half)), whole.take(slice(half, None))
