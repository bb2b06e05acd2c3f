from typing import Any

import click

from coord.cli.arguments import json_option
from coord.cli.output import print_json, print_table, say
from coord.errors import InputError


@click.command()
@click.argument("suite", required=False, type=click.Path())
@click.option("--out", help="The run's folder. By default the suite's `out`, or a new one.")
@click.option("--export", metavar="URL", help="Copy the artifacts to this fsspec path.")
@click.option("--replace", is_flag=True, help="Search again where a study has finished before.")
@click.option("--compare", nargs=2, metavar="A B", help="Set two runs' folders side by side.")
@json_option
def command(
    suite: str | None,
    out: str | None,
    export: str | None,
    replace: bool,
    compare: tuple[str, str] | None,
    as_json: bool,
) -> None:
    """Run a suite of experiments, and profile each phase."""
    from coord.suites import results, running

    if bool(suite) == bool(compare):
        raise InputError("Name either a suite's file, or two runs with --compare A B.")
    if compare:
        first, second = map(results.Run.load, compare)
        rows = results.side_by_side(first, second)
        if as_json:
            print_json(rows)
        else:
            _print(rows)
        return
    run = running.bench(str(suite), out, export, replace, tell=say)
    if as_json:
        print_json(run.model_dump())
    else:
        _print(run.rows())
    say(f"The artifacts are in {run.folder}.")
    if run.export_error:
        say(f"{run.export_error} They are kept here.")
    if run.export_error or any(outcome.error for outcome in run.experiments):
        raise SystemExit(1)


def _print(rows: list[dict[str, Any]]) -> None:
    """Print a table without the columns that are empty."""
    names = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    header = [name.replace("_", " ") for name in names]
    print_table(header, ([row[name] for name in names] for row in rows))
