"""`coord check`: validate a study, and show what coord understood."""

from typing import TYPE_CHECKING, Any

import click

from coord.cli import activity
from coord.cli.activity import plain
from coord.cli.arguments import json_option
from coord.cli.output import print_json, print_table

if TYPE_CHECKING:
    from coord.planning.resolve import Resolved

MOST_CLASSES_SHOWN = 30

Report = dict[str, Any]  # What --json prints.


@click.command()
@click.argument("file", type=click.Path(readable=False))
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@json_option
def command(file: str, overrides: tuple[str, ...], as_json: bool) -> None:
    """Validate a study and show what coord understood."""
    with activity.shown():
        from coord.client import resolve

        resolved = resolve(file, overrides)
    report = _study_report(resolved) | _data_report(resolved)
    if as_json:
        print_json(report)
        return
    click.echo("\n".join(map(plain, [f"{file} is valid.", *resolved.notes])) + "\n")
    _print_summary(report)
    if report.get("periods"):
        _print_periods(report["periods"])
    if report.get("classes"):
        _print_classes(report["classes"], report["rows"])
    columns = report["columns"]
    if columns:
        click.echo()
        print_table(list(columns[0]), [list(column.values()) for column in columns])


def _study_report(resolved: "Resolved") -> Report:
    plan = resolved.plan
    return {
        "study": plan.signature(),
        "task": resolved.dataset.task if resolved.dataset else None,
        "metric": plan.metric,
        "direction": plan.direction,
        "search": plan.search.model_dump(exclude_none=True),
        "stop": resolved.settings.stop.model_dump(exclude_none=True),
        "space": list(plan.space),
        "columns": [],
        "notes": resolved.notes,
        "warnings": [note for note in resolved.notes if note.is_warning],
    }


def _data_report(resolved: "Resolved") -> Report:
    from coord.data import overview
    from coord.planning import blend_choice, footprint
    from coord.schema.plan import TrainingPlan

    plan, data = resolved.plan, resolved.dataset
    if not data or not isinstance(plan, TrainingPlan):
        return {}
    prefers_folds = blend_choice.is_blend(resolved.study.spec)
    needed = footprint.per_slot(plan, data)
    return {
        **overview.of(data, by_first_fold=prefers_folds).model_dump(),
        "split": data.split,
        "periods": data.periods,
        "memory_bytes": round(needed),
    }


def _print_summary(report: Report) -> None:
    from coord.base import memory

    lines = [(key, report[key]) for key in ("study", "search", "stop")]
    lines.append(("space", ", ".join(report["space"])))
    if "rows" in report:
        lines.append(("rows", report["rows"]))
        lines.append(("split", report["split"]))
        lines.append(("memory", f"about {memory.spelt(report['memory_bytes'])} a slot"))
    print_table(None, lines)


def _print_periods(periods: list[dict[str, Any]]) -> None:
    header = ["fold", *(key.replace("_", " ") for key in periods[0])]
    click.echo()
    print_table(header, [[fold, *period.values()] for fold, period in enumerate(periods, 1)])


def _print_classes(classes: dict[str, dict[str, int]], rows: dict[str, int]) -> None:
    lines = []
    for label, counts in list(classes.items())[:MOST_CLASSES_SHOWN]:
        shares = [f"{count:,} ({count / rows[name]:.1%})" for name, count in counts.items()]
        lines.append([label, *shares])
    click.echo()
    print_table(["class", *rows], lines)
    if len(classes) > MOST_CLASSES_SHOWN:
        click.echo(f"and {len(classes) - MOST_CLASSES_SHOWN} more, which --json lists")
