"""Optuna with XGBoost: TPE, a median pruner, early stopping, and a trial on each core."""

import threading
import time
from typing import Any

import optuna
import xgboost
from optuna_integration import XGBoostPruningCallback

from benchmarks.race import fitting
from benchmarks.race.fitting import Range
from benchmarks.race.heat import Heat

# Those of Optuna's XGBoost example, with rates that suit early stopping.
SPACE = {
    "eta": Range(0.01, 0.3, log=True),
    "max_depth": Range(3, 9),
    "min_child_weight": Range(2, 10),
    "subsample": Range(0.2, 1.0),
    "colsample_bytree": Range(0.2, 1.0),
    "lambda": Range(1e-8, 1.0, log=True),
    "alpha": Range(1e-8, 1.0, log=True),
    "gamma": Range(1e-8, 1.0, log=True),
}
TASKS = {
    "binary": ("binary:logistic", "logloss"),
    "multiclass": ("multi:softprob", "mlogloss"),
    "regression": ("reg:squarederror", "rmse"),
}


class Deadline(xgboost.callback.TrainingCallback):
    def __init__(self, heat: Heat) -> None:
        self._deadline = heat.deadline

    def after_iteration(self, *_: Any) -> bool:
        return time.time() > self._deadline


def race(heat: Heat) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    heat.start()
    train, valid = heat.read("valid")
    goal, metric = TASKS[heat.task]
    fixed = {"objective": goal, "eval_metric": metric, "seed": heat.seed, "nthread": 1}
    if heat.task == "multiclass":
        fixed["num_class"] = int(train[1].max()) + 1
    local = threading.local()
    lock = threading.Lock()

    def matrix(*rows: Any) -> xgboost.DMatrix:
        return xgboost.DMatrix(*rows, enable_categorical=True)

    def objective(trial: optuna.Trial) -> float:
        if not hasattr(local, "train"):
            local.train = matrix(*train)
            local.valid = matrix(*valid)
        params = fixed | fitting.suggested(trial, SPACE)
        stopping = xgboost.callback.EarlyStopping(fitting.PATIENCE)
        callbacks = [stopping, XGBoostPruningCallback(trial, f"valid-{metric}"), Deadline(heat)]
        booster = xgboost.train(
            params,
            local.train,
            fitting.ROUNDS,
            evals=[(local.valid, "valid")],
            callbacks=callbacks,
            verbose_eval=False,
        )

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
