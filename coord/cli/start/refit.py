import click

from coord.cli import activity
from coord.cli.output import json_option, opened, study_argument
from coord.cli.start import following


@click.command()
@study_argument()
@click.argument("file", type=click.Path(readable=False))
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@json_option
def command(study: str, file: str, overrides: tuple[str, ...], as_json: bool) -> None:
    """Train a study's members on a new table, with no search.

    That is a new study, which takes over the name unless you give name=NEW.
    """
    with activity.shown(), opened(study) as found:
        from coord.client import derive

        resolved = derive.refitted(found, file, overrides)
    following.run(resolved, as_json=as_json)
