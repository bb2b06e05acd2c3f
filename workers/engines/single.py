"""Train in the slot itself, on data that it keeps binned."""

import time
from dataclasses import replace

from coord import boosters
from workers.assignment import Orders, Report, TrainingTask
from workers.engines import data
from workers.engines.run import Run


def execute(task: TrainingTask, orders: Orders) -> Report:
    tables = data.tables(data.store_at(task.store), task.plan.training.data)
    run = Run(task, tables.valid, orders)
    run.find_start()
    began = time.perf_counter()
    binned = data.binned(tables, run.training, run.name, run.params, task.threads)
    fit = boosters.start(run.name, run.params, binned, run.start, task.threads, run.seed)
    fitted = run.loop.run(fit)
    booster_seconds = time.perf_counter() - began - run.loop.own_seconds
    if run.stopping.rounds_left and orders.order in ("pause", "lost"):
        if orders.order == "pause":
            run.checkpoint(fitted)
        return Report(released="returned")
    return replace(run.report(run.result(fitted), fitted.save), booster_seconds=booster_seconds)
