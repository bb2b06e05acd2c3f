"""Call a user's `f(config, budget)`."""

import importlib
import math
import numbers
import os
import sys
import traceback
from collections.abc import Mapping
from functools import reduce
from types import ModuleType

from coord.errors import listed
from coord.events import Result
from workers.assignment import Assignment, Orders, Report

_imported_at: dict[str, float] = {}


def execute(task: Assignment, orders: Orders) -> Report:
    plan = task.plan
    module, _, name = str(plan.function).partition(":")
    sys.path[:0] = [folder for folder in task.code_folders if folder not in sys.path]
    try:
        function = reduce(getattr, name.split("."), _current(module))
        answer = function({**plan.params, **task.job.config}, task.job.budget)  # type: ignore[operator]
    except (Exception, SystemExit) as error:
        frames = [
            f for f in traceback.extract_tb(error.__traceback__)[1:] if f.filename != __file__
        ]
        where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        return Report(error=f"{plan.function}: {type(error).__name__}: {error}{where}")
    values = answer if isinstance(answer, Mapping) else {plan.metric: answer}
    finite = {
        str(key): float(value)
        for key, value in values.items()
        if isinstance(value, numbers.Real) and math.isfinite(value)
    }
    if plan.metric not in finite:
        return Report(
            error=f"{plan.function} returned {listed([answer])}. Return a finite number, or a "
            f'dict that has one under "{plan.metric}", the study\'s metric.'
        )
    return Report(Result(value=finite[plan.metric], metrics={"valid": finite}))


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
