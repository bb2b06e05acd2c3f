import click

from coord.cli.arguments import json_option, opened, study_argument
from coord.cli.output import print_json, print_table

COLUMNS = "trial", "fold", "budget", "state", "value", "rounds", "origin", "resumed_from", "attempt"


@click.command()
@study_argument()
@json_option
def command(study: str, as_json: bool) -> None:
    """List a study's jobs, in the order they were queued."""
    from coord.state import views

    with opened(study) as handle:
        rows = views.rows(handle.snapshot())
    if as_json:
        print_json(views.dumped(rows))
        return
    columns = list(COLUMNS)
    if all(row.fold is None for row in rows):
        columns.remove("fold")
    lines = []
    for row in rows:
        cells = [getattr(row, column) for column in columns]
        lines.append([*cells, row.error or row.config or "defaults"])
    print_table([*columns, "config or error"], lines)
