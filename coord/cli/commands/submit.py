from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from coord.cli import activity, following
from coord.cli.output import json_option, opened, say
from coord.cli.sources import allow_code_option, from_option, split_arguments

if TYPE_CHECKING:
    from coord.planning.resolve import Resolved

_KEYS = {"pool": "resources.pool", "gpus": "resources.gpus", "comment": "comment"}


@click.command()
@click.argument("arguments", nargs=-1, type=click.Path(), metavar="[FILE] [KEY=VALUE]...")
@from_option("With no FILE, take that study's keys and data. Else start from its best, or TRIAL.")
@allow_code_option
@click.option("--detach", is_flag=True, help="Return at once, and let the study run on.")
@click.option("--retry", is_flag=True, help="Run the study's failed jobs again.")
@click.option("--replace", is_flag=True, help="Start over. The old results go to an archive.")
@click.option("--git-save", is_flag=True, help="Refuse a dirty tree, and run the commit's code.")
@click.option("--pool", help="Short for resources.pool=POOL.")
@click.option("--gpus", type=float, help="Short for resources.gpus=GPUS.")
@click.option("--comment", help="Short for comment=COMMENT.")
@click.option("--keep-scratch", is_flag=True, help="Keep each job's folder, in COORD_HOME/scratch.")
@json_option
def command(arguments: tuple[str, ...], source: str | None, detach: bool, **flags: Any) -> None:
    """Run a study and follow it.

    Run it again to attach, to resume, or to go on with a higher limit such as stop.seconds=600.
    """
    file, overrides = split_arguments(arguments, source)
    overrides += [f"{key}={flags[flag]}" for flag, key in _KEYS.items() if flags[flag] is not None]
    with activity.shown(), ExitStack() as early:
        resolved = _resolved(file, source, overrides, early, flags["allow_code"])
        if flags["keep_scratch"]:
            resolved = resolved.with_settings(keep_scratch=True)
            say("Jobs' folders stay in COORD_HOME/scratch, on the workers that run them.")
        options = {key: flags[key] for key in ("retry", "replace", "git_save")}
        following.run(resolved, flags["as_json"], detach, **options, when_held=early.close)


def _resolved(
    file: str | None, source: str | None, overrides: list[str], early: ExitStack, allow_code: bool
) -> "Resolved":
    if not source:
        from coord.local import head_start
        from coord.schema import specfile

        early.enter_context(head_start.given(study := specfile.load(str(file), overrides)))
    from coord.client import derive, finding, resolve, resolve_file

    if not source:
        return resolve_file(study)
    name, trial = finding.split_trial(source)
    with opened(name) as found:
        if file or trial is not None:
            start = found.signature + ("" if trial is None else f":{trial}")
            overrides = [f"search.start={start}", *overrides]
        return resolve(file, overrides) if file else derive.resolve(found, overrides, allow_code)
