"""The user's code that a study runs, which is part of its signature."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from coord.base import codebase
from coord.metrics import SCORERS, is_custom
from coord.schema import StudyFile, templates
from coord.schema.plan import CommandPlan, FunctionPlan, Plan, TrainingPlan

MOST_SPELLINGS = 200  # Of one argument of a command.
# A file that a command writes: it follows a redirection, or a flag such as --out.
_OUTPUT = re.compile(r"(?:>\s*|\s-o\s|\s--(?:out|save|dump)[\w-]*[=\s])([\w./+@~-]+)")


def is_users_metric(metric: str | None) -> bool:
    """Say whether a metric is a user's function, and neither built in nor scikit-learn's."""
    if not metric or not is_custom(metric):
        return False
    return not metric.removeprefix(SCORERS).isidentifier()


def find(study: StudyFile, plan: Plan) -> codebase.Codebase:
    """Find the files of its function, command or metric. A preprocessor is part of its data."""
    lines = _command_lines(plan) if isinstance(plan, CommandPlan) else []
    outputs = [name for line in lines for name in _OUTPUT.findall(" ".join(line))]
    if isinstance(plan, CommandPlan) and plan.command.metric.file:
        outputs.append(plan.command.metric.file)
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
    return [
        [spelt for argument in line for spelt in _spellings(argument, values)]
        for line in (*plan.command.before, plan.command.arguments)
    ]


def _possible_values(plan: Plan) -> dict[str, list[Any]]:
    """Return the values that each placeholder may take. One of them may name a script."""
    cases = [plan.params]
    cases += [{name: value} for name, one in plan.space.items() for value in one.values or ()]
    found: dict[str, list[Any]] = {}
    for case in cases:
        for name, value in templates.of_params(case).items():
            found.setdefault(name, []).append(value)
    return found


def _spellings(argument: str, values: dict[str, list[Any]]) -> Iterator[str]:
    """Yield an argument with each of its values. One that differs from job to job stays a mark."""
    names = list(dict.fromkeys(templates.placeholders(argument)))
    choices = itertools.product(*(values.get(name, ["@"]) for name in names))
    for chosen in itertools.islice(choices, MOST_SPELLINGS):
        yield from templates.filled([argument], dict(zip(names, chosen, strict=True)))
