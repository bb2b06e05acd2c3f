"""Call a user's `f(config, budget)`."""

import importlib
import inspect
import traceback
from pathlib import Path
from typing import Any

from coord.base import usercode
from coord.errors import listed
from coord.schema import TrialJob, answers
from coord.schema.plan import FunctionPlan
from workers.assignment import Assignment, Orders, Report
from workers.engines import trial_folder

FOLDER_NAMES = ("checkpoint", "checkpoint_dir", "checkpoint_folder", "folder")


def execute(task: Assignment[FunctionPlan, TrialJob], orders: Orders) -> Report:
    plan = task.plan
    resumed_from = trial_folder.restore(task)
    try:
        function = usercode.current(plan.function, task.code_folders)
        arguments, named = [{**plan.params, **task.job.config}, task.job.budget], {}
        if asked := _folder_parameter(function):
            (folder := Path(task.scratch)).mkdir(parents=True, exist_ok=True)
            if asked.kind == asked.POSITIONAL_ONLY:
                arguments.append(folder)
            else:
                named[asked.name] = folder
        answer = _call(task, function, arguments, named)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        if task.debugger:
            importlib.import_module("pdb").post_mortem()
        ours = __file__, usercode.__file__
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename not in ours]
        where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        return Report(error=f"{plan.function}: {type(error).__name__}: {error}{where}")
    if not (result := answers.result(answer, plan.metric)):
        return Report(
            error=f"{plan.function} returned {listed([answer])}. Return a finite number, or a "
            f'dict that has one under "{plan.metric}", the study\'s metric.'
        )
    report = Report(result, resumed_from=resumed_from)
    return trial_folder.keep(task, report) if asked else report


def _call(task: Assignment, function: Any, arguments: list[Any], named: dict[str, Any]) -> Any:
    if not task.debugger:
        return function(*arguments, **named)
    debugger = importlib.import_module("pdb").Pdb()
    answer = debugger.runcall(function, *arguments, **named)
    if answer is None:  # The user quit.
        raise KeyboardInterrupt
    return answer


def _folder_parameter(function: Any) -> inspect.Parameter | None:
    """It asks for a folder by a parameter's name, or by needing a third argument."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None
    plain = [p for p in parameters[2:] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return next((p for p in plain if p.name in FOLDER_NAMES or p.default is p.empty), None)
