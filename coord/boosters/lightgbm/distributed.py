"""Train LightGBM on several Ray actors, through lightgbm_ray."""

import time
from collections.abc import Callable
from typing import Any

import lightgbm
import lightgbm_ray
from xgboost_ray.session import put_queue

from coord.boosters.lightgbm import training as trainer
from coord.boosters.protocol import Run
from coord.schema import Config, Result, Training
from coord.storage import Matrix

library, ERROR = lightgbm_ray, lightgbm.basic.LightGBMError


def shard(training: Training, params: Config, rows: Matrix) -> dict[str, Any]:
    return {"data": rows.x, "label": rows.y, "weight": rows.weight, "base_margin": rows.margin}


def train(run: Run, in_actor: Callable[[], Run], **options: Any) -> tuple[Result, bytes]:
    if str(run.params.get("linear_tree")).lower() in ("true", "1", "+"):
        # A trial may be older than the study's actors. LightGBM would use one actor's rows.
        raise ValueError("lightgbm has no linear_tree with several actors")
    options["ray_params"].allow_less_than_two_cpus = True
    model = library.train({"in_actor": in_actor}, model_factory=_Model, **options)
    return model.result, model.content


class _Model:
    """In place of LGBMModel, which encodes labels anew in each share."""

    def __init__(self, in_actor: Callable[[], Run], **params: Any) -> None:
        keys = "machines", "local_listen_port", "num_machines", "time_out", "tree_learner"
        self._in_actor, self._network = in_actor, {key: params[key] for key in keys}
        self.evals_result_, self._other_params = dict[str, Any](), dict[str, Any]()

    def fit(self, x: Any, y: Any, sample_weight: Any, init_score: Any, **_: Any) -> None:
        try:
            run = self._in_actor()
            params, how = run.params | self._network, run.converter
            valid = how.scaling.rows(next(iter(run.valid.values())))
            sets = [Matrix(x, y, sample_weight, init_score), valid]
            binned = trainer.bin(run.training, params, sets, run.threads)
            fit = trainer.start(params, binned, how.origin(run.start), run.threads, run.seed)
            fitted = run.loop.run(how.fit(fit))
            put_queue(time.process_time())
            self.result, self.content = run.result(fitted), fitted.save()
        except Exception as error:
            raise ERROR(f"{type(error).__name__}: {error}") from error
