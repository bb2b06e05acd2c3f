"""The user's code that a study runs, which is part of its signature."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from coord.base import codebase
from coord.metrics import is_users_metric
from coord.schema import StudyFile, templates
from coord.schema.plan import CommandPlan, FunctionPlan, Plan, TrainingPlan

MOST_SPELLINGS = 200  # Of one argument of a command.
_UNKNOWN = "@"  # Stands for a value that differs from job to job.
# A file that a command writes: it follows a redirection, or a flag such as --out.
_OUTPUT = re.compile(r"(?:>\s*|\s-o\s|\s--(?:out|save|dump)[\w-]*[=\s])([\w./+@~-]+)")


def find(study: StudyFile, plan: Plan) -> codebase.Codebase:
    """Find the files of its function, command or metric. A preprocessor is part of its data."""
    lines = _command_lines(plan) if isinstance(plan, CommandPlan) else []
    outputs = _outputs(plan, lines) if isinstance(plan, CommandPlan) else []
    code = codebase.Codebase(codebase.with_repository(study.folder), outputs)
    for line in lines:
        code.add_command(line)
    if isinstance(plan, FunctionPlan):
        code.add_module(plan.function.partition(":")[0])
    elif study.metric_code:
        code.add_source(study.metric_code.text)
    elif isinstance(plan, TrainingPlan) and is_users_metric(plan.metric):
        code.add_module(plan.metric.partition(":")[0])
    return code


def _command_lines(plan: CommandPlan) -> list[list[str]]:
    """Return the command and those before it, with each argument in all of its spellings."""
    values = _possible_values(plan)
    lines = []
    for arguments in *plan.command.before, plan.command.arguments:
        line: list[str] = []
        for argument in arguments:
            line += _spellings(argument, values)
        lines.append(line)
    return lines


def _outputs(plan: CommandPlan, lines: list[list[str]]) -> list[str]:
    """Return the files that those lines write. They are no code, though they are named."""
    outputs = []
    for line in lines:
        outputs += _OUTPUT.findall(" ".join(line))
    if plan.command.metric.file:
        outputs.append(plan.command.metric.file)
    return outputs


def _possible_values(plan: Plan) -> dict[str, list[Any]]:
    """Return the values that each placeholder may take. One of them may name a script."""
    cases = [plan.params]
    for name, dimension in plan.space.items():
        cases += [{name: value} for value in dimension.values or ()]
    values: dict[str, list[Any]] = {}
    for case in cases:
        for placeholder, value in templates.of_params(case).items():
            values.setdefault(placeholder, []).append(value)
    return values


def _spellings(argument: str, values: dict[str, list[Any]]) -> Iterator[str]:
    """Yield an argument with each of the values that its placeholders may take."""
    placeholders = list(dict.fromkeys(templates.placeholders(argument)))
    choices = [values.get(placeholder, [_UNKNOWN]) for placeholder in placeholders]
    for chosen in itertools.islice(itertools.product(*choices), MOST_SPELLINGS):
        yield from templates.filled([argument], dict(zip(placeholders, chosen, strict=True)))
