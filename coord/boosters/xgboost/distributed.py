"""Train XGBoost on several Ray actors, through xgboost_ray."""

import time
from collections.abc import Callable
from typing import Any

import xgboost
import xgboost_ray
from xgboost_ray.session import put_queue

from coord.boosters.protocol import Run
from coord.boosters.xgboost import compat
from coord.boosters.xgboost.training import Fitted, bin, feature_types, load, running
from coord.schema import Config, Result, Training
from coord.storage import Matrix, StoreError

library, ERROR = xgboost_ray, xgboost.core.XGBoostError


def shard(training: Training, params: Config, rows: Matrix) -> dict[str, Any]:
    arrays = {"data": rows.x, "label": rows.y, "weight": rows.weight, "base_margin": rows.margin}
    return {**arrays, "feature_types": feature_types(training, params)}


def train(run: Run, in_actor: Callable[[], Run], **options: Any) -> tuple[Result, bytes]:
    compat.replace_tracker()
    params = running(run.params, run.threads, run.seed)
    origin = load(run.converter.origin(run.start)).booster if run.start else None
    booster = library.train(params, xgb_model=origin, callbacks=[_Callback(in_actor)], **options)
    result = Result.model_validate_json(booster.attr("result"))
    booster.set_attr(result=None)
    return result, run.converter.fitted(Fitted(booster)).save()


class _Callback(xgboost.callback.TrainingCallback):
    def __init__(self, in_actor: Callable[[], Run]) -> None:
        self._in_actor = in_actor

    def before_training(self, model: Any) -> Any:
        self._run = run = self._in_actor()
        self._how, self._rows = run.converter, next(iter(run.valid.values()))
        valid = self._how.scaling.rows(self._rows)
        [self._valid] = bin(run.training, run.params, [valid], run.threads)
        return model

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        def predict() -> Any:
            own, scaling = model.predict(self._valid, validate_features=False), self._how.scaling
            return scaling.restored(own, self._rows.margin) if scaling.moves_labels else own

        try:
            return self._run.loop.after_round(predict, lambda: self._how.fitted(Fitted(model)))
        except StoreError as error:
            raise ERROR(f"{type(error).__name__}: {error}") from error

    def after_training(self, model: Any) -> Any:
        put_queue(time.process_time())
        model.set_attr(result=self._run.result(self._how.fitted(Fitted(model))).model_dump_json())
        return model
