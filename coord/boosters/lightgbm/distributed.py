"""Train one LightGBM model on several actors, through lightgbm_ray."""

from collections.abc import Callable
from typing import Any

import lightgbm_ray

from coord.boosters.lightgbm import compat
from coord.schema import Config

Work = Callable[[Config], None]


class _Model(compat.ModelOfRay):
    """Takes the place of LGBMModel, which would number the classes anew in each actor's rows."""

    def __init__(self, work: Work, **params: Any) -> None:
        super().__init__()
        self._work, self._params = work, params

    def fit(self, *_: Any, **__: Any) -> None:
        keys = "machines", "local_listen_port", "time_out", "num_machines"
        compat.join_network(*(self._params[key] for key in keys))
        self._work({key: self._params[key] for key in ("tree_learner", "num_machines")})


def run(work: Work, rows: Any, options: Config, group: Any) -> None:
    compat.place_actors_in(group)
    ray_params = lightgbm_ray.RayParams(**options, allow_less_than_two_cpus=True)
    lightgbm_ray.train({"work": work}, rows, _Model, ray_params=ray_params)
