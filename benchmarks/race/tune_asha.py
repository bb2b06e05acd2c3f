"""Ray Tune: random search under ASHA, a trial on each core, with actors reused."""

import time
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler

from benchmarks.race import fitting
from benchmarks.race.heat import Heat, Rows

REPORT_ROUNDS = 50  # A report takes Tune as long as many rounds take LightGBM.
_binned: list[lightgbm.Dataset] = []


def trainable(config: dict[str, Any], rows: list[Rows], deadline: float, folder: Path) -> None:
    if not _binned:
        _binned.append(lightgbm.Dataset(*rows[0], params=config))
        _binned.append(_binned[0].create_valid(*rows[1], params=config))
    watch = fitting.Watch(deadline)

    def report(env: Any) -> None:
        if (env.iteration + 1) % REPORT_ROUNDS == 0:
            tune.report({"loss": watch.loss, "rounds": env.iteration + 1})

    try:
        lightgbm.train(config, _binned[0], fitting.ROUNDS, _binned[1:], callbacks=[watch, report])
    finally:  # ASHA ends a trial from inside its report.
        watch.leave(folder)
    tune.report({"loss": watch.loss, "rounds": watch.round + fitting.PATIENCE})


def _domain(low: Any, high: Any, log: bool) -> Any:
    if isinstance(low, int):
        return (tune.lograndint if log else tune.randint)(low, high + 1)
    return (tune.loguniform if log else tune.uniform)(low, high)


def _import() -> None:
    """A process that has run this has imported all that a trial needs."""


def race(heat: Heat) -> None:
    ray.init(
        num_cpus=heat.cores,
        include_dashboard=False,
        log_to_driver=False,
        runtime_env={"worker_process_setup_hook": f"{__name__}._import"},
    )
    ray.get([ray.remote(lambda: time.sleep(1)).remote() for _ in range(heat.cores)])
    np.random.seed(heat.seed)
    folder = Path("models").resolve()
    folder.mkdir()
    heat.start()
    rows = heat.read("valid")
    space = {name: _domain(*bounds) for name, bounds in fitting.SPACE.items()}
    results = tune.Tuner(
        tune.with_parameters(trainable, rows=rows, deadline=heat.deadline, folder=folder),
        param_space={**fitting.fixed(heat, rows[0][1]), "num_threads": 1, **space},
        tune_config=tune.TuneConfig(
            metric="loss",
            mode="min",
            scheduler=ASHAScheduler("rounds", max_t=fitting.ROUNDS, grace_period=2 * REPORT_ROUNDS),
            num_samples=-1,
            max_concurrent_trials=2 * heat.cores,
            time_budget_s=heat.deadline - time.time() + 1,  # Its running fits stop themselves.
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(storage_path=str(Path("tune").resolve()), verbose=0),
    ).fit()
    heat.notes["trials"] = len(results)
    ray.shutdown()
    fitting.collect(heat, folder)
