"""Train XGBoost."""

from functools import lru_cache
from typing import Any

import xgboost

from coord.boosters.xgboost import Fitted, feature_types, load
from coord.matrices import Matrix
from coord.record import Config
from workers.data import BINNINGS, STUDIES_KEPT, Tables
from workers.run import Run


def train(run: Run, tables: Tables) -> Fitted:
    types = tuple(feature_types(run.training, run.params))
    binning = run.params.get("max_bin"), run.params.get("tree_method")
    train_set, valid_set = _binned(tables, types, binning, run.task.threads)
    booster = xgboost.train(
        parameters(run),
        train_set,
        run.rounds_left,
        xgb_model=load(run.start).booster if run.start else None,
        callbacks=[Watch(run, valid_set)],
    )
    return Fitted(booster)


def parameters(run: Run) -> Config:
    return {"device": "cpu", **run.params, "nthread": run.task.threads, "seed": run.seed}


@lru_cache(STUDIES_KEPT * BINNINGS)
def _binned(
    tables: Tables, types: tuple[str, ...], binning: tuple[Any, ...], threads: int
) -> tuple[xgboost.DMatrix, xgboost.DMatrix]:
    """A DMatrix keeps the bins of its first fit, so each `binning` has its own."""
    return dmatrix(tables.train, types, threads), dmatrix(tables.steering, types, threads)


def dmatrix(rows: Matrix, types: tuple[str, ...], threads: int) -> xgboost.DMatrix:
    return xgboost.DMatrix(
        rows.x, rows.y, feature_types=list(types), enable_categorical=True, nthread=threads
    )


class Watch(xgboost.callback.TrainingCallback):
    def __init__(self, run: Run, valid_set: xgboost.DMatrix) -> None:
        self.run, self._valid_set = run, valid_set

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        # XGBoost caches a DMatrix's predictions, so this adds only the new trees.
        return self.run.after_round(
            lambda: model.predict(self._valid_set, validate_features=False), lambda: Fitted(model)
        )
