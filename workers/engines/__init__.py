"""The ways to run a job. Each module has `execute(task, orders) -> Report`."""

from collections.abc import Callable
from importlib import import_module

from workers.assignment import Assignment, Orders, Report


def choose(task: Assignment) -> Callable[[Assignment, Orders], Report]:
    if task.plan.function:
        name = "function"
    elif task.job.kind == "final":
        name = "final"
    elif task.job.parent and task.job.parent.result.converged:
        return _carry_over
    else:
        name = "distributed" if task.actors > 1 else "single"
    execute: Callable[[Assignment, Orders], Report]
    execute = import_module(f"workers.engines.{name}").execute
    return execute


def _carry_over(task: Assignment, orders: Orders) -> Report:
    """A trial that has stopped improving has the same result at any budget."""
    parent = task.job.parent
    assert parent
    return Report(parent.result.model_copy(update={"model": None}), resumed_from=parent.budget)
