from typing import TYPE_CHECKING, Any

import click

from coord.cli import activity
from coord.cli.output import json_option, plain, print_json, print_table

if TYPE_CHECKING:
    from coord.data.encoded_data import Dataset

MOST_CLASSES_SHOWN = 30


@click.command()
@click.argument("file", type=click.Path(readable=False))
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@json_option
def command(file: str, overrides: tuple[str, ...], as_json: bool) -> None:
    """Validate a study and show what coord understood."""
    with activity.shown():
        from coord.base import memory
        from coord.client import resolve
        from coord.planning import footprint
        from coord.schema.plan import TrainingPlan

        resolved = resolve(file, overrides)
    plan, data = resolved.plan, resolved.dataset
    found: dict[str, Any] = {
        "study": plan.signature(),
        "task": data.task if data else None,
        "metric": plan.metric,
        "direction": plan.direction,
        "search": plan.search.model_dump(exclude_none=True),
        "stop": resolved.settings.stop.model_dump(exclude_none=True),
        "space": list(plan.space),
        "columns": [],
        "notes": resolved.notes,
        "warnings": [note for note in resolved.notes if note.is_warning],
    }
    if data and isinstance(plan, TrainingPlan):
        needed = footprint.per_slot(
            plan.training, data, resolved.study.spec.is_blend, plan.portfolio
        )
        found |= _about(data, resolved.study.spec.is_blend) | {"memory_bytes": round(needed)}
    if as_json:
        print_json(found)
        return
    click.echo("\n".join(map(plain, [f"{file} is valid.", *resolved.notes])) + "\n")
    rows = [(key, found[key]) for key in ("study", "search", "stop")]
    rows.append(("space", ", ".join(plan.space)))
    if not data:
        print_table(None, rows)
        return
    rows += [("rows", found["rows"]), ("split", found["split"])]
    print_table(None, [*rows, ("memory", f"about {memory.spelt(found['memory_bytes'])} a slot")])
    if periods := found["periods"]:
        click.echo()
        header = ["fold", *(key.replace("_", " ") for key in periods[0])]
        print_table(header, [[number, *one.values()] for number, one in enumerate(periods, 1)])
    if classes := found["classes"]:
        click.echo()
        shares = [
            [name, *(f"{n:,} ({n / found['rows'][part]:.1%})" for part, n in counts.items())]
            for name, counts in classes.items()
        ]
        print_table(["class", *found["rows"]], shares[:MOST_CLASSES_SHOWN])
        if len(shares) > MOST_CLASSES_SHOWN:
            click.echo(f"and {len(shares) - MOST_CLASSES_SHOWN} more, which --json lists")
    if columns := found["columns"]:  # A sparse table lists none.
        click.echo()
        print_table(list(columns[0]), [[*column.values()] for column in columns])


def _about(data: "Dataset", is_blend: bool) -> dict[str, Any]:
    """Missing cells are counted over all of train's file, the held-out rows too."""
    import numpy as np

    from coord.boosters import folds

    sets = {"train": data.train, **data.valid, **({"test": data.test} if data.test else {})}
    if is_blend and (fold := data.train.fold) is not None:  # As its first fold has them.
        sets["train"] = folds.trained_on(data.train.labels(), 0, data.ordered, data.spans)
        sets[next(iter(data.valid))] = data.train.labels().take(fold == 0)
    cells = () if data.train.is_sparse else data.train.x.T
    columns = [
        {
            "name": column.title,
            "type": column.kind,
            "categories": None if column.categories is None else len(column.categories),
            "missing": data.gaps.get(column.name, int(np.isnan(values).sum())),
        }
        for column, values in zip(data.encoding.features, cells, strict=True)
    ]
    classes = {
        name: {part: int((rows.y == code).sum()) for part, rows in sets.items()}
        for code, name in enumerate(data.encoding.label.categories or ())
    }
    rows = {part: len(rows.y) for part, rows in sets.items()}
    if counts := data.class_counts:
        rows = {part: sum(each) for part, each in counts.items()}
        classes = {
            name: {p: n[code] for p, n in counts.items()} for code, name in enumerate(classes)
        }
    found = {"columns": columns, "rows": rows, "classes": classes, "split": data.split}
    return found | {"periods": data.periods}
