"""The ways to run a job. Each module has `execute(task, orders) -> Report`."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

from coord import boosters
from coord.base import codebase
from coord.errors import CoordError, listed, redacted
from coord.schema.plan import CommandPlan, FunctionPlan, TablePlan
from coord.storage import StoreError
from workers.assignment import Assignment, Orders, Released, Report

LONGEST_ERROR = 2500

Engine = Callable[[Assignment, Orders], Report]

# An engine is imported when a job needs it. These plans have one for all their jobs.
_BY_PLAN: dict[type, str] = {FunctionPlan: "function", CommandPlan: "command", TablePlan: "table"}
_BY_JOB = {
    "search": "train",
    "baseline": "train",
    "refit": "refit",
    "selection": "selection",
    "final": "selection",
}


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
    if report.error:
        report = replace(report, error=redacted(report.error[:LONGEST_ERROR]))
    return report


def _check_code(task: Assignment) -> None:
    """Refuse to put a result of edited code among those of the code that was submitted."""
    edited = codebase.edited(task.plan.code, task.code_folders)
    if edited:
        raise CoordError(
            f"{listed(edited, 3)} is not as it was when the study was submitted. Submit again to "
            "start a study of the new code, or undo the edit and pass --retry. With --git-save, "
            "edits do not disturb a study."
        )


def choose(task: Assignment) -> Engine:
    name = _BY_PLAN.get(type(task.plan)) or _BY_JOB[task.job.kind]
    execute: Engine = import_module(f"workers.engines.{name}").execute
    return execute
