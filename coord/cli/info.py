import click

from coord.cli.output import json_option, print_json, print_summary


@click.command()
@click.argument("study")
@json_option
def command(study: str, as_json: bool) -> None:
    """Show a study's state, best result and folder."""
    from coord import client

    with client.opened(study) as found:
        info = found.info()
    (print_json if as_json else print_summary)(info)
