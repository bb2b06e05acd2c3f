import click

from coord.cli.output import json_option, opened, print_json, print_table, say, study_argument
from coord.errors import CoordError


@click.command()
@study_argument()
@json_option
def command(study: str, as_json: bool) -> None:
    """Show a study's best configuration."""

    with opened(study) as found:
        summary = found.overview()
    if not (best := summary.best):
        raise CoordError(f"Study {summary.study} is {summary.state}, and has no result.")
    if as_json:
        print_json(vars(best))
        return
    about = [("trial", best.trial), ("budget", best.budget)]
    about += [("rounds", best.rounds)] if best.rounds else []
    print_table(None, [(summary.metric, best.value), *about, *best.config.items()])
    if summary.ensemble:
        say(f"The {summary.metric} is the whole model's. The trial is its heaviest member.")
