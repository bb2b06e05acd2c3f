from pathlib import Path

import click

from coord.cli.output import json_option, opened, print_json, say, study_argument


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

    with opened(study) as found:
        text = paste.dump(found.snapshot()) if spec else None
        if text and out:
            with output(out) as file:
                file.write(f"{text}\n".encode())
        elif not text:
            out = found.export(out or f"{found.signature}.zip")
    if out:
        size = memory.spelt(out.expanduser().stat().st_size)
        say(f"Wrote {out} ({size}). Restore it with `coord import {out}`.")
    if as_json:
        print_json({"study": found.signature, "out": out and str(out), "spec": text})
    elif not out:
        click.echo(text)
