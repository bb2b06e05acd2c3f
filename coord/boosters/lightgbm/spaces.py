"""LightGBM's built-in spaces and starting configurations."""

from coord.boosters import experience
from coord.boosters.dimensions import ONE_HOT, RATE, Spaces, choice, number
from coord.boosters.lightgbm.parameters import is_forest
from coord.boosters.shapes import Shape
from coord.schema import Config, Dimensions

_MIDDLE: Config = {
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
}
_PLAIN = {
    RATE: number(0.02, 0.1),
    "num_leaves": number(4, 256),
    "min_data_in_leaf": number(2, 100),
    "feature_fraction": number(0.3, 1, log=False),
    "bagging_fraction": number(0.6, 1, log=False),
    "lambda_l2": number(0.001, 30),
    "cat_smooth": number(1.0, 300),
    "max_cat_threshold": number(2, 64),
    "min_data_per_group": number(5, 200),
}
_STARTS = (  # Middling, small and large trees.
    (0.05, 31, 20, 0.5, 0.9, 0.1, 30.0, 16, 50),
    (0.05, 8, 10, 0.5, 0.8, 1.0, 10.0, 8, 20),
    (0.05, 128, 10, 0.7, 0.9, 1.0, 100.0, 8, 100),
)


def _uses_goss(fixed: Config) -> bool:
    """Return whether GOSS draws the rows, in which case LightGBM refuses bagging."""
    return "goss" in fixed.values()


def _plain(fixed: Config) -> Dimensions:
    space = dict(_PLAIN)
    if _uses_goss(fixed):
        del space["bagging_fraction"]
    return space


def _suits_linear_leaves(shape: Shape, fixed: Config) -> bool:
    """Return whether linear leaves are safe to try.

    They break monotone constraints, and several objectives refuse them. They also extrapolate: one
    far row that validation lacks can ruin a regression.
    """
    if not shape.allows_linear_leaves or not shape.is_cheap_to_copy:
        return False
    if shape.has_outliers and not shape.has_classes:
        return False
    return fixed.keys() <= {RATE, *_MIDDLE}


def _scaled(shape: Shape, fixed: Config) -> Dimensions:
    space = {
        RATE: number(0.004, 0.3),
        "num_leaves": number(3, min(1024, max(16, shape.rows // 20))),
        "min_data_in_leaf": number(2, min(300, max(10, shape.rows // 30))),
        "feature_fraction": number(0.25, 1, log=False),
        "feature_fraction_bynode": number(0.25, 1, log=False),
        "lambda_l2": number(0.003, 100),
        "extra_trees": choice(False, True),
    }
    if fixed.get("monotone_constraints_method", "basic") != "basic":  # It would become basic.
        del space["feature_fraction_bynode"]
    # The next three are choices so that they can be off: any other value slows each round.
    if not _uses_goss(fixed):
        most_rows = 0.9 if is_forest(fixed) else 1.0  # A forest must leave rows out.
        space["bagging_fraction"] = choice(most_rows, 0.8, 0.55)
    if fixed.get("min_data_in_leaf") not in (0, 1):  # Smoothing would raise it to 2.
        space["path_smooth"] = choice(0, 5, 30, 200)
    if shape.has_classes:  # For numbers, its scale would be the label's.
        space["lambda_l1"] = choice(0, 0.5, 3)
    if shape.is_fine and shape.is_cheap_to_copy:
        space["max_bin"] = choice(255, 1023)
    if _suits_linear_leaves(shape, fixed):
        space["linear_tree"] = choice(False, True)
        space["linear_lambda"] = number(0.1, 1000, linear_tree=[True])
    if shape.most_categories > 4:
        space["max_cat_to_onehot"] = choice(4, ONE_HOT)
        space["cat_smooth"] = number(1.0, 500, max_cat_to_onehot=[4])
        space["max_cat_threshold"] = number(1, 64, max_cat_to_onehot=[4])
        space["min_data_per_group"] = number(2, 200, max_cat_to_onehot=[4])
    return space


def _least(rows: int) -> dict[str, float]:
    return {"num_leaves": rows**0.5 / 16, "min_data_in_leaf": rows**0.5 / 30}


def _portfolio(rows: int) -> list[Config]:
    return experience.load().portfolio(rows)


SPACES = Spaces(
    plain=_plain,
    middle=_MIDDLE,
    plain_portfolio=[dict(zip(_PLAIN, values, strict=True)) for values in _STARTS],
    scaled=_scaled,
    portfolio=_portfolio,
    one_cpu_only=("linear_tree", "max_bin"),
    growth={"num_leaves": 0.45, "min_data_in_leaf": 0.45},
    least=_least,
)
