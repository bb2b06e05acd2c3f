"""What `submit` and `run` share: a study comes from a file, from another study, or from both."""

import os
from collections.abc import Sequence
from typing import Any

import click

from coord.cli.arguments import complete_study
from coord.errors import InputError


def from_option(help: str) -> Any:
    return click.option(
        "--from", "source", metavar="STUDY[:TRIAL]", shell_complete=complete_study, help=help
    )


allow_code_option = click.option(
    "--allow-code", is_flag=True, help="Run the code that the other study holds or names."
)


def split_arguments(arguments: Sequence[str], source: str | None) -> tuple[str | None, list[str]]:
    """Return FILE, if there is one, and the overrides. Only with --from may FILE be left out."""
    if not arguments:
        if not source:
            raise InputError("Name a study file, or another study with --from.")
        return None, []
    first, *rest = arguments
    is_override = "=" in first and not os.path.isfile(first)
    if source and is_override:
        return None, list(arguments)
    return first, rest
