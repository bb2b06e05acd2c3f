from pathlib import Path

import click

from coord.cli.arguments import json_option, opened, study_argument
from coord.cli.output import print_json, say


@click.command()
@study_argument()
@click.option("--out", type=click.Path(path_type=Path), help="By default SIGNATURE.zip.")
@click.option("--spec", is_flag=True, help="Only a line of text to paste: no data, no results.")
@json_option
def command(study: str, out: Path | None, spec: bool, as_json: bool) -> None:
    """Write a study, with its data, results and models, to one archive."""
    from coord.base import memory
    from coord.sharing import paste
    from coord.storage.store import output

    text = None
    with opened(study) as exported:
        if spec:
            text = paste.dump(exported.snapshot())
        else:
            out = exported.export(out or f"{exported.signature}.zip")
    if text and out:
        with output(out) as file:
            file.write(f"{text}\n".encode())
    if out:
        size = memory.spelt(out.expanduser().stat().st_size)
        say(f"Wrote {out} ({size}). Restore it with `coord import {out}`.")
    if as_json:
        print_json({"study": exported.signature, "out": str(out) if out else None, "spec": text})
    elif not out:
        click.echo(text)
