"""Optuna with XGBoost: TPE, a median pruner, early stopping, and a trial on each core."""

import threading
import time
from typing import Any

import optuna
import xgboost
from optuna_integration import XGBoostPruningCallback

from benchmarks.race import fitting
from benchmarks.race.heat import Heat

# name: (low, high, log). Those of Optuna's XGBoost example, with rates that suit early stopping.
SPACE: dict[str, tuple[Any, Any, bool]] = {
    "eta": (0.01, 0.3, True),
    "max_depth": (3, 9, False),
    "min_child_weight": (2, 10, False),
    "subsample": (0.2, 1.0, False),
    "colsample_bytree": (0.2, 1.0, False),
    "lambda": (1e-8, 1.0, True),
    "alpha": (1e-8, 1.0, True),
    "gamma": (1e-8, 1.0, True),
}
TASKS = {
    "binary": ("binary:logistic", "logloss"),
    "multiclass": ("multi:softprob", "mlogloss"),
    "regression": ("reg:squarederror", "rmse"),
}


class Deadline(xgboost.callback.TrainingCallback):
    def __init__(self, heat: Heat) -> None:
        self._at = heat.deadline

    def after_iteration(self, *_: Any) -> bool:
        return time.time() > self._at


def race(heat: Heat) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    heat.start()
    train, valid = heat.read("valid")
    goal, metric = TASKS[heat.task]
    fixed = {"objective": goal, "eval_metric": metric, "seed": heat.seed, "nthread": 1}
    fixed |= {"num_class": int(train[1].max()) + 1} if heat.task == "multiclass" else {}
    own, lock = threading.local(), threading.Lock()

    def matrix(*rows: Any) -> xgboost.DMatrix:
        return xgboost.DMatrix(*rows, enable_categorical=True)

    def objective(trial: optuna.Trial) -> float:
        if not hasattr(own, "train"):
            own.train, own.valid = matrix(*train), matrix(*valid)
        params = fixed | fitting.suggested(trial, SPACE)
        stopping = xgboost.callback.EarlyStopping(fitting.PATIENCE)
        callbacks = [stopping, XGBoostPruningCallback(trial, f"valid-{metric}"), Deadline(heat)]
        options = {"evals": [(own.valid, "valid")], "callbacks": callbacks, "verbose_eval": False}
        booster = xgboost.train(params, own.train, fitting.ROUNDS, **options)

        def refitted(x: Any) -> Any:
            rows = matrix(*fitting.joined(train, valid))
            return xgboost.train(params, rows, booster.best_iteration + 1).predict(matrix(x))

        with lock:
            heat.offer(booster.best_score, heat.tester(refitted))
        return float(booster.best_score)

    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=heat.seed),
        pruner=optuna.pruners.MedianPruner(n_warmup_steps=fitting.PATIENCE),
    )
    study.optimize(objective, timeout=heat.deadline - time.time(), n_jobs=heat.cores)
    heat.notes["trials"] = len(study.trials)
