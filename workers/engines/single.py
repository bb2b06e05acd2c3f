"""Train a job's model, in the slot itself unless `start` does it elsewhere."""

import time
from collections.abc import Callable
from dataclasses import replace

from coord.boosters import Fit, Model
from coord.schema import BoosterName, Config
from workers.assignment import Orders, Report, TrainingTask
from workers.engines import data
from workers.engines.fits import Share
from workers.engines.run import Run

Start = Callable[[BoosterName, Config, Model, int], Fit]  # The last is the seed.


def execute(task: TrainingTask, orders: Orders) -> Report:
    tables = data.tables(data.store_at(task.store), task.plan.training.data)
    return train(Run(task, tables.valid, orders), Share(task).start, orders)


def train(run: Run, start: Start, orders: Orders) -> Report:
    run.find_start()
    began = time.perf_counter()
    fitted = run.loop.run(start(run.name, run.params, run.start, run.seed))
    booster_seconds = time.perf_counter() - began - run.loop.own_seconds
    if run.stopping.rounds_left and orders.order in ("pause", "lost"):
        if orders.order == "pause":
            run.checkpoint(fitted)
        return Report(released="returned")
    return replace(run.report(run.result(fitted), fitted.save), booster_seconds=booster_seconds)
