"""What the peers that bring no space or training loop of their own have in common."""

import math
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd

from benchmarks.race.heat import Heat, Rows


class Range(NamedTuple):
    """The values of a parameter, which are whole numbers if its bounds are."""

    low: Any
    high: Any
    log: bool = False


ROUNDS = 10_000
PATIENCE = 50
# Those of Optuna's LightGBM example, with the learning rate added.
SPACE = {
    "learning_rate": Range(0.01, 0.3, log=True),
    "num_leaves": Range(2, 256, log=True),
    "min_child_samples": Range(5, 100),
    "feature_fraction": Range(0.4, 1.0),
    "bagging_fraction": Range(0.4, 1.0),
    "bagging_freq": Range(1, 7),
    "lambda_l1": Range(1e-8, 10.0, log=True),
    "lambda_l2": Range(1e-8, 10.0, log=True),
}
METRICS = {"binary": "binary_logloss", "multiclass": "multi_logloss", "regression": "rmse"}


def fixed(heat: Heat, y: np.ndarray) -> dict[str, Any]:
    """Return LightGBM's parameters that no peer searches."""
    params = {
        "objective": heat.task,
        "metric": METRICS[heat.task],
        "seed": heat.seed,
        "verbosity": -1,
        "feature_pre_filter": False,
    }
    if heat.task == "multiclass":
        params["num_class"] = int(y.max()) + 1
    return params


def suggested(trial: Any, space: dict[str, Range]) -> dict[str, Any]:
    """Return the parameters of one of Optuna's trials."""
    params = {}
    for name, (low, high, log) in space.items():
        suggest = trial.suggest_int if isinstance(low, int) else trial.suggest_float
        params[name] = suggest(name, low, high, log=log)
    return params


def joined(train: Rows, valid: Rows) -> Rows:
    return pd.concat([train[0], valid[0]]), np.concatenate([train[1], valid[1]])


class Watch:
    """A callback that knows the best round, and stops when it is long past or time is up."""

    order = 0  # Before a pruner's callback.

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self.loss = math.inf
        self.round = 0
        self.booster: Any = None

    def __call__(self, env: Any) -> None:
        self.booster = env.model
        rounds = env.iteration + 1
        loss = env.evaluation_result_list[0][2]
        if loss < self.loss:
            self.loss = loss
            self.round = rounds
        if rounds - self.round >= PATIENCE or time.time() > self._deadline:
            raise lightgbm.callback.EarlyStopException(self.round - 1, env.evaluation_result_list)

    def offer(self, heat: Heat, params: dict[str, Any], train: Rows, valid: Rows) -> None:
        """Offer this fit. The winner is trained again on the whole table, off the clock."""

        def refitted(x: Any) -> Any:
            rows = lightgbm.Dataset(*joined(train, valid))
            return lightgbm.train(params, rows, self.round).predict(x)

        heat.offer(self.loss, heat.tester(refitted))

    def leave(self, folder: Path) -> None:
        """Save the model for `collect` in another process, if none in `folder` is better."""
        if self.round and all(self.loss < model.loss for model in _saved_models(folder)):
            partial_file = folder / f"{time.time()!r}_{float(self.loss)!r}"
            self.booster.save_model(partial_file, num_iteration=self.round)
            partial_file.rename(f"{partial_file}.txt")


class SavedModel(NamedTuple):
    time: float
    loss: float
    path: Path


def _saved_models(folder: Path) -> list[SavedModel]:
    models = []
    for path in folder.glob("*.txt"):
        saved_at, loss = path.stem.split("_")
        models.append(SavedModel(float(saved_at), float(loss), path))
    return sorted(models)


def _predict(path: Path, x: Any) -> Any:
    return lightgbm.Booster(model_file=path).predict(x)


def collect(heat: Heat, folder: Path) -> None:
    """Offer the models that other processes left in `folder`."""
    for model in _saved_models(folder):
        heat.offer(model.loss, heat.tester(partial(_predict, model.path)))
