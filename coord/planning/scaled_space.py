"""`auto`'s space and starting configurations, scaled to the table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coord.base.record import Config
from coord.boosters import experience
from coord.planning import spaces
from coord.schema import space_rules
from coord.schema.plan import MODEL, DataPlan
from coord.schema.spec import BoosterName, Dimension
from coord.storage.matrices import Matrix

RATE = "learning_rate"
ONE_HOT = 100_000  # With this many, every split on a category sets one value against the rest.
# Each way to bin the data is another copy of it in every slot.
MOST_CELLS_TO_COPY = 5_000_000
FAR = 10  # Standard deviations, for an outlier.

# What a starting configuration has where it names no value.
MIDDLE: dict[BoosterName, Config] = {
    "lightgbm": {
        "num_leaves": 24,
        "min_data_in_leaf": 5,
        "feature_fraction": 0.8,
        "feature_fraction_bynode": 0.85,
        "bagging_fraction": 1.0,
        "lambda_l1": 0,
        "lambda_l2": 0.5,
        "path_smooth": 0,
        "extra_trees": False,
        "linear_tree": False,
        "linear_lambda": 10.0,
        "max_bin": 255,
        "max_cat_to_onehot": 4,
        "cat_smooth": 30.0,
        "max_cat_threshold": 16,
        "min_data_per_group": 30,
    },
    "xgboost": {
        "max_depth": 6,
        "min_child_weight": 1.0,
        "colsample_bytree": 0.9,
        "colsample_bynode": 0.6,
        "subsample": 0.9,
        "reg_lambda": 1.0,
        "max_bin": 256,
        "max_cat_to_onehot": 4,
        "max_cat_threshold": 16,
    },
}
_XGBOOST_PORTFOLIO: list[Config] = [
    {},
    {"max_depth": 3, "subsample": 0.8, "max_cat_threshold": 8},
    {"max_depth": 9, "min_child_weight": 0.3, "max_cat_to_onehot": ONE_HOT, "max_bin": 1024},
]


@dataclass(frozen=True)
class Shape:
    rows: int
    features: int
    has_classes: bool
    most_categories: int
    is_fine: bool  # A column has more values than the boosters have bins by default.
    has_outliers: bool
    is_finite: bool = True

    @classmethod
    def of(cls, data: DataPlan, train: Matrix) -> "Shape":
        sample = train.x[:: max(1, data.rows // 5000)]
        counts = [len(np.unique(column)) for column in sample.T]
        numbers = set(range(data.features)) - set(data.categorical)
        most = max((counts[index] for index in data.categorical), default=0)
        is_fine = any(counts[index] > 256 for index in numbers)
        has_outliers = any(counts[i] > 10 and _has_outliers(train.x[:, i]) for i in numbers)
        return cls(data.rows, data.features, bool(data.classes), most, is_fine, has_outliers)

    @property
    def is_cheap_to_copy(self) -> bool:
        return self.rows * self.features <= MOST_CELLS_TO_COPY


def _has_outliers(column: np.ndarray) -> bool:
    known = column[~np.isnan(column)]
    if not np.isfinite(known).all():
        return True
    scaled = known / (np.abs(known).max(initial=0) or 1)  # Or its squares could overflow.
    return len(known) > 0 and bool(np.abs(scaled - scaled.mean()).max() > FAR * scaled.std())


def _number(low: float, high: float, log: bool = True, **when: list[Any]) -> Dimension:
    kind: Any = "int" if isinstance(low, int) else "float"
    return Dimension(type=kind, low=low, high=high, log=log, when=when)


def _choice(*values: Any) -> Dimension:
    return Dimension(type="choice", values=list(values))


def _lightgbm(shape: Shape, fixed: Config) -> dict[str, Dimension]:
    space = {
        RATE: _number(0.004, 0.3),
        "num_leaves": _number(3, min(1024, max(16, shape.rows // 20))),
        "min_data_in_leaf": _number(2, min(300, max(10, shape.rows // 30))),
        "feature_fraction": _number(0.25, 1, log=False),
        "feature_fraction_bynode": _number(0.25, 1, log=False),
        "lambda_l2": _number(0.003, 100),
        "extra_trees": _choice(False, True),
    }
    # The next three are choices so that they can be off: any other value slows each round.
    if "goss" not in fixed.values():  # GOSS draws its own rows, and LightGBM refuses both.
        is_forest = fixed.get("boosting") in ("rf", "random_forest")  # It must leave rows out.
        space["bagging_fraction"] = _choice(0.9 if is_forest else 1.0, 0.8, 0.55)
    if fixed.get("min_data_in_leaf") not in (0, 1):  # Smoothing would raise it to 2.
        space["path_smooth"] = _choice(0, 5, 30, 200)
    if shape.has_classes:  # For numbers, its scale would be the label's.
        space["lambda_l1"] = _choice(0, 0.5, 3)
    if shape.is_fine and shape.is_cheap_to_copy:
        space["max_bin"] = _choice(255, 1023)
    # Linear leaves break monotone constraints, and several objectives refuse them. They also
    # extrapolate: one far row that validation lacks can ruin a regression.
    is_safe = shape.is_finite and (shape.has_classes or not shape.has_outliers)
    if is_safe and shape.is_cheap_to_copy and fixed.keys() <= {RATE, *MIDDLE["lightgbm"]}:
        space["linear_tree"] = _choice(False, True)
        space["linear_lambda"] = _number(0.1, 1000, linear_tree=[True])
    if shape.most_categories > 4:
        space["max_cat_to_onehot"] = _choice(4, ONE_HOT)
        space["cat_smooth"] = _number(1.0, 500, max_cat_to_onehot=[4])
        space["max_cat_threshold"] = _number(1, 64, max_cat_to_onehot=[4])
        space["min_data_per_group"] = _number(2, 200, max_cat_to_onehot=[4])
    return space


def _xgboost(shape: Shape, fixed: Config) -> dict[str, Dimension]:
    space = {
        RATE: _number(0.004, 0.3),
        "max_depth": _number(2, min(14, max(6, shape.rows.bit_length() - 2)), log=False),
        "min_child_weight": _number(0.02, 50),
        "colsample_bytree": _number(0.25, 1, log=False),
        "colsample_bynode": _number(0.25, 1, log=False),
        "subsample": _number(0.5, 1, log=False),
        "reg_lambda": _number(0.01, 100),
    }
    if shape.is_fine and shape.is_cheap_to_copy:
        space["max_bin"] = _choice(256, 1024)
    if shape.most_categories > 4:
        space["max_cat_to_onehot"] = _choice(4, ONE_HOT)
        space["max_cat_threshold"] = _number(1, 64, max_cat_to_onehot=[4])
    return space


def space(fixed: dict[BoosterName, Config], shape: Shape) -> dict[str, Dimension]:
    """Each booster's dimensions, less those that `params` fixes or makes idle."""
    models, found = list(fixed), {}
    for model, params in fixed.items():
        prefix = spaces.prefix(model, models)
        dimensions = (_lightgbm if model == "lightgbm" else _xgboost)(shape, params)
        for name, dimension in dimensions.items():
            conditions = dimension.when.items()
            if name in params or any(params.get(p, on[0]) not in on for p, on in conditions):
                continue
            when = {prefix + parent: on for parent, on in conditions if parent not in params}
            when |= {MODEL: [model]} if prefix else {}
            found[prefix + name] = dimension.model_copy(update={"when": when})
    return spaces.with_models(found, models)


