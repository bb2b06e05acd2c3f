"""`coord predict`: write a model's predictions for a table."""

import csv
import gzip
import io
import json
import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from coord.base import progress, sheets
from coord.cli import activity
from coord.cli.arguments import json_option, model_and_its_folder, study_argument, written
from coord.cli.output import print_json, say
from coord.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa


GZIP_LEVEL = 6


@click.command()
@study_argument()
@click.argument("file", type=click.Path(readable=False))
@click.argument("overrides", nargs=-1, metavar="[data.KEY=VALUE]...")
@click.option("--out", "target", type=click.Path(), help="CSV, .parquet or FOLDER/. Else stdout.")
@click.option("--pool", default="cpu", show_default=True, help="Where a large folder is predicted.")
@click.option("--threshold", type=float, help="Call a row positive above this probability.")
@click.option("--interval", type=float, help="Add lower and upper, which hold this share: 0.9.")
@click.option("--explain", is_flag=True, help="Add base, and each column's contribution.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Carry it through. May be repeated.")
@click.option("--allow-code", is_flag=True, help="Run a preprocessor that was fitted elsewhere.")
@json_option
def command(study: str, file: str, target: str | None, as_json: bool, **flags: Any) -> None:
    """Predict each row of a table with a study's best model.

    STUDY may also be a study folder, which needs no Redis. Keys such as data.dates=day-first
    settle what FILE leaves in doubt.
    """
    from coord.storage.store import output

    out = Path(target) if target else None
    if out and out.exists() and Path(file).exists() and out.samefile(file):
        raise InputError(f"--out: {out} is the table itself. Choose another name.")
    spelling = written(flags["overrides"])
    model, home = model_and_its_folder(study, flags["allow_code"])
    options = {key: flags[key] for key in ("threshold", "interval", "explain", "keep")}

    def batches(as_text: bool) -> Iterator["pa.Table"]:
        rest = model.predict_batches(file, as_text, spelling, **options)
        first = next(rest)  # So that most errors come before anything is written.
        return _counted(chain([first], rest))

    if not out:
        write = _write_json if as_json else _write_csv
        write(batches(as_text=not as_json), sys.stdout.buffer)
        return
    if _is_folder(str(target), file):
        from coord.client import bulk_prediction

        with activity.shown("Predicting"):
            rows = bulk_prediction.predict(model, home, file, out, spelling, options, flags["pool"])
    else:
        with activity.shown("Predicting"):
            predictions = batches(as_text=out.suffix != ".parquet")
            with output(out) as sink:
                rows = _write_file(predictions, sink, out.suffix)
    say(f"Wrote {rows:,} predictions to {out}.")
    if as_json:
        print_json({"out": str(out), "rows": rows})


def _counted(batches: Iterator["pa.Table"]) -> Iterator["pa.Table"]:
    """Yield the batches, and show how many rows are done."""
    rows = 0
    with progress.step("Predicting") as step:
        for batch in batches:
            yield batch
            rows += len(batch)
            step.title = f"Predicting: {rows:,} rows are done"


def _is_folder(out: str, table: str) -> bool:
    """Say whether `out` is to be a folder. For a large table of many files, it needs no slash."""
    if out.endswith("/") or Path(out).is_dir():
        return True
    if Path(out).suffix or Path(out).exists() or Path(table).is_file():
        return False
    from coord.client import bulk_prediction

    return bulk_prediction.needs_the_pool(table)


def _write_file(batches: Iterator["pa.Table"], sink: IO[bytes], suffix: str) -> int:
    """Write the batches in the format that the suffix names, and return their rows."""
    if suffix == ".parquet":
        from coord.shipping import bulk

        return bulk.write_parquet(batches, sink)
    if suffix == ".gz":
        with gzip.GzipFile("", "wb", GZIP_LEVEL, sink) as packed:
            return _write_csv(batches, packed)  # type: ignore[arg-type]
    return _write_csv(batches, sink)


def _write_csv(batches: Iterator["pa.Table"], sink: IO[bytes]) -> int:
    rows = 0
    for place, batch in enumerate(batches):
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        if place == 0:
            writer.writerow(map(_safe_text, batch.column_names))
        writer.writerows(zip(*map(_cells, batch.columns), strict=True))
        sink.write(text.getvalue().encode())
        rows += len(batch)
    return rows


def _cells(column: "pa.ChunkedArray") -> list[Any]:
    cells: list[Any] = column.to_pylist()
    if column.type != "string":
        return cells
    return [_safe_text(cell) if cell else cell for cell in cells]


@lru_cache(4096)
def _safe_text(text: str) -> str:
    """Return text that no spreadsheet would run. A class such as -1 or + stays as it is."""
    is_harmless = re.fullmatch(r"[-+]?[\d.,]*|[-+]+", text)
    return text if is_harmless else sheets.cell(text)


def _write_json(batches: Iterator["pa.Table"], sink: IO[bytes]) -> int:
    rows = 0
    sink.write(b"[")
    for batch in batches:
        for row in batch.to_pylist():
            comma = "," if rows else ""
            sink.write(f"{comma}\n  {json.dumps(row, default=str)}".encode())
            rows += 1
    sink.write(b"\n]\n")
    return rows
