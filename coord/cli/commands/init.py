"""`coord init`: write a study file for a table."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coord.cli import activity
from coord.cli.arguments import json_option
from coord.cli.output import print_json, say, typed
from coord.errors import InputError, quoted

if TYPE_CHECKING:
    from coord.planning.resolve import Resolved

SECONDS = 120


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
        from coord.client import resolve

        keys = _data_keys(overrides)
        label = keys.pop("label", label)
        if out.exists() and not force:
            raise InputError(f"{out} exists. Choose another --out, or pass --force.")
        if label is None:
            label = _default_label(table, keys)
        data = {"train": table, "label": label, **keys}
        resolved = resolve({"data": data})
        study = _write(_study(table, data, resolved, out), out)
        for note in resolved.notes:
            say(note)
        say(f"Wrote {out}. Run it with `{typed('submit', out)}`.")
    if as_json:
        print_json(study)


def _data_keys(overrides: tuple[str, ...]) -> dict[str, Any]:
    from coord.schema import specfile

    keys = {key.removeprefix("data."): value for key, value in map(specfile.split, overrides)}
    return {key: value for key, value in keys.items() if value is not None}


def _default_label(table: str, keys: dict[str, Any]) -> str:
    """Choose the label that the table's format names, or else its last column, and say so."""
    from coord.base import validation
    from coord.data import dataset
    from coord.data.readers.request import Request
    from coord.schema.spec import Data

    request = Request(given=validation.parsed(Data, {"train": table, **keys}).format)
    last = dataset.last_column(table, request)
    label = request.own_label or last
    reason = "its own" if request.own_label else "the last column"
    say(f"Label: {quoted(label)}, {reason}. Choose another with --label.")
    return label


def _study(table: str, data: dict[str, Any], resolved: "Resolved", out: Path) -> dict[str, Any]:
    """Return the keys to write: those that were given, and what coord made of the table."""
    dataset = resolved.dataset
    assert dataset
    data = data | dataset.chosen
    is_relative_path = os.path.exists(table) and not os.path.isabs(table)
    if is_relative_path and data["train"] == table:
        data["train"] = os.path.relpath(table, out.parent)
    return {
        "name": _name(table, data["label"], out),
        "data": data,
        **dataset.keys_to_pin(resolved.plan.metric),
        "stop": {"seconds": SECONDS},
    }


def _name(table: str, label: str, out: Path) -> str:
    """Name the study for its file, or if that says nothing, for its table and its label."""
    if out.stem != "study":
        return out.stem
    file_name = Path(table.rpartition(":")[2]).name
    stem = file_name.partition(".")[0]
    return label if stem in ("", "train", label) else f"{stem}-{label}"


def _write(study: dict[str, Any], out: Path) -> dict[str, Any]:
    """Write the study, and return it as it was written. A pipe gets no schema."""
    from coord.schema import json_schema, specfile
    from coord.storage.store import output

    if out.suffix == ".toml":
        raise InputError(f"{out}: `coord init` writes JSON. End the name in .json.")
    is_file = out.is_file() or not out.exists()
    if is_file:
        study = {specfile.POINTER: f"./{json_schema.FILE}"} | study
    text = json.dumps(study, indent=2, ensure_ascii=False) + "\n"
    with output(out) as file:
        file.write(text.encode())
        if is_file:
            with output(out.with_name(json_schema.FILE)) as schema_file:
                schema_file.write(json_schema.text().encode())
    return study
