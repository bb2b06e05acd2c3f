import click

from coord.cli.output import json_option, plain, print_json, print_table


@click.command()
@click.argument("file")
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@json_option
def command(file: str, overrides: tuple[str, ...], as_json: bool) -> None:
    """Validate a study and show what coord understood."""
    import numpy as np

    from coord.resolve import resolve

    resolved = resolve(file, overrides)
    plan, data = resolved.plan, resolved.dataset
    columns = [
        {
            "name": column.name,
            "type": column.cells if column.categories is None else "category",
            "categories": None if column.categories is None else len(column.categories),
            "missing": int(np.isnan(values).sum()),
        }
        for column, values in (
            zip(data.encoding.features, data.train.x.T, strict=True) if data else ()
        )
    ]
    found = {
        "study": plan.signature(),
        "task": data.task if data else None,
        "metric": plan.metric,
        "direction": plan.direction,
        "search": plan.search.model_dump(exclude_none=True),
        "stop": resolved.settings.stop.model_dump(exclude_none=True),
        "space": list(plan.space),
    }
    if as_json:
        print_json({**found, "columns": columns, "notes": resolved.notes})
        return
    click.echo("\n".join(map(plain, [f"{file} is valid.", *resolved.notes])) + "\n")
    rows = [(key, found[key]) for key in ("study", "search", "stop")]
    print_table(None, [*rows, ("space", ", ".join(plan.space))])
    if columns:
        click.echo()
        print_table(["column", "type", "categories", "missing"], [[*c.values()] for c in columns])
