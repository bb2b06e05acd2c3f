import click

from coord.cli import activity
from coord.cli.output import json_option, opened, study_argument
from coord.cli.start import following
from coord.cli.start.sources import allow_code_option


@click.command()
@study_argument()
@click.argument("file", type=click.Path(readable=False))
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@allow_code_option
@json_option
def command(
    study: str, file: str, overrides: tuple[str, ...], allow_code: bool, as_json: bool
) -> None:
    """Train a study's members on a new table, with no search.

    That is a new study, which takes over the name unless you give name=NEW.
    """
    with activity.shown(), opened(study) as found:
        from coord.client import refitting

        resolved = refitting.resolve(found, file, overrides, allow_code)
    following.run(resolved, as_json=as_json)
