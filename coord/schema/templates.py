"""The `{{ placeholders }}` in a command. A value goes into one argument, as it is."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from coord.errors import InputError, located, quoted, suggest
from coord.schema.plan import Command
from coord.schema.record import Config
from coord.schema.space_rules import Dimensions

FOLDER = "folder"
OF_THE_JOB = ("trial.id", "budget", "params_file", FOLDER)
_PLACEHOLDER = re.compile(r"\{\{\s*(.*?)\s*\}\}")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_HARMLESS = re.compile(r"[\w.,:+=/@%-]*")


def text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def placeholders(argument: str) -> list[str]:
    return _PLACEHOLDER.findall(argument)


def of_params(params: Config) -> dict[str, Any]:
    """`params.NAME` for each parameter, and for each key of one that is a set of parameters."""
    sets = (value for value in params.values() if isinstance(value, dict))
    flat = {name: value for one in sets for name, value in one.items()} | params
    return {f"params.{name}": value for name, value in flat.items()}


def filled(arguments: list[str], values: Mapping[str, Any]) -> list[str]:
    """An argument that names an inactive dimension is left out."""
    kept = (one for one in arguments if all(name in values for name in placeholders(one)))
    return [_PLACEHOLDER.sub(lambda found: text(values[found[1]]), one) for one in kept]


def uses_folder(command: Command) -> bool:
    arguments = (one for line in (*command.before, command.arguments) for one in line)
    return any(FOLDER in placeholders(one) for one in arguments)


def check(command: Command, params: Config, space: Dimensions) -> None:
    possible: dict[str, list[Any]] = {name: [] for name in OF_THE_JOB}
    always = {*OF_THE_JOB, *of_params(params)}
    for name, value in of_params(params).items():
        possible[name] = [value]
    for name, dimension in space.items():
        cases = [of_params({name: value}) for value in dimension.values or [0]]
        for key, value in (item for case in cases for item in case.items()):
            possible.setdefault(key, []).append(value)
        if not dimension.parents and dimension.when_any is None:
            always |= set.intersection(*map(set, cases))
    lines = [("command", command.arguments), *(("before", line) for line in command.before)]
    for field, line in [*lines, ("metric.file", [command.metric.file or ""])]:
        with located(f"trial.{field}"):
            for problem in _problems(line, possible, always):
                raise InputError(problem)


def _problems(line: list[str], possible: dict[str, list[Any]], always: set[str]) -> Iterator[str]:
    script = _script_place(line)
    for place, argument in enumerate(line):
        for name in placeholders(argument):
            shown = f"{{{{ {name} }}}}"
            if name not in possible:
                yield f"there is no {shown}. {suggest(name, possible)}"
            values = [text(value) for value in possible[name]]
            if any("\0" in value for value in values):
                yield f"a value of {shown} has a NUL, which no argument can hold. Remove it."
            if name not in always and (place in (0, script) or _PLACEHOLDER.fullmatch(argument)):
                yield (
                    f"some trials have no {shown}, and their arguments would shift. Join it to its "
                    f'flag, as in "--name={shown}", or read {{{{ params_file }}}}.'
                )
            if place == script and (bad := [v for v in values if not _HARMLESS.fullmatch(v)]):
                yield (
                    f"the shell would run {quoted(bad[0])}, a value of {shown}. Put it after the "
                    f'script, as in ["sh", "-c", "echo \\"$1\\"", "sh", "{shown}"].'
                )
        if "\0" in argument:
            yield "no argument can hold a NUL. Remove it."


def _script_place(line: list[str]) -> int | None:
    """Where the script is, if this runs a shell with -c."""
    shell = next((i for i, one in enumerate(line) if os.path.basename(one) in _SHELLS), len(line))
    flags = (i for i in range(shell + 1, len(line)) if re.fullmatch(r"-[a-z]*c[a-z]*", line[i]))
    return next((index + 1 for index in flags), None)
