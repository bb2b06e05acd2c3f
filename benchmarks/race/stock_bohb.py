"""The stack that coord is built from, as it comes: HpBandSter's BOHB calling lightgbm_ray."""

import math
import threading
import time
from pathlib import Path
from typing import Any

import ConfigSpace
import lightgbm_ray
import numpy as np
import ray
from hpbandster.core.nameserver import NameServer
from hpbandster.core.worker import Worker
from hpbandster.optimizers import BOHB

from benchmarks.race import fitting
from benchmarks.race.heat import Heat, Rows
from benchmarks.stock import give_plain_values

HOST = "127.0.0.1"
GRACE_SECONDS = 2  # For the fit that the deadline stops to save its model.


class Leave(fitting.Watch):
    """lightgbm_ray takes seconds to return a model, so its actor saves it at once."""

    def __init__(self, deadline: float, folder: Path) -> None:
        super().__init__(deadline)
        self._folder = folder

    def __call__(self, env: Any) -> None:
        is_last = True
        try:
            super().__call__(env)
            is_last = env.iteration + 1 == env.end_iteration
        finally:
            if is_last and (env.iteration or time.time() < self._deadline):
                self.leave(self._folder)


class Trainer(Worker):
    heat: Heat
    rows: list[Rows]
    folder: Path

    def compute(self, config: dict[str, Any], budget: float, **_: Any) -> dict[str, Any]:
        heat = self.heat
        evaluations: dict[str, Any] = {}
        heat.notes["trials"] = heat.notes.get("trials", 0) + 1
        train, valid = (lightgbm_ray.RayDMatrix(*part) for part in self.rows)
        lightgbm_ray.train(
            {**fitting.fixed(heat, self.rows[0][1]), **config},
            train,
            num_boost_round=int(budget),
            valid_sets=[valid],
            valid_names=["valid"],
            evals_result=evaluations,
            callbacks=[Leave(heat.deadline, self.folder)],
            ray_params=lightgbm_ray.RayParams(num_actors=1, cpus_per_actor=heat.cores),
        )
        if time.time() > heat.deadline:  # It may have been stopped before its first score.
            return {"loss": math.inf, "info": {}}
        return {"loss": float(min(evaluations["valid"][fitting.METRICS[heat.task]])), "info": {}}


def race(heat: Heat) -> None:
    ray.init(num_cpus=heat.cores, include_dashboard=False, log_to_driver=False)
    np.random.seed(heat.seed)
    space = ConfigSpace.ConfigurationSpace(seed=heat.seed)
    for name, (low, high, log) in fitting.SPACE.items():
        kind = ConfigSpace.Integer if isinstance(low, int) else ConfigSpace.Float
        space.add(kind(name, (low, high), log=log))
    nameserver = NameServer("race", host=HOST, port=0)  # It stops when nothing refers to it.
    _, port = nameserver.start()
    address = {"run_id": "race", "nameserver": HOST, "nameserver_port": port, "host": HOST}
    worker = Trainer(**address)
    worker.heat = heat
    worker.folder = Path("models").resolve()
    worker.folder.mkdir()
    worker.run(background=True)
    optimizer = BOHB(space, min_budget=300, max_budget=2700, **address)
    give_plain_values(optimizer)
    heat.start()
    worker.rows = heat.read("valid")
    threading.Thread(target=optimizer.run, args=(10_000,), daemon=True).start()
    time.sleep(heat.deadline + GRACE_SECONDS - time.time())
    failures = []
    for iteration in optimizer.iterations:
        for datum in iteration.data.values():
            failures += filter(None, datum.exceptions.values())
    assert heat.notes["trials"] and not failures, failures
    fitting.collect(heat, worker.folder)
