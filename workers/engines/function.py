"""Call a user's `f(config, budget)`."""

import importlib
import inspect
import os
import sys
import traceback
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from coord import answers
from coord.errors import listed
from workers import trial_folder
from workers.assignment import Assignment, Orders, Report

FOLDER_NAMES = ("checkpoint", "checkpoint_dir", "checkpoint_folder", "folder")

_imported_at: dict[str, float] = {}


def execute(task: Assignment, orders: Orders) -> Report:
    plan = task.plan
    module, _, name = str(plan.function).partition(":")
    sys.path[:0] = [folder for folder in task.code_folders if folder not in sys.path]
    resumed_from = trial_folder.restore(task)
    try:
        function: Any = reduce(getattr, name.split("."), _current(module))
        arguments, named = [{**plan.params, **task.job.config}, task.job.budget], {}
        if asked := _folder_parameter(function):
            (folder := Path(task.scratch)).mkdir(parents=True, exist_ok=True)
            if asked.kind == asked.POSITIONAL_ONLY:
                arguments.append(folder)
            else:
                named[asked.name] = folder
        answer = function(*arguments, **named)
    except (Exception, SystemExit) as error:
        frames = [
            f for f in traceback.extract_tb(error.__traceback__)[1:] if f.filename != __file__
        ]
        where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        return Report(error=f"{plan.function}: {type(error).__name__}: {error}{where}")
    if not (result := answers.result(answer, plan.metric)):
        return Report(
            error=f"{plan.function} returned {listed([answer])}. Return a finite number, or a "
            f'dict that has one under "{plan.metric}", the study\'s metric.'
        )
    report = Report(result, resumed_from=resumed_from)
    return trial_folder.keep(task, report) if asked else report


def _folder_parameter(function: Any) -> inspect.Parameter | None:
    """It asks for a folder by a parameter's name, or by needing a third argument."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None
    plain = [p for p in parameters[2:] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return next((p for p in plain if p.name in FOLDER_NAMES or p.default is p.empty), None)


def _current(name: str) -> ModuleType:
    """A slot outlives a study, so its module may have been edited since it was imported."""
    if name not in sys.modules:
        importlib.invalidate_caches()
    module = importlib.import_module(name)
    changed = os.path.getmtime(module.__file__) if getattr(module, "__file__", None) else 0  # type: ignore[arg-type]
    if _imported_at.setdefault(name, changed) != changed:
        module = importlib.reload(module)
        _imported_at[name] = changed
    return module
