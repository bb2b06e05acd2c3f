"""The table of built-in metrics, and the names by which a study may ask for them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from coord.errors import InputError, listed, quoted, suggest
from coord.metrics import decisions, formulas, scorers
from coord.schema.spec import Direction, Task

Target = Literal["classes", "numbers", "ranking"]

SCORERS = "coord.metrics.scorers:"  # Before the name of one of scikit-learn's.


@dataclass(frozen=True)
class Parameter:
    """The number that may follow an @ in a metric's name, as in `ndcg@5`."""

    keyword: str  # By which the formula takes it.
    wording: str
    allows: Callable[[float], bool]


@dataclass(frozen=True)
class Metric:
    score: Callable[..., float]
    direction: Direction
    target: Target  # For ranking, `score` also takes the sizes of the queries.
    parameter: Parameter | None = None
    gain: decisions.Gain | None = None  # If set, a threshold is tuned for it.
    is_one_sided: bool = False  # It matters which of two classes is the positive one.

    def fits(self, task: Task) -> bool:
        return self.target == _TARGET_OF_TASK[task]


def _of_decisions(gain: decisions.Gain, is_one_sided: bool = False) -> Metric:
    score = partial(decisions.score, gain)
    return Metric(score, "max", "classes", gain=gain, is_one_sided=is_one_sided)


_POWER = Parameter("power", "a power from 1 to 2", lambda power: 1 <= power <= 2)
_LEVEL = Parameter("level", "a number between 0 and 1", lambda level: 0 < level < 1)
_TOP = Parameter("top", "a whole number of rows", lambda top: top >= 1 and top.is_integer())

METRICS = {
    "logloss": Metric(formulas.logloss, "min", "classes"),
    "auc": Metric(formulas.auc, "max", "classes"),
    "accuracy": Metric(formulas.accuracy, "max", "classes"),
    "average_precision": Metric(formulas.average_precision, "max", "classes", is_one_sided=True),
    "brier": Metric(formulas.brier, "min", "classes"),
    "f1": _of_decisions(decisions.f1, is_one_sided=True),
    "f1_macro": _of_decisions(decisions.macro_f1),
    "f1_weighted": _of_decisions(decisions.weighted_f1),
    "balanced_accuracy": _of_decisions(decisions.balanced_accuracy),
    "mcc": _of_decisions(decisions.mcc),
    "rmsle": Metric(formulas.rmsle, "min", "numbers"),
    "rmse": Metric(formulas.rmse, "min", "numbers"),
    "mae": Metric(formulas.mae, "min", "numbers"),
    "r2": Metric(formulas.r2, "max", "numbers"),
    "mape": Metric(formulas.mape, "min", "numbers"),
    "poisson": Metric(partial(formulas.deviance, power=1), "min", "numbers"),
    "gamma": Metric(partial(formulas.deviance, power=2), "min", "numbers"),
    "tweedie": Metric(formulas.deviance, "min", "numbers", _POWER),
    "quantile": Metric(formulas.pinball, "min", "numbers", _LEVEL),
    "ndcg": Metric(formulas.ndcg, "max", "ranking", _TOP),
}
_OTHER_NAMES = {
    "logloss": (
        "log_loss",
        "neg_log_loss",
        "cross_entropy",
        "binary_logloss",
        "multi_logloss",
        "mlogloss",
    ),
    "auc": ("roc_auc", "roc_auc_score", "roc_auc_ovr", "auroc"),
    "accuracy": ("accuracy_score", "acc"),
    "average_precision": ("average_precision_score", "ap", "pr_auc", "prauc", "aucpr", "auprc"),
    "brier": ("brier_score", "brier_score_loss", "neg_brier_score"),
    "f1": ("f1_score", "f_score", "fscore"),
    "balanced_accuracy": ("balanced_accuracy_score", "balanced_acc", "bacc", "recall_macro"),
    "mcc": ("matthews_corrcoef", "matthews"),
    "rmsle": ("root_mean_squared_log_error", "neg_root_mean_squared_log_error"),
    "rmse": ("root_mean_squared_error", "neg_root_mean_squared_error"),
    "mae": ("mean_absolute_error", "neg_mean_absolute_error", "l1"),
    "r2": ("r2_score",),
    "mape": ("mean_absolute_percentage_error", "neg_mean_absolute_percentage_error"),
    "poisson": ("mean_poisson_deviance", "neg_mean_poisson_deviance"),
    "gamma": ("mean_gamma_deviance", "neg_mean_gamma_deviance"),
}
ALIASES = {alias: name for name, aliases in _OTHER_NAMES.items() for alias in aliases}

