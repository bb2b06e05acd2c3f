"""What the peers that bring no space or training loop of their own have in common."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

from benchmarks.race.heat import Heat, Rows

ROUNDS = 10_000
PATIENCE = 50
# name: (low, high, log). Those of Optuna's LightGBM example, with the learning rate added.
SPACE: dict[str, tuple[Any, Any, bool]] = {
    "learning_rate": (0.01, 0.3, True),
    "num_leaves": (2, 256, True),
    "min_child_samples": (5, 100, False),
    "feature_fraction": (0.4, 1.0, False),
    "bagging_fraction": (0.4, 1.0, False),
    "bagging_freq": (1, 7, False),
    "lambda_l1": (1e-8, 10.0, True),
    "lambda_l2": (1e-8, 10.0, True),
}
METRICS = {"binary": "binary_logloss", "multiclass": "multi_logloss", "regression": "rmse"}


def fixed(heat: Heat, y: np.ndarray) -> dict[str, Any]:
    classes = {"num_class": int(y.max()) + 1} if heat.task == "multiclass" else {}
    params = {"objective": heat.task, "metric": METRICS[heat.task], "seed": heat.seed}
    return {**params, **classes, "verbosity": -1, "feature_pre_filter": False}


def suggested(trial: Any, space: dict[str, tuple[Any, Any, bool]]) -> dict[str, Any]:
    """By Optuna."""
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
        self._deadline, self.loss, self.round = deadline, math.inf, 0
        self.booster: Any = None

    def __call__(self, env: Any) -> None:
        self.booster = env.model
        if (loss := env.evaluation_result_list[0][2]) < self.loss:
            self.loss, self.round = loss, env.iteration + 1
        if env.iteration + 1 - self.round >= PATIENCE or time.time() > self._deadline:
            raise lightgbm.callback.EarlyStopException(self.round - 1, env.evaluation_result_list)

    def offer(self, heat: Heat, params: dict[str, Any], train: Rows, valid: Rows) -> None:
        """The winner is trained again on the whole table, off the clock."""

        def refitted(x: Any) -> Any:
            rows = lightgbm.Dataset(*joined(train, valid))
            return lightgbm.train(params, rows, self.round).predict(x)

        heat.offer(self.loss, heat.tester(refitted))

    def leave(self, folder: Path) -> None:
        """From another process: save the model if none in `folder` is better."""
        if all(self.loss < loss for _, loss, _ in _left(folder)) and self.round:
            partial_file = folder / f"{time.time()!r}_{float(self.loss)!r}"
            self.booster.save_model(partial_file, num_iteration=self.round)
            partial_file.rename(f"{partial_file}.txt")


def _left(folder: Path) -> list[tuple[float, float, Path]]:
    found = ((path.stem.split("_"), path) for path in folder.glob("*.txt"))
    return sorted((float(at), float(loss), path) for (at, loss), path in found)


def collect(heat: Heat, folder: Path) -> None:
    def predictor(path: Path) -> Callable[[Any], Any]:
        return lambda x: lightgbm.Booster(model_file=path).predict(x)

    for _, loss, path in _left(folder):
        heat.offer(loss, heat.tester(predictor(path)))
