"""The plain built-in spaces and their starting configurations."""

from typing import Any

from coord.base.record import Config
from coord.errors import InputError
from coord.schema.plan import MODEL, DataPlan
from coord.schema.spec import BoosterName, Dimension

# name: (type, low, high, log). Learning rates span a narrow range because early rungs rank by
# how fast a trial learns, and a wide range would leave only the fastest.
_RANGES: dict[BoosterName, dict[str, tuple[Any, float, float, bool]]] = {
    "lightgbm": {
        "learning_rate": ("float", 0.02, 0.1, True),
        "num_leaves": ("int", 4, 256, True),
        "min_data_in_leaf": ("int", 2, 100, True),
        "feature_fraction": ("float", 0.3, 1, False),
        "bagging_fraction": ("float", 0.6, 1, False),
        "lambda_l2": ("float", 0.001, 30, True),
        "cat_smooth": ("float", 1, 300, True),
        "max_cat_threshold": ("int", 2, 64, True),
        "min_data_per_group": ("int", 5, 200, True),
    },
    "xgboost": {
        "learning_rate": ("float", 0.02, 0.1, True),
        "max_depth": ("int", 2, 12, False),
        "min_child_weight": ("float", 0.05, 50, True),
        "colsample_bynode": ("float", 0.3, 1, False),
        "subsample": ("float", 0.6, 1, False),
        "reg_lambda": ("float", 0.01, 30, True),
        "max_cat_threshold": ("int", 2, 64, True),
    },
}
_FOR_CATEGORIES = ("cat_smooth", "max_cat_threshold", "min_data_per_group")

# Middling, small and large trees, with values in the order of _RANGES.
_PORTFOLIO: dict[BoosterName, list[tuple[float, ...]]] = {
    "lightgbm": [
        (0.05, 31, 20, 0.5, 0.9, 0.1, 30.0, 16, 50),
        (0.05, 8, 10, 0.5, 0.8, 1.0, 10.0, 8, 20),
        (0.05, 128, 10, 0.7, 0.9, 1.0, 100.0, 8, 100),
    ],
    "xgboost": [
        (0.05, 6, 1.0, 0.5, 0.9, 1.0, 16),
        (0.05, 3, 1.0, 0.5, 0.8, 1.0, 8),
        (0.05, 9, 0.3, 0.5, 0.9, 1.0, 8),
    ],
}


def built_in(fixed: dict[BoosterName, Config], data: DataPlan) -> dict[str, Dimension]:
    """Each booster's space, less what `params` fixes and what the data cannot use."""
    models, space = list(fixed), {}
    for model in models:
        for name, (kind, low, high, log) in _RANGES[model].items():
            if name in fixed[model] or (name in _FOR_CATEGORIES and not data.categorical):
                continue
            if name == "bagging_fraction" and "goss" in fixed[model].values():
                continue  # GOSS draws its own rows, and LightGBM refuses both.
            when: dict[str, list[Any]] = {MODEL: [model]} if len(models) > 1 else {}
            dimension = Dimension(type=kind, low=low, high=high, log=log, when=when)
            space[prefix(model, models) + name] = dimension
    return with_models(space, models)


def with_models(space: dict[str, Dimension], models: list[BoosterName]) -> dict[str, Dimension]:
    choice = Dimension(type="choice", values=list(models))
    if space.get(MODEL, choice) != choice:
        raise InputError('space.model: list the boosters under the top-level "model" key.')
    return {MODEL: choice, **space} if len(models) > 1 else space


def portfolio(models: list[BoosterName], space: dict[str, Dimension]) -> list[Config]:
    """The first booster's defaults, then configurations that suit many tables."""
    configs: list[Config] = [{}]
    for rows in zip(*(_PORTFOLIO[model] for model in models), strict=True):
        for model, row in zip(models, rows, strict=True):
            names = (prefix(model, models) + name for name in _RANGES[model])
            values = {MODEL: model, **dict(zip(names, row, strict=True))}
            config = {name: value for name, value in values.items() if name in space}
            if config not in configs:
                configs.append(config)
    return configs


def prefix(model: BoosterName, models: list[BoosterName]) -> str:
    return f"{model}." if len(models) > 1 else ""