_ONE_SIDED_SCORERS = (f"{SCORERS}precision", f"{SCORERS}recall", f"{SCORERS}jaccard")
_TARGET_OF_TASK: dict[Task, Target] = {
    "binary": "classes",
    "multiclass": "classes",
    "regression": "numbers",
    "ranking": "ranking",
}
_REPORTED: dict[Target, list[str]] = {
    "classes": ["logloss", "auc", "accuracy"],
    "numbers": ["rmse", "mae", "r2"],
    "ranking": ["ndcg", "ndcg@1", "ndcg@3", "ndcg@5", "ndcg@10"],
}


def is_custom(name: str) -> bool:
    """Tell whether a metric is a reference to code, as `module:function` is."""
    return ":" in name


def is_users_metric(name: str | None) -> bool:
    """Tell whether a metric is a user's function, and neither built in nor scikit-learn's."""
    if not name or not is_custom(name):
        return False
    return not name.removeprefix(SCORERS).isidentifier()


def main_name(name: str) -> str:
    """Return a built-in metric's name in METRICS, or else a reference to scikit-learn's scorer.

    A name that is neither comes back as it is.
    """
    if is_custom(name) or _stem(name) in METRICS:
        return name
    normalised = name.lower().replace("-", "_")
    if normalised in METRICS:
        return normalised
    if normalised in ALIASES:
        return ALIASES[normalised]
    from sklearn.metrics import get_scorer_names

    return SCORERS + name if name in get_scorer_names() else name


def _stem(name: str) -> str:
    return name.partition("@")[0]


def is_one_sided(name: str | None) -> bool:
    """Tell whether it matters to the metric which of two classes is the positive one."""
    if name in METRICS:
        return METRICS[name].is_one_sided
    return name in _ONE_SIDED_SCORERS


def named(name: str) -> Metric:
    """Return the built-in metric of a main name such as `auc` or `ndcg@5`."""
    stem, at_sign, argument = name.partition("@")
    if stem not in METRICS:
        hint = suggest(stem, ALIASES, otherwise=f"Use one of {listed(METRICS, 30)}.")
        raise InputError(f"unknown: {quoted(name)}. {suggest(stem, METRICS, otherwise=hint)}")
    metric = METRICS[stem]
    if not at_sign:
        return metric
    parameter = metric.parameter
    if parameter is None:
        raise InputError(f"{stem} takes nothing after the @. Change that.")
    try:
        value = float(argument)
    except ValueError:
        value = None
    if value is None or not parameter.allows(value):
        raise InputError(f"{stem} takes {parameter.wording} after the @. Change that.")
    return replace(metric, score=partial(metric.score, **{parameter.keyword: value}))


def names_for(task: Task) -> list[str]:
    """Return the metrics that are always reported for a task, its default first."""
    return _REPORTED[_TARGET_OF_TASK[task]]


def wants_classes(name: str | None) -> bool | None:
    """Tell whether a metric is for classes, or return None if its name does not show that."""
    if not name:
        return None
    if name.startswith(SCORERS):
        return not scorers.is_for_numbers(name)
    metric = METRICS.get(_stem(name))
    return None if metric is None else metric.target == "classes"


def score_all(task: Task, y: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
    """Return each metric that is reported for the task, and is defined on these labels."""
    scores = {name: named(name).score(y, predictions) for name in names_for(task)}
    return {name: value for name, value in scores.items() if np.isfinite(value)}