def portfolio(models: list[BoosterName], space: dict[str, Dimension], rows: int) -> list[Config]:
    """Configurations that suit tables of this size, and the first booster's defaults.

    Those come last, unless `params` sets the learning rate: then it is likely a tuned set itself.
    """
    starts = {"lightgbm": experience.load().portfolio(rows), "xgboost": _XGBOOST_PORTFOLIO}
    configs: list[Config] = []
    for place in range(max(len(starts[model]) for model in models)):
        for model in models:
            for values in starts[model][place : place + 1]:
                config = placed(model, values, models, space)
                configs += [config] if config and config not in configs else []
    is_rate_free = any(name.rpartition(".")[2] == RATE for name in space)
    return [*configs, {}] if is_rate_free else [{}, *configs]


def placed(
    model: BoosterName, values: Config, models: list[BoosterName], space: dict[str, Dimension]
) -> Config:
    """The point of the space that is nearest to `values`. The search sets its learning rate."""
    prefix = spaces.prefix(model, models)
    wanted: Config = {prefix + name: value for name, value in (MIDDLE[model] | values).items()}
    wanted[MODEL] = model
    config: Config = {}
    for name in space_rules.parents_first(space):
        dimension = space[name]
        if name in wanted and dimension.is_active(config):
            value = wanted[name]
            if not dimension.values:
                value = dimension.nearest(value)
            elif value not in dimension.values:
                value = dimension.values[0]
            config[name] = value
    return config
