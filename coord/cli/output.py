"""How the commands print. Users' text is never read as markup or terminal codes."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from coord.cli import summary
from coord.cli.activity import cleared, plain

if TYPE_CHECKING:
    from coord.state.views import Row, Summary


def say(text: str) -> None:
    """Print a line on stderr, clear of any spinner."""
    with cleared():
        click.echo(plain(text), err=True)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def print_summary(
    info: "Summary", as_json: bool = False, job: "Row | None" = None, then: str | None = None
) -> None:
    """Print a study's summary, with one of its jobs and the command to type next, if given."""
    if as_json:
        keys = info.model_dump()
        if job:
            keys["job"] = job.model_dump()
        print_json(keys)
        return
    rows = summary.rows(info, job)
    if then:
        rows.append(("next", then))
    print_table(None, rows)


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> None:
    for line in table_lines(header, rows):
        click.echo(line)


def table_lines(header: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> list[str]:
    """Return a table's lines. None is wrapped or cut, so that paths can be copied."""
    if header:
        rows = [header, *rows]
    lines = [[cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def cell(value: Any) -> str:
    """Return a value as a table shows it."""
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, dict):
        return " ".join(f"{plain(key)}={cell(item)}" for key, item in value.items())
    return plain(str(value))


def typed(*words: object) -> str:
    """Return a command as this user would type it, with coord's path if PATH does not give it."""
    program = sys.argv[0]
    on_path = os.path.realpath(shutil.which("coord") or "")
    if not program.endswith("/coord") or os.path.realpath(program) == on_path:
        program = "coord"
    return shlex.join([program, *map(str, words)])
