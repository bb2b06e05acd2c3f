"""XGBoost's built-in spaces and starting configurations."""

from coord.boosters.dimensions import ONE_HOT, RATE, Spaces, choice, number
from coord.boosters.shapes import Shape
from coord.schema import Config, Dimensions

_MIDDLE: Config = {
    "max_depth": 6,
    "min_child_weight": 1.0,
    "colsample_bytree": 0.9,
    "colsample_bynode": 0.6,
    "subsample": 0.9,
    "reg_lambda": 1.0,
    "max_bin": 256,
    "max_cat_to_onehot": 4,
    "max_cat_threshold": 16,
}
_PLAIN = {
    RATE: number(0.02, 0.1),
    "max_depth": number(2, 12, log=False),
    "min_child_weight": number(0.05, 50),
    "colsample_bynode": number(0.3, 1, log=False),
    "subsample": number(0.6, 1, log=False),
    "reg_lambda": number(0.01, 30),
    "max_cat_threshold": number(2, 64),
}
_STARTS = (  # Middling, small and large trees.
    (0.05, 6, 1.0, 0.5, 0.9, 1.0, 16),
    (0.05, 3, 1.0, 0.5, 0.8, 1.0, 8),
    (0.05, 9, 0.3, 0.5, 0.9, 1.0, 8),
)


def _plain(fixed: Config) -> Dimensions:
    return _PLAIN


def _scaled(shape: Shape, fixed: Config) -> Dimensions:
    space = {
        RATE: number(0.004, 0.3),
        "max_depth": number(2, min(14, max(6, shape.rows.bit_length() - 2)), log=False),
        "min_child_weight": number(0.02, 50),
        "colsample_bytree": number(0.25, 1, log=False),
        "colsample_bynode": number(0.25, 1, log=False),
        "subsample": number(0.5, 1, log=False),
        "reg_lambda": number(0.01, 100),
    }
    if shape.is_fine and shape.is_cheap_to_copy:
        space["max_bin"] = choice(256, 1024)
    if shape.most_categories > 4:
        space["max_cat_to_onehot"] = choice(4, ONE_HOT)
        space["max_cat_threshold"] = number(1, 64, max_cat_to_onehot=[4])
    return space


def _least(rows: int) -> dict[str, float]:
    return {"max_depth": rows.bit_length() / 2 - 3.5}


def _portfolio(rows: int) -> list[Config]:
    small = {"max_depth": 3, "subsample": 0.8, "max_cat_threshold": 8}
    large = {"max_depth": 9, "min_child_weight": 0.3, "max_cat_to_onehot": ONE_HOT, "max_bin": 1024}
    return [{}, small, large]


SPACES = Spaces(
    plain=_plain,
    middle=_MIDDLE,
    plain_portfolio=[dict(zip(_PLAIN, values, strict=True)) for values in _STARTS],
    scaled=_scaled,
    portfolio=_portfolio,
    one_cpu_only=("max_bin",),
    growth={"max_depth": 0.45, "min_child_weight": 0.45},
    least=_least,
)
