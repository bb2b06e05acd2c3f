"""The `{{ placeholders }}` in a command. A value goes into one argument, as it is."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from coord.errors import InputError, located, quoted, suggest
from coord.schema.plan import Command
from coord.schema.record import Config
from coord.schema.space_rules import Dimensions

FOLDER = "folder"
OF_THE_JOB = ("trial.id", "budget", "params_file", FOLDER)

_PLACEHOLDER = re.compile(r"\{\{\s*(?P<name>.*?)\s*\}\}")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_SCRIPT_FLAG = re.compile(r"-[a-z]*c[a-z]*")  # -c, alone or among others, as in -euc.
_HARMLESS_IN_A_SHELL = re.compile(r"[\w.,:+=/@%-]*")


def text(value: Any) -> str:
    """Return a value as it goes into an argument: text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def placeholders(argument: str) -> list[str]:
    return _PLACEHOLDER.findall(argument)


def of_params(params: Config) -> dict[str, Any]:
    """Return the value of each `params.NAME`. A parameter that is an object adds its keys too."""
    flat: Config = {}
    for value in params.values():
        if isinstance(value, dict):
            flat.update(value)
    flat.update(params)
    return {f"params.{name}": value for name, value in flat.items()}


def filled(arguments: list[str], values: Mapping[str, Any]) -> list[str]:
    """Return the arguments with their values. One that names an inactive dimension is left out."""
    line = []
    for argument in arguments:
        if all(name in values for name in placeholders(argument)):
            line.append(_PLACEHOLDER.sub(lambda match: text(values[match["name"]]), argument))
    return line


def uses_folder(command: Command) -> bool:
    arguments = chain(*command.before, command.arguments)
    return any(FOLDER in placeholders(argument) for argument in arguments)


def check(command: Command, params: Config, space: Dimensions) -> None:
    """Refuse a command whose placeholders would not work for every trial."""
    known = _known_placeholders(params, space)
    with located("trial.command"):
        _check_line(command.arguments, known)
    with located("trial.before"):
        for line in command.before:
            _check_line(line, known)
    with located("trial.metric.file"):
        _check_line([command.metric.file or ""], known)


@dataclass(frozen=True)
class _Known:
    values: dict[str, list[Any]]  # For each placeholder, those that it is known to take.
    in_every_trial: set[str]


def _known_placeholders(params: Config, space: Dimensions) -> _Known:
    values: dict[str, list[Any]] = {name: [] for name in OF_THE_JOB}
    for name, value in of_params(params).items():
        values[name] = [value]
    in_every_trial = set(values)
    for dimension_name, dimension in space.items():
        choices = dimension.values or [0]  # Any number of a range is as harmless as 0.
        cases = [of_params({dimension_name: choice}) for choice in choices]
        for case in cases:
            for name, value in case.items():
                values.setdefault(name, []).append(value)
        is_always_active = not dimension.parents and dimension.when_any is None
        if is_always_active:
            in_every_trial |= set.intersection(*map(set, cases))
    return _Known(values, in_every_trial)


def _check_line(line: list[str], known: _Known) -> None:
    script_index = _index_of_shell_script(line)
    for index, argument in enumerate(line):
        is_script = index == script_index
        holds_a_place = index == 0 or is_script or bool(_PLACEHOLDER.fullmatch(argument))
        for name in placeholders(argument):
            _check_placeholder(name, known, holds_a_place, is_script)
        if "\0" in argument:
            raise InputError("no argument can hold a NUL. Remove it.")


def _check_placeholder(name: str, known: _Known, holds_a_place: bool, is_script: bool) -> None:
    """Refuse a placeholder. If it `holds_a_place`, its argument cannot be left out."""
    shown = "{{ " + name + " }}"
    if name not in known.values:
        raise InputError(f"there is no {shown}. {suggest(name, known.values)}")
    values = [text(value) for value in known.values[name]]
    if any("\0" in value for value in values):
        raise InputError(f"a value of {shown} has a NUL, which no argument can hold. Remove it.")
    if holds_a_place and name not in known.in_every_trial:
        raise InputError(
            f"some trials have no {shown}, and their arguments would shift. Join it to its "
            f'flag, as in "--name={shown}", or read {{{{ params_file }}}}.'
        )
    unsafe = [value for value in values if not _HARMLESS_IN_A_SHELL.fullmatch(value)]
    if is_script and unsafe:
        raise InputError(
            f"the shell would run {quoted(unsafe[0])}, a value of {shown}. Put it after the "
            f'script, as in ["sh", "-c", "echo \\"$1\\"", "sh", "{shown}"].'
        )


def _index_of_shell_script(line: list[str]) -> int | None:
    """Return where the script is, if the line runs a shell with -c."""
    has_shell = False
    for index, argument in enumerate(line):
        if has_shell and _SCRIPT_FLAG.fullmatch(argument):
            return index + 1
        if os.path.basename(argument) in _SHELLS:
            has_shell = True
    return None
