"""Parameters that a booster would accept, and then ignore."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from coord import boosters
from coord.base.record import Config
from coord.schema.plan import Training
from coord.schema.spec import BoosterName


@dataclass(frozen=True)
class Need:
    """It is met if any of `keys` has a value that passes."""

    keys: tuple[str, ...]
    passes: Callable[[Any], bool]
    wording: str
    by_default: bool = False


def _one_of(key: str, *values: str) -> Need:
    return Need((key,), lambda value: value in values, f"{key} is {' or '.join(values)}")


def _none_of(key: str, *values: str) -> Need:
    wording = f"{key} is not {' or '.join(values)}"
    return Need((key,), lambda value: value not in values, wording, by_default=True)


def _is_on(value: Any) -> bool:
    return str(value).lower() in ("true", "1", "+")


def _is_below_one(value: Any) -> bool:
    return isinstance(value, int | float | str) and str(value) not in ("1", "1.0")


_FRACTIONS = "bagging_fraction", "pos_bagging_fraction", "neg_bagging_fraction"
_RANKERS = "rank:ndcg", "rank:pairwise", "rank:map"
_NEEDS: dict[BoosterName, dict[str, Need]] = {
    "lightgbm": {
        "drop_rate max_drop skip_drop xgboost_dart_mode uniform_drop drop_seed": _one_of(
            "boosting", "dart"
        ),
        "top_rate other_rate": Need(
            ("boosting", "data_sample_strategy"), "goss".__eq__, "data_sample_strategy is goss"
        ),
        "linear_lambda": Need(("linear_tree",), _is_on, "linear_tree is true"),
        "num_grad_quant_bins quant_train_renew_leaf stochastic_rounding": Need(
            ("use_quantized_grad",), _is_on, "use_quantized_grad is true"
        ),
        "bagging_freq": Need(_FRACTIONS, _is_below_one, "bagging_fraction is below 1"),
        " ".join(_FRACTIONS): Need(
            ("bagging_freq",), lambda value: str(value) != "0", "bagging_freq is above 0", True
        ),
        "monotone_penalty monotone_constraints_method": Need(
            ("monotone_constraints",), bool, "monotone_constraints is set"
        ),
        "alpha": _one_of("objective", "quantile", "huber"),
        "fair_c": _one_of("objective", "fair"),
        "poisson_max_delta_step": _one_of("objective", "poisson"),
        "tweedie_variance_power": _one_of("objective", "tweedie"),
        "scale_pos_weight is_unbalance pos_bagging_fraction neg_bagging_fraction": _one_of(
            "objective", "binary"
        ),
        "sigmoid": _one_of("objective", "binary", "lambdarank"),
        "lambdarank_truncation_level lambdarank_norm label_gain": _one_of(
            "objective", "lambdarank"
        ),
    },
    "xgboost": {
        "rate_drop one_drop skip_drop sample_type normalize_type": _one_of("booster", "dart"),
        "max_depth max_leaves min_child_weight gamma subsample colsample_bytree colsample_bylevel "
        "colsample_bynode grow_policy tree_method num_parallel_tree monotone_constraints": _none_of(
            "booster", "gblinear"
        ),
        "max_bin": _none_of("tree_method", "exact"),
        "tweedie_variance_power": _one_of("objective", "reg:tweedie"),
        "quantile_alpha": _one_of("objective", "reg:quantileerror"),
        "huber_slope": _one_of("objective", "reg:pseudohubererror"),
        "scale_pos_weight": _none_of("objective", "multi:softprob", *_RANKERS),
        "lambdarank_normalization lambdarank_num_pair_per_sample lambdarank_pair_method "
        "lambdarank_score_normalization ndcg_exp_gain": _one_of("objective", *_RANKERS),
    },
}
_FOR_CATEGORIES = (
    "cat_smooth cat_l2 max_cat_threshold max_cat_to_onehot min_data_per_group".split()  # noqa: SIM905
)
# With these values a parameter asks for nothing, so it loses nothing by being ignored.
_OFF: Config = {"bagging_freq": 0, "is_unbalance": False, "scale_pos_weight": 1}
_OFF |= dict.fromkeys(_FRACTIONS, 1)


def _asked(training: Training, model: BoosterName, own_space: bool) -> dict[str, str]:
    """The key under which the user asked for each parameter."""
    booster = training.boosters[model]
    fixed = {n: f"params.{n}" for n, value in booster.params.items() if _OFF.get(n, _OFF) != value}
    return fixed | {name: f"space.{key}" for key, name in booster.names.items() if own_space}


def problems(training: Training, own_space: bool) -> Iterator[str]:
    for model, booster in training.boosters.items():
        values = boosters.implied(model, training, booster.params)
        searched = {
            *booster.names.values(),
            *(n for s in booster.sets.values() for n in s.values()),
        }
        for name, key in _asked(training, model, own_space).items():
            for need in (one for names, one in _NEEDS[model].items() if name in names.split()):
                passes = (
                    other in searched
                    or (need.passes(values[other]) is True if other in values else need.by_default)
                    for other in need.keys
                )
                if not any(passes):
                    hint = " For L1, write lambda_l1." if name == "alpha" else ""
                    yield (
                        f"{key}: {model} ignores it unless {need.wording}. Set that too, or "
                        f"remove it.{hint}"
                    )


def warnings(training: Training, own_space: bool) -> list[str]:
    """Idle only on this table. They are not refused, so that one study can serve many tables."""
    asked = (_asked(training, model, own_space) for model in training.boosters)
    keys = {key for each in asked for name, key in each.items() if name in _FOR_CATEGORIES}
    if training.data.categorical or not keys:
        return []
    return [f"Warning: {', '.join(sorted(keys))}: no effect, since the table has no categories."]
