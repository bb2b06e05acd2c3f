"""The ways to run a job. Each module has `execute(task, orders) -> Report`."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

from coord import boosters
from coord.base import codebase
from coord.errors import CoordError, listed, redacted
from coord.schema.plan import BlendPlan, CommandPlan, FunctionPlan, TablePlan
from coord.storage import StoreError
from workers.assignment import Assignment, Orders, Released, Report

LONGEST_ERROR = 2500


def attempt(task: Assignment, orders: Orders) -> Report:
    """Run the job. Whatever goes wrong is in the report."""
    try:
        _check_code(task)
        report = choose(task)(task, orders)
    except Released as released:
        report = released.report
    except StoreError as error:
        report = Report(released="store", error=str(error))
    except CoordError as error:
        report = Report(error=str(error))
    except Exception as error:
        report = Report(error=f"{type(error).__name__}: {boosters.brief(error)}")
    return replace(report, error=report.error and redacted(report.error[:LONGEST_ERROR]))


def _check_code(task: Assignment) -> None:
    """Refuse to put a result of edited code among those of the code that was submitted."""
    edited = codebase.edited(task.plan.code, task.code_folders)
    if edited:
        raise CoordError(
            f"{listed(edited, 3)} is not as it was when the study was submitted. Submit again to "
            "start a study of the new code, or undo the edit and pass --retry. With --git-save, "
            "edits do not disturb a study."
        )


def choose(task: Assignment) -> Callable[[Assignment, Orders], Report]:
    if isinstance(task.plan, FunctionPlan):
        name = "function"
    elif isinstance(task.plan, CommandPlan):
        name = "command"
    elif isinstance(task.plan, TablePlan):
        name = "table"
    elif isinstance(task.plan, BlendPlan):
        name = "blends.blend" if task.job.candidates else "blends.member"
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
