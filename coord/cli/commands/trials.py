import click

from coord.cli.output import json_option, opened, print_json, print_table, study_argument

SHOWN = "trial", "fold", "budget", "state", "value", "rounds", "origin", "resumed_from", "attempt"


@click.command()
@study_argument()
@json_option
def command(study: str, as_json: bool) -> None:
    """List a study's jobs, in the order they were queued."""
    from coord.state import views

    with opened(study) as found:
        rows = views.rows(found.snapshot())
    if as_json:
        print_json(views.dumped(rows))
        return
    has_folds = any(row.fold is not None for row in rows)
    shown = [name for name in SHOWN if name != "fold" or has_folds]
    lines = ([*map(vars(row).get, shown), row.error or row.config or "defaults"] for row in rows)
    print_table([*shown, "config or error"], lines)
