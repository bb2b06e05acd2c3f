"""Put rows into XGBoost's matrices, and train on them round by round."""

from typing import Any

import numpy as np
import xgboost

from coord.boosters.probing import brief
from coord.boosters.xgboost.models import Fitted
from coord.boosters.xgboost.models import head as head
from coord.boosters.xgboost.models import load as load
from coord.boosters.xgboost.parameters import PARAMETERS, is_linear, with_tuples
from coord.boosters.xgboost.parameters import aliases as aliases
from coord.schema import Config, Training
from coord.storage import Matrix

PREDICTS_EXACTLY = False  # Its running sums are 32-bit.


def complete(training: Training, params: Config) -> Config:
    return {"verbosity": 0, **with_tuples(PARAMETERS.implied(training, params))}


def refusal(training: Training, params: Config, sample: Matrix) -> str | None:
    if isinstance(params.get("quantile_alpha"), list):
        return "a model predicts one number, so it takes one quantile"
    try:
        params = complete(training, params)
        binned = bin(training, params, [sample], threads=1)
        start(params, binned, None, threads=1, seed=0).step()
    except (TypeError, ValueError) as error:
        return brief(error)
    return None


def feature_types(training: Training, params: Config) -> list[str]:
    """Return "c" for each category and "q" for each number.

    A linear booster refuses categories, so it gets their codes as numbers.
    """
    categorical = set() if is_linear(params) else set(training.data.categorical)
    return ["c" if column in categorical else "q" for column in range(training.data.features)]


def binning(training: Training, params: Config) -> str:
    """Return all that decides the bins, since a DMatrix keeps those of its first fit."""
    return repr([params.get("max_bin"), params.get("tree_method"), feature_types(training, params)])


def bin(training: Training, params: Config, sets: list[Matrix], threads: int) -> list[Any]:
    types = feature_types(training, params)
    return [_dmatrix(rows, types, threads) for rows in sets]


def _dmatrix(rows: Matrix, types: list[str], threads: int) -> xgboost.DMatrix:
    query_sizes = rows.query_sizes
    weight = rows.weight
    if query_sizes is not None and weight is not None:
        weight = weight[np.cumsum(query_sizes) - 1]  # XGBoost weighs queries, and not their rows.
    return xgboost.DMatrix(
        rows.x,
        rows.y,
        weight=weight,
        base_margin=rows.margin,
        group=query_sizes,
        feature_types=types,
        enable_categorical=True,
        nthread=threads,
    )


class Fit:
    def __init__(self, params: Config, binned: list[xgboost.DMatrix], model: bytes | None) -> None:
        self._train, *self._valid = binned
        origin = load(model).booster if model else None
        self._booster = xgboost.Booster(params, [self._train], origin)
        self._rounds = 0  # Counted from here, as in xgboost.train, since it enters the seeds.

    @property
    def fitted(self) -> Fitted:
        return Fitted(self._booster)

    def step(self) -> bool:
        self._booster.update(self._train, self._rounds)
        self._rounds += 1
        return True

    def predict(self) -> list[np.ndarray]:
        # XGBoost caches a DMatrix's predictions, so this adds only the new trees.
        return [self._booster.predict(rows, validate_features=False) for rows in self._valid]


def start(params: Config, binned: Any, model: bytes | None, threads: int, seed: int) -> Fit:
    return Fit({"device": "cpu", **params, "nthread": threads, "seed": seed}, binned, model)
