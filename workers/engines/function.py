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
        folder_parameter = _folder_parameter(function)
        answer = _call(task, function, folder_parameter)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        if task.debugger:
            importlib.import_module("pdb").post_mortem()
        return Report(error=f"{plan.function}: {type(error).__name__}: {error}{_place_of(error)}")
    result = answers.result(answer, plan.metric)
    if not result:
        return Report(
            error=f"{plan.function} returned {listed([answer])}. Return a finite number, or a "
            f'dict that has one under "{plan.metric}", the study\'s metric.'
        )
    report = Report(result, resumed_from=resumed_from)
    return trial_folder.keep(task, report) if folder_parameter else report


def _call(task: Assignment, function: Any, folder_parameter: inspect.Parameter | None) -> Any:
    arguments, keywords = [task.plan.params | task.job.config, task.job.budget], {}
    if folder_parameter:
        folder = Path(task.scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if folder_parameter.kind == inspect.Parameter.POSITIONAL_ONLY:
            arguments.append(folder)
        else:
            keywords[folder_parameter.name] = folder
    if not task.debugger:
        return function(*arguments, **keywords)
    answer = importlib.import_module("pdb").Pdb().runcall(function, *arguments, **keywords)
    if answer is None:  # The user quit.
        raise KeyboardInterrupt
    return answer


def _folder_parameter(function: Any) -> inspect.Parameter | None:
    """Return the parameter that asks for a folder: by its name, or by having no default."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None
    for parameter in parameters[2:]:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if parameter.name in FOLDER_NAMES or parameter.default is parameter.empty:
            return parameter
    return None


def _place_of(error: BaseException) -> str:
    """Return the last line outside coord that an error came through, in brackets."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename not in (__file__, usercode.__file__):
            return f" ({frame.filename}, line {frame.lineno})"
    return ""
