import click

from coord.cli.arguments import json_option, opened, study_argument
from coord.cli.output import print_json, say


@click.command()
@study_argument()
@json_option
def command(study: str, as_json: bool) -> None:
    """Stop a study and its running jobs. Its results stay."""
    with opened(study) as handle:
        handle.cancel()
        summary = handle.overview()
    say(f"Study {summary.study} is {summary.state}.")
    if as_json:
        print_json(summary.model_dump())
