"""What a model of numbers must estimate to do well on a metric."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from coord.metrics.builtin import SCORERS


@dataclass(frozen=True)
class Aim:
    """The statistic of the label that is the best prediction.

    `deviance` is the mean under Tweedie's loss, `log` the mean of log(1 + label), and `relative`
    the median in which a row weighs 1 / |label|.
    """

    kind: Literal["mean", "deviance", "quantile", "log", "relative"]
    level: float = 0.5  # Of a quantile.
    power: float = 0  # Of a deviance: 1 is Poisson's, and 2 is gamma's.

    @property
    def is_positive(self) -> bool:
        """Whether the metric is undefined for a negative label or prediction."""
        return self.kind in ("deviance", "log")

    def best(self, y: np.ndarray, weight: np.ndarray | None) -> float:
        """Return the one prediction that is best for all these labels."""
        if self.kind == "quantile":
            return quantile(y, self.level, weight)
        if self.kind == "log":
            return float(np.expm1(np.average(np.log1p(y), weights=weight)))
        if self.kind == "relative":
            return quantile(y, 0.5, relative_weights(y, weight))
        return float(np.average(y, weights=weight))


_AIMS = {
    "rmse": Aim("mean"),
    "r2": Aim("mean"),
    "mae": Aim("quantile"),
    "quantile": Aim("quantile"),
    "mape": Aim("relative"),
    "rmsle": Aim("log"),
    "poisson": Aim("deviance", power=1),
    "tweedie": Aim("deviance", power=1.5),
    "gamma": Aim("deviance", power=2),
    f"{SCORERS}neg_mean_squared_error": Aim("mean"),
    f"{SCORERS}explained_variance": Aim("mean"),
    f"{SCORERS}neg_median_absolute_error": Aim("quantile"),
    f"{SCORERS}d2_absolute_error_score": Aim("quantile"),
    f"{SCORERS}neg_mean_squared_log_error": Aim("log"),
}


def of(metric: str) -> Aim | None:
    """Return the aim of a metric by its main name, or None if it is not known."""
    stem, _, number = metric.partition("@")
    if number and stem == "quantile":
        return Aim("quantile", level=float(number))
    if number and stem == "tweedie":
        return Aim("deviance", power=float(number))
    return _AIMS.get(metric)


def quantile(values: np.ndarray, level: float, weight: np.ndarray | None) -> float:
    """Return the lowest value that has at least that share of the weight at or below it."""
    order = np.argsort(values)
    mass = np.cumsum(np.ones(len(values)) if weight is None else weight[order])
    rank = np.searchsorted(mass, level * mass[-1])
    return float(values[order[rank]])


def relative_weights(y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """Return the weights under which an absolute error is a share of its label."""
    inverse = 1 / np.maximum(np.abs(y), np.finfo(np.float64).eps)
    return np.asarray(inverse if weight is None else inverse * weight)
