from pathlib import Path

import click

from coord.cli.arguments import json_option, opened, study_argument
from coord.cli.output import print_json, say


@click.command()
@study_argument()
@click.option("--format", "kind", required=True, type=click.Choice(["onnx", "mlflow", "python"]))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A file or a folder.")
@click.option("--rows", type=click.Path(readable=False), help="A table to check the package on.")
@click.option("--interval", type=float, help="Give an ONNX graph lower and upper, for this share.")
@json_option
def command(
    study: str, kind: str, out: Path, rows: str | None, interval: float | None, as_json: bool
) -> None:
    """Write a study's model in a form that runs without coord.

    The package is checked against `predict`, on the study's own rows unless you give --rows.
    """
    from coord.shipping import packaging

    with opened(study) as chosen_study:
        path, checked_rows = packaging.package(chosen_study, kind, out, rows, interval)
    say(f"Wrote {path}. It gives what `predict` does on {checked_rows:,} rows.")
    if as_json:
        print_json({"out": str(path), "format": kind, "checked_rows": checked_rows})
