import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coord.cli import activity
from coord.cli.output import json_option, print_json, say, typed
from coord.errors import InputError, quoted

if TYPE_CHECKING:
    from coord.data.readers.request import Request


@click.command()
@click.argument("table", type=click.Path(readable=False))
@click.argument("overrides", nargs=-1, metavar="[data.KEY=VALUE]...")
@click.option("--label", help="The column to predict. The last one by default.")
@click.option("--out", default="study.json", show_default=True, type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@json_option
def command(
    table: str, overrides: tuple[str, ...], label: str | None, out: Path, force: bool, as_json: bool
) -> None:
    """Write a study file for a table, and beside it a JSON Schema for editors."""
    with activity.shown():
        study = _write(table, overrides, label, out, force)
    if as_json:
        print_json(study)


def _write(
    table: str, overrides: tuple[str, ...], label: str | None, out: Path, force: bool
) -> dict[str, Any]:
    from coord.base import validation
    from coord.client import resolve
    from coord.data.readers.request import Request
    from coord.schema import json_schema, specfile
    from coord.schema.spec import Data
    from coord.storage.store import output

    keys = {key.removeprefix("data."): value for key, value in map(specfile.split, overrides)}
    keys = {key: value for key, value in keys.items() if value is not None}
    label = keys.pop("label", label)
    if out.exists() and not force:
        raise InputError(f"{out} exists. Choose another --out, or pass --force.")
    if label is None:
        request = Request(given=validation.parsed(Data, {"train": table, **keys}).format)
        last = _last_column(table, request)
        label = request.own_label or last
        why = "its own" if request.own_label else "the last column"
        say(f"Label: {quoted(label)}, {why}. Choose another with --label.")
    resolved = resolve({"data": {"train": table, "label": label, **keys}})
    is_path = os.path.exists(table) and not os.path.isabs(table)
    train = os.path.relpath(table, out.parent) if is_path else table
    chosen = resolved.dataset.chosen if resolved.dataset else {}
    study: dict[str, Any] = {
        "name": _name(table, label, out),
        "data": {"train": train, "label": label, **keys, **chosen},
        "task": resolved.dataset and resolved.dataset.task,
        "metric": resolved.plan.metric,
        "stop": {"seconds": 120},
    }
    if resolved.dataset and resolved.dataset.parts:  # With them, it would be encoded again.
        del study["task"], study["metric"]
    if is_file := out.is_file() or not out.exists():  # And not a pipe.
        study = {specfile.POINTER: f"./{json_schema.FILE}"} | study
    text = json.dumps(study, indent=2, ensure_ascii=False) + "\n"
    if out.suffix == ".toml":
        raise InputError(f"{out}: `coord init` writes JSON. End the name in .json.")
    with output(out) as file:
        file.write(text.encode())
        if is_file:
            with output(out.with_name(json_schema.FILE)) as beside:
                beside.write(json_schema.text().encode())
    for note in resolved.notes:
        say(note)
    say(f"Wrote {out}. Run it with `{typed('submit', out)}`.")
    return study


def _last_column(table: str, request: "Request") -> str:
    from coord.data import tables
    from coord.data.large import sizing, sources
    from coord.data.readers import formats, sparse

    if sparse.is_wide(table, Path(), request.given):
        request.own_label = formats.LABEL
        return formats.LABEL
    if (found := sources.listed(table, Path())) and sizing.are_large(found):
        return found[0].column_names(request)[-1]
    return str(tables.read(table, request=request).column_names[-1])


def _name(table: str, label: str, out: Path) -> str:
    """The file's, unless that says nothing. Then the label's, after the table's if it has one."""
    if out.stem != "study":
        return out.stem
    stem = Path(table.rpartition(":")[2]).name.partition(".")[0]
    return label if stem in ("", "train", label) else f"{stem}-{label}"
