from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from coord.cli import activity, following
from coord.cli.arguments import json_option, opened
from coord.cli.output import say
from coord.cli.sources import allow_code_option, from_option, split_arguments

if TYPE_CHECKING:
    from coord.planning.resolve import Resolved


@click.command()
@click.argument("arguments", nargs=-1, type=click.Path(), metavar="[FILE] [KEY=VALUE]...")
@from_option("With no FILE, take that study's keys and data. Else start from its best, or TRIAL.")
@allow_code_option
@click.option("--detach", is_flag=True, help="Return at once, and let the study run on.")
@click.option("--retry", is_flag=True, help="Run the study's failed jobs again.")
@click.option("--replace", is_flag=True, help="Start over. The old results go to an archive.")
@click.option("--git-save", is_flag=True, help="Refuse a dirty tree, and run the commit's code.")
@click.option("--pool", help="Short for resources.pool=POOL. Put commas between several.")
@click.option("--priority", help="Short for resources.priority: low, high, urgent or a number.")
@click.option("--owner", help="Short for resources.owner=OWNER.")
@click.option("--gpus", type=float, help="Short for resources.gpus=GPUS.")
@click.option("--comment", help="Short for comment=COMMENT.")
@click.option("--keep-scratch", is_flag=True, help="Keep each job's folder, in COORD_HOME/scratch.")
@json_option
def command(
    arguments: tuple[str, ...],
    source: str | None,
    allow_code: bool,
    detach: bool,
    retry: bool,
    replace: bool,
    git_save: bool,
    pool: str | None,
    priority: str | None,
    owner: str | None,
    gpus: float | None,
    comment: str | None,
    keep_scratch: bool,
    as_json: bool,
) -> None:
    """Run a study and follow it.

    Run it again to attach, to resume, or to go on with a higher limit such as stop.seconds=600.
    """
    file, overrides = split_arguments(arguments, source)
    shorthands = {
        "resources.pool": pool,
        "resources.priority": priority,
        "resources.owner": owner,
        "resources.gpus": gpus,
        "comment": comment,
    }
    overrides += [f"{key}={value}" for key, value in shorthands.items() if value is not None]
    with activity.shown(), ExitStack() as head_start:
        if source:
            resolved = _from_study(source, file, overrides, allow_code, replace)
        else:
            resolved = _from_file(str(file), overrides, head_start)
        if keep_scratch:
            resolved = resolved.with_settings(keep_scratch=True)
            say("Jobs' folders stay in COORD_HOME/scratch, on the workers that run them.")
        following.run(
            resolved,
            as_json,
            detach=detach,
            retry=retry,
            replace=replace,
            git_save=git_save,
            when_held=head_start.close,
        )


def _from_file(file: str, overrides: list[str], holds: ExitStack) -> "Resolved":
    from coord.local import head_start
    from coord.schema import specfile

    study = specfile.load(file, overrides)
    holds.enter_context(head_start.given(study))
    from coord.client import resolve_file  # It is slow, so the stack starts first.

    return resolve_file(study)


def _from_study(
    source: str, file: str | None, overrides: list[str], allow_code: bool, anew: bool
) -> "Resolved":
    from coord.client import derive, naming, resolve

    name, trial = naming.split_trial(source)
    with opened(name) as earlier:
        if trial is not None:
            overrides = [f"search.start={earlier.signature}:{trial}", *overrides]
        elif file:
            overrides = [f"search.start={earlier.signature}", *overrides]
        if file:
            return resolve(file, overrides)
        return derive.resolve(earlier, overrides, allow_code, anew)
