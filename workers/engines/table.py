"""Go over a large table with Ray Data, to encode it or to predict its rows."""

import logging
import time
from collections.abc import Callable, Iterator
from functools import partial

import ray
import ray.data

from coord.data.large import encoder, passes
from coord.data.large.orders import Encode, Predict, Refusal
from coord.data.large.sources import Unsuited
from coord.errors import InputError
from coord.schema import TrialJob, TrialResult
from coord.schema.plan import TablePlan
from coord.shipping import bulk
from coord.storage import parts
from workers import cluster
from workers.assignment import Assignment, Orders, Released, Report

TASK_BYTES = 450e6  # For a piece. Where memory is short, a task takes several cores' place.


def execute(task: Assignment[TablePlan, TrialJob], orders: Orders) -> Report:
    at_once: float = task.threads
    if task.memory:
        at_once = min(at_once, max(1, task.memory // TASK_BYTES))
    # A node may offer Ray fewer cores than the worker on it has.
    most_cores = max(node.get("CPU", 0) for node in cluster.nodes())
    cpus = min(task.threads // at_once, most_cores)
    try:
        return run(task, partial(_spread, orders, cpus))
    finally:
        _dismiss_idle_processes()


def run(task: Assignment[TablePlan, TrialJob], spread: passes.Spread) -> Report:
    folder, rows = task.plan.folder, 0
    desk = passes.Desk(task.store, folder)
    store, over_table = desk.store, passes.Passes(desk, spread)
    try:
        if task.plan.table_job == "predict":
            rows = bulk.predict(Predict.read(store, folder), over_table)
        else:
            encoded = encoder.encode(Encode.read(store, folder), over_table)
            encoded.write(store, folder)
            rows = encoded.plan.rows
    except (InputError, Unsuited) as error:
        refusal = Refusal(reason=str(error), may_fit_in_memory=isinstance(error, Unsuited))
        refusal.write(store, folder)
    store.remove(parts.key(folder, passes.WORK))
    return Report(TrialResult(value=rows))


def _spread(
    orders: Orders, cpus: float, function: Callable[[int], str], pieces: list[int]
) -> Iterator[str]:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    numbers = ray.data.range(len(pieces), override_num_blocks=len(pieces))
    answers = numbers.map(partial(_call, function, pieces), num_cpus=cpus)
    try:
        for bundle in answers.iter_batches(batch_size=None, prefetch_batches=0):
            yield from map(str, bundle["problem"])
            if orders.order != "run":
                raise Released("returned")
    except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
        raise Released("crashed", f"One of its tasks died: {type(error).__name__}.") from None


def _call(function: Callable[[int], str], pieces: list[int], row: dict[str, int]) -> dict[str, str]:
    return {"problem": function(pieces[row["id"]])}


def _dismiss_idle_processes() -> None:
    """Ray would keep one for each core, with its memory. One that has had this call ends."""
    leave = ray.remote(max_calls=1)(lambda: time.sleep(0.2))
    cores = int(ray.available_resources().get("CPU", 0))
    calls = [leave.options(scheduling_strategy="SPREAD").remote() for _ in range(cores)]
    ray.wait(calls, num_returns=len(calls), timeout=5)
