from contextlib import ExitStack
from pathlib import Path

import click

from coord.cli.arguments import json_option, opened, study_argument
from coord.cli.output import print_json, say


@click.command()
@study_argument(nargs=-1, required=True)
@click.option("--out", type=click.Path(path_type=Path), default="report.html", show_default=True)
@json_option
def command(study: tuple[str, ...], out: Path, as_json: bool) -> None:
    """Write one HTML file that works offline. Several studies give a comparison."""
    from coord.outputs.reports import page

    with ExitStack() as stack:
        handles = [stack.enter_context(opened(name)) for name in study]
        page.write([handle.subject() for handle in handles], out)
    say(f"Wrote {out}.")
    if as_json:
        print_json({"out": str(out), "studies": [handle.signature for handle in handles]})
