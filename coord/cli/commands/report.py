from contextlib import ExitStack
from pathlib import Path

import click

from coord.cli.output import json_option, opened, print_json, say, study_argument


@click.command()
@study_argument(nargs=-1, required=True)
@click.option("--out", type=click.Path(path_type=Path), default="report.html", show_default=True)
@json_option
def command(study: tuple[str, ...], out: Path, as_json: bool) -> None:
    """Write one HTML file that works offline. Several studies give a comparison."""
    from coord.outputs.reports import page

    with ExitStack() as stack:
        found = [stack.enter_context(opened(one)) for one in study]
        page.write([one.subject() for one in found], out)
    say(f"Wrote {out}.")
    if as_json:
        print_json({"out": str(out), "studies": [one.signature for one in found]})
