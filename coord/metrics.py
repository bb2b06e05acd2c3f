"""The metrics, on what a booster predicts: a number, P(second class) or a row of probabilities.

They run after every round, where scikit-learn's input checks would cost more than the round.
The tests hold each to scikit-learn's value.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coord.spec import Direction, Task

_TINY = np.finfo(np.float64).eps


def _logloss(y: np.ndarray, p: np.ndarray) -> float:
    likelihood = np.abs(p + y - 1) if p.ndim == 1 else p[np.arange(len(y)), y.astype(np.intp)]
    return -float(np.log(np.maximum(likelihood, _TINY), dtype=np.float64).mean())


def _accuracy(y: np.ndarray, p: np.ndarray) -> float:
    return float(((p > 0.5 if p.ndim == 1 else p.argmax(axis=1)) == y).mean())


def _auc(y: np.ndarray, p: np.ndarray) -> float:
    if p.ndim == 2:
        return float(np.mean([_auc(y == k, p[:, int(k)]) for k in np.unique(y)]))
    positive, negative = np.sort(p[y == 1]), np.sort(p[y == 0])
    if not len(positive) or not len(negative):
        return float("nan")
    # Equal scores may differ in the last bit between training and prediction: they still tie.
    below = np.searchsorted(negative, positive * (1 - 1e-12), "left").sum()
    not_above = np.searchsorted(negative, positive * (1 + 1e-12), "right").sum()
    return float((below + not_above) / 2 / len(positive) / len(negative))


def _rmse(y: np.ndarray, p: np.ndarray) -> float:
    return float(np.sqrt(np.square(y - p).mean()))


def _mae(y: np.ndarray, p: np.ndarray) -> float:
    return float(np.abs(y - p).mean())


def _r2(y: np.ndarray, p: np.ndarray) -> float:
    return 1 - _rmse(y, p) ** 2 / float(y.var()) if y.var() else float("nan")


@dataclass(frozen=True)
class Metric:
    score: Callable[[np.ndarray, np.ndarray], float]
    direction: Direction
    for_classes: bool


METRICS = {
    "logloss": Metric(_logloss, "min", True),
    "auc": Metric(_auc, "max", True),
    "accuracy": Metric(_accuracy, "max", True),
    "rmse": Metric(_rmse, "min", False),
    "mae": Metric(_mae, "min", False),
    "r2": Metric(_r2, "max", False),
}


def names_for(task: Task) -> list[str]:
    """The task's metrics, its default first."""
    return [name for name, m in METRICS.items() if m.for_classes == (task != "regression")]


def wants_classes(metric: str | None) -> bool | None:
    return METRICS[metric].for_classes if metric in METRICS else None


def score_all(task: Task, y: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
    """Every metric of the task that is defined on these labels."""
    scores = {name: METRICS[name].score(y, predictions) for name in names_for(task)}
    return {name: value for name, value in scores.items() if np.isfinite(value)}
