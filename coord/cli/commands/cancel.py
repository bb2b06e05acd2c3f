import click

from coord.cli.output import json_option, opened, print_json, say, study_argument


@click.command()
@study_argument()
@json_option
def command(study: str, as_json: bool) -> None:
    """Stop a study and its running jobs. Its results stay."""

    with opened(study) as found:
        found.cancel()
        summary = found.overview()
    say(f"Study {summary.study} is {summary.state}.")
    if as_json:
        print_json(summary.model_dump())
