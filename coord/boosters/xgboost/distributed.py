"""Train one XGBoost model on several actors, through xgboost_ray."""

from collections.abc import Callable
from typing import Any

import xgboost
import xgboost_ray

from coord.boosters.xgboost import compat
from coord.schema import Config

Work = Callable[[Config], None]


class _Rounds(xgboost.callback.TrainingCallback):
    """Runs all rounds, since `xgboost.train` has neither folds side by side nor other units."""

    def __init__(self, work: Work) -> None:
        self._work = work

    def before_training(self, model: Any) -> Any:
        self._work({})
        return model


def run(work: Work, rows: Any, options: Config, group: Any) -> None:
    compat.adapt_driver(group)
    ray_params = xgboost_ray.RayParams(**options, distributed_callbacks=[compat.AdaptActor()])
    xgboost_ray.train({}, rows, 0, ray_params=ray_params, callbacks=[_Rounds(work)])
