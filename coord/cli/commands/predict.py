import csv
import gzip
import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from coord.base import sheets
from coord.cli import activity
from coord.cli.output import json_option, opened, print_json, say, study_argument, written
from coord.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa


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
    from coord import model
    from coord.state import views
    from coord.storage.store import output

    out = Path(target) if target else None
    if out and out.exists() and Path(file).exists() and out.samefile(file):
        raise InputError(f"--out: {out} is the table itself. Choose another name.")
    spelt, allow_code = written(flags["overrides"]), flags["allow_code"]
    if (Path(study) / model.CARD).is_file():
        best, home = model.load_model(study, allow_code), Path(study)
    else:
        with opened(study) as found:
            best, home = found.model(allow_code), views.folder(found.signature)
    suffix = out.suffix if out else ".json" if as_json else ".csv"
    is_typed = suffix == ".parquet" or (as_json and not out)
    options = {key: flags[key] for key in ("threshold", "interval", "explain", "keep")}
    if out and _is_folder(str(target), file):
        from coord.client.pool import predicting

        with activity.shown("Predicting"):
            rows = predicting.predict(best, home, file, out, spelt, options, flags["pool"])
        return _done(rows, out, as_json)
    batches = best.predict_batches(file, not is_typed, spelt, **options)
    batches = chain([next(batches)], batches)  # Most errors come before anything is written.
    with output(out) if out else nullcontext(sys.stdout.buffer) as sink:
        if suffix == ".gz":
            with gzip.GzipFile("", "wb", 6, sink) as packed:
                rows = _csv(batches, packed)  # type: ignore[arg-type]
        else:
            write = _parquet if suffix == ".parquet" else _json if is_typed else _csv
            rows = write(batches, sink)
    return _done(rows, out, as_json) if out else None


def _is_folder(out: str, table: str) -> bool:
    if out.endswith("/") or Path(out).is_dir():
        return True
    if Path(out).suffix or Path(out).exists() or Path(table).is_file():
        return False
    from coord.client.pool import predicting

    return predicting.is_large(table)


def _done(rows: int, out: Path, as_json: bool) -> None:
    say(f"Wrote {rows:,} predictions to {out}.")
    if as_json:
        print_json({"out": str(out), "rows": rows})


def _csv(batches: Iterator["pa.Table"], sink: IO[bytes]) -> int:
    count = 0
    for place, batch in enumerate(batches):
        text, count = io.StringIO(), count + len(batch)
        rows = zip(*map(_cells, batch.columns), strict=True)
        header = list(map(_text, batch.column_names))
        csv.writer(text, lineterminator="\n").writerows(chain([header][place:], rows))
        sink.write(text.getvalue().encode())
    return count


def _cells(column: "pa.ChunkedArray") -> list[Any]:
    cells = column.to_pylist()
    return [cell and _text(cell) for cell in cells] if column.type == "string" else cells


@lru_cache(4096)
def _text(label: str) -> str:
    """A class such as -1 or +, which no spreadsheet would run, stays as it is."""
    return label if re.fullmatch(r"[-+]?[\d.,]*|[-+]+", label) else sheets.cell(label)


def _parquet(batches: Iterator["pa.Table"], sink: IO[bytes]) -> int:
    from coord.shipping import bulk

    return bulk.write(batches, sink)


def _json(batches: Iterator["pa.Table"], sink: IO[bytes]) -> int:
    count = 0
    sink.write(b"[")
    for count, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
        sink.write(f"{',' * (count > 1)}\n  {json.dumps(row, default=str)}".encode())
    sink.write(b"\n]\n")
    return count
