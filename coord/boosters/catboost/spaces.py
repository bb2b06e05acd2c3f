"""CatBoost's built-in spaces and starting configurations. A GPU takes every dimension."""

from coord.boosters.dimensions import RATE, Spaces, choice, number
from coord.boosters.shapes import Shape
from coord.schema import Config, Dimensions

_MIDDLE: Config = {
    "depth": 6,
    "l2_leaf_reg": 3.0,
    "random_strength": 1.0,
    "subsample": 0.8,
    "border_count": 254,
    "one_hot_max_size": 2,
    "max_ctr_complexity": 2,
}
_PLAIN = {
    RATE: number(0.03, 0.15),
    "depth": number(3, 9, log=False),
    "l2_leaf_reg": number(0.5, 30),
    "random_strength": number(0.05, 10),
    "subsample": number(0.5, 1, log=False),
    "one_hot_max_size": number(2, 64),
    "max_ctr_complexity": number(1, 4, log=False),
}
_STARTS = (  # Middling, small and large trees.
    (0.07, 6, 3.0, 1.0, 0.8, 2, 2),
    (0.07, 4, 3.0, 1.0, 0.8, 16, 1),
    (0.07, 8, 5.0, 0.3, 0.8, 8, 3),
)


def _usable(space: Dimensions, fixed: Config) -> Dimensions:
    """Return the space without `subsample`, if the study's way to sample rows has no such share."""
    usable = dict(space)
    if fixed.get("bootstrap_type") in ("Bayesian", "No") or "bagging_temperature" in fixed:
        del usable["subsample"]
    return usable


def _plain(fixed: Config) -> Dimensions:
    return _usable(_PLAIN, fixed)


def _scaled(shape: Shape, fixed: Config) -> Dimensions:
    space = {
        RATE: number(0.004, 0.3),
        "depth": number(2, min(10, max(6, shape.rows.bit_length() - 5)), log=False),
        "l2_leaf_reg": number(0.3, 100),
        "random_strength": number(0.03, 20),
        "subsample": number(0.5, 1, log=False),
    }
    if shape.is_fine and shape.is_cheap_to_copy:
        space["border_count"] = choice(254, 1023)
    if shape.most_categories > 2:
        space["one_hot_max_size"] = choice(2, 16, 255)
        space["max_ctr_complexity"] = number(1, 4, log=False)
    return _usable(space, fixed)


def _least(rows: int) -> dict[str, float]:
    return {"depth": rows.bit_length() / 2 - 4}


def _portfolio(rows: int) -> list[Config]:
    small = {"depth": 4, "one_hot_max_size": 16, "max_ctr_complexity": 1}
    large = {"depth": 8, "random_strength": 0.3, "border_count": 1023, "max_ctr_complexity": 4}
    return [{}, small, large]


SPACES = Spaces(
    plain=_plain,
    middle=_MIDDLE,
    plain_portfolio=[dict(zip(_PLAIN, values, strict=True)) for values in _STARTS],
    scaled=_scaled,
    portfolio=_portfolio,
    growth={"depth": 0.3},
    least=_least,
)
