from typing import Any

import click

from coord.cli import summary
from coord.cli.arguments import json_option, opened, study_argument
from coord.cli.output import print_json, print_table, say
from coord.errors import CoordError


@click.command()
@study_argument()
@json_option
def command(study: str, as_json: bool) -> None:
    """Show a study's best configuration."""
    with opened(study) as handle:
        info = handle.overview()
    best = info.best
    if not best:
        raise CoordError(f"Study {info.study} is {info.state}, and has no result.")
    if as_json:
        print_json(vars(best))
        return
    rows: list[tuple[str, Any]] = [
        (info.metric, best.value),
        ("trial", best.trial),
        ("budget", best.budget),
    ]
    if best.rounds:
        rows.append(("rounds", best.rounds))
    print_table(None, [*rows, *best.config.items()])
    if len(summary.members(info)) > 1:
        say(f"The {info.metric} is the whole model's. The trial is its heaviest member.")
