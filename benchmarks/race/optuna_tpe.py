"""Optuna: TPE, a median pruner, early stopping, and a Dataset that is built once.

It runs a trial on each core. LightGBM's own second thread would gain only 1.1 to 1.7 times.
"""

import threading
import time

import lightgbm
import optuna
from optuna_integration import LightGBMPruningCallback

from benchmarks.race import fitting
from benchmarks.race.heat import Heat


def race(heat: Heat) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    heat.start()
    train, valid = heat.read("valid")
    fixed = {**fitting.fixed(heat, train[1]), "num_threads": 1}
    local = threading.local()
    lock = threading.Lock()

    def objective(trial: optuna.Trial) -> float:
        if not hasattr(local, "train"):  # Training changes a Dataset, so each thread has one.
            local.train = lightgbm.Dataset(*train, params=fixed)
            local.valid = local.train.create_valid(*valid, params=fixed)
        params = fixed | fitting.suggested(trial, fitting.SPACE)
        watch = fitting.Watch(heat.deadline)
        pruner = LightGBMPruningCallback(trial, fixed["metric"], report_interval=10)
        try:
            lightgbm.train(
                params, local.train, fitting.ROUNDS, [local.valid], callbacks=[watch, pruner]
            )
        finally:
            with lock:
                watch.offer(heat, params, train, valid)
        return watch.loss

    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=heat.seed),
        pruner=optuna.pruners.MedianPruner(n_warmup_steps=fitting.PATIENCE),
    )
    timeout = heat.deadline - time.time()
    study.optimize(
        objective, timeout=timeout, n_jobs=heat.cores, catch=lightgbm.basic.LightGBMError
    )
    heat.notes["trials"] = len(study.trials)
