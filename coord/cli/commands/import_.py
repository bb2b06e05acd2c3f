import sys

import click

from coord.cli.arguments import json_option
from coord.cli.output import print_summary, say


@click.command()
@click.argument("file", type=click.Path())
@click.option("--replace", is_flag=True, help="Set aside a study that has the same signature.")
@json_option
def command(file: str, replace: bool, as_json: bool) -> None:
    """Restore an exported study. It runs nothing.

    FILE may also be the text of `export --spec`, or - to read that from stdin.
    """
    from coord.base import limits
    from coord.client.importing import import_study
    from coord.local.link import Link

    source = sys.stdin.read(limits.STUDY_BYTES) if file == "-" else file
    with Link():  # One start of the local Redis serves both steps.
        study = import_study(source, replace)
        summary = study.overview()
        plan = study.snapshot().plan
    print_summary(summary, as_json)
    say(f"Go on with `coord submit --from {study.signature}`, and any higher limit.")
    if plan.runs_code:
        say("That runs its author's code, and needs --allow-code. Read its study.json first.")
