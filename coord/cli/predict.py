import csv
import io
from pathlib import Path

import click

from coord.cli.output import json_option, print_json, say
from coord.errors import InputError


@click.command()
@click.argument("study")
@click.argument("file")
@click.option("--out", type=click.Path(path_type=Path), help="CSV or .parquet. Else CSV to stdout.")
@json_option
def command(study: str, file: str, out: Path | None, as_json: bool) -> None:
    """Predict each row of a table with a study's best model.

    STUDY may also be a study folder, which needs no Redis.
    """
    import pyarrow as pa
    from pyarrow import parquet

    from coord import model
    from coord.store import write_atomically

    if out and out.exists() and Path(file).exists() and out.samefile(file):
        raise InputError(f"--out: {out} is the table itself. Choose another name.")
    if (Path(study) / model.CARD).is_file():
        best = model.load_model(study)
    else:
        from coord import client

        with client.opened(study) as found:
            best = found.model()
    as_parquet = out is not None and out.suffix == ".parquet"
    table = best.predict_table(file, as_spelt=not as_parquet and (bool(out) or not as_json))
    if as_parquet:
        sink = pa.BufferOutputStream()
        parquet.write_table(table, sink)
        content = bytes(sink.getvalue())
    else:
        text = io.StringIO()
        rows = zip(*table.to_pydict().values(), strict=True)
        csv.writer(text, lineterminator="\n").writerows([table.column_names, *rows])
        content = text.getvalue().encode()
    if out is None:
        print_json(table.to_pylist()) if as_json else click.echo(content, nl=False)
        return
    try:
        if out.suffix == ".gz":
            content = pa.compress(content, "gzip", asbytes=True)
        if out.exists() and not out.is_file():  # A pipe or a device must not be replaced.
            out.write_bytes(content)
        else:
            write_atomically(out.resolve(), content)
    except OSError as error:
        raise InputError(f"--out: cannot write {out}: {error.strerror}. Choose another.") from None
    say(f"Wrote {len(table):,} predictions to {out}.")
    if as_json:
        print_json({"out": str(out), "rows": len(table)})
