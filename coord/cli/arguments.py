"""The arguments and options that many commands share."""

import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from coord.client import Study
    from coord.model import Model
    from coord.schema.spec import Format

# A shell puts a completion on the line as it is, so only such words are offered.
_HARMLESS_WORD = r"[\w./-]+"

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def study_argument(**options: Any) -> Any:
    return click.argument("study", shell_complete=complete_study, **options)


def complete_study(context: click.Context, parameter: click.Parameter, start: str) -> list[Any]:
    """Return the signatures and names that begin with `start`, or else have the shell offer files.

    They come from the study folders, so that a tab starts no Redis.
    """
    from click.shell_completion import CompletionItem

    from coord.base import environment

    names = environment.study_folders()
    words = {*names.keys(), *names.values()}
    harmless = [word for word in words if re.fullmatch(_HARMLESS_WORD, word)]
    matching = sorted(word for word in harmless if word.startswith(start))
    return matching or [CompletionItem(start, type="file")]


def opened(study: str) -> "AbstractContextManager[Study]":
    """Open the study that the argument names. The client is imported late, for a quick --help."""
    from coord import client

    return client.opened(study)


def written(overrides: tuple[str, ...]) -> "Format":
    """Return how a table is written, from the data.KEY=VALUE words after it."""
    from coord.base import validation
    from coord.schema import specfile
    from coord.schema.spec import Format

    pairs = map(specfile.split, overrides)
    return validation.parsed(Format, {key.removeprefix("data."): value for key, value in pairs})


def model_and_its_folder(study: str, allow_code: bool) -> tuple["Model", Path]:
    """Load the model of a study, or that in a folder, which needs no Redis."""
    from coord import model
    from coord.state import views

    if (Path(study) / model.CARD).is_file():
        return model.load_model(study, allow_code), Path(study)
    with opened(study) as found:
        return found.model(allow_code), views.folder(found.signature)
