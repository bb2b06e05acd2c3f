from pathlib import Path
from typing import Any

import click

from coord.cli.output import json_option, print_json, print_table, say
from coord.errors import InputError

_INDEX: dict[str, Any] = {"type": click.IntRange(0), "metavar": "INDEX"}


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("patterns", nargs=-1, metavar="[PATTERN]...")
@click.option("--dry-run", is_flag=True, help="Show what would happen, and change nothing.")
@click.option("--init", is_flag=True, help="Register the new studies, and run none.")
@click.option("--cancel", is_flag=True, help="Cancel the studies that nothing else wants.")
@click.option("--clear", is_flag=True, help="Delete the studies and start them over. Asks first.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--retry", is_flag=True, help="Run failed and cancelled studies, and failed jobs.")
@click.option("--replace", is_flag=True, help="Start unfinished studies over.")
@click.option("--replace-done", is_flag=True, help="Start finished studies over too.")
@click.option("--git-save", is_flag=True, help="Refuse a dirty tree, and run the commit's code.")
@click.option(
    "--interval",
    type=click.FloatRange(0.1, 86_400),
    help="Seconds between tables. By default 1 on a terminal, else 10.",
)
@click.option("--no-monitoring", is_flag=True, help="Return at once, and let the studies run on.")
@click.option("--trim", **_INDEX, help="Compare all at as many jobs as this study has finished.")
@click.option("--trim-last", is_flag=True, help="Compare all at the progress of the last.")
@click.option("--folder", **_INDEX, help="Only print this study's folder.")
@click.option("--log", **_INDEX, help="Only print this study's log.")
@click.option("--tail", **_INDEX, help="Only follow this study's log.")
@json_option
def command(file: Path, patterns: tuple[str, ...], **flags: Any) -> None:
    """Run a base study with variations: start what is missing, and cancel what was removed.

    A PATTERN such as model=xgboost or 'seed=[01]' chooses studies, and '!PATTERN' leaves them out.
    """
    from dataclasses import fields

    from coord.cli import monitor
    from coord.grids import gridfile, steps, table
    from coord.local.link import Link
    from coord.planning import provenance

    _check(flags)
    grid = gridfile.load(file)
    for name in "trim", "folder", "log", "tail":
        if (flags[name] or 0) >= max(1, len(grid.members)):
            raise InputError(f"--{name}: the grid's last study is {len(grid.members) - 1}.")
    for note in grid.notes:
        say(note)
    options = steps.Options(**{field.name: flags[field.name] for field in fields(steps.Options)})
    if options.git_save:
        provenance.clean_tree(file.absolute().parent)
    with Link() as link:
        for name in "folder", "log", "tail":
            if flags[name] is not None and grid.members:
                monitor.show_one(link, grid.members[flags[name]], name, flags["as_json"])
                return
        planned = steps.plan(link, grid, patterns, options)
        watcher = monitor.Monitor(link, grid, planned, flags["trim"], flags["trim_last"])
        monitor.announce(planned, flags["dry_run"])
        follows = not any(flags[name] for name in ("dry_run", "init", "cancel", "no_monitoring"))
        if not flags["dry_run"]:
            doomed = sum(step.clears for step in planned.steps)
            if doomed and not flags["yes"]:
                _confirm(f"Delete {doomed} studies for good, with their results and models?")
            steps.commit(link, planned)
            if not options.init and not options.cancel:
                watcher.run(flags["interval"], follows)
        rows = watcher.rows()
    if flags["as_json"]:
        dropped = [{"study": study, "action": action} for study, action in planned.dropped.items()]
        print_json({"studies": rows, "removed": dropped})
    else:
        print_table(*table.cells(rows, with_action=True))
    for row in (failed := [row for row in rows if row["state"] == "failed"]):
        say(f"Study {row['index']} failed: {row['reason']} Fix it, then pass --retry.")
    if failed and follows:
        raise SystemExit(1)


def _check(flags: dict[str, Any]) -> None:
    actions = "init", "cancel", "retry"
    groups = [("folder", "log", "tail"), ("trim", "trim_last")]
    groups += [(*actions, "replace"), (*actions, "replace_done")]
    for group in groups:
        given = [name for name in group if flags[name] is not None and flags[name] is not False]
        if len(given) > 1:
            names = (f"--{name.replace('_', '-')}" for name in given)
            raise InputError(f"{' and '.join(names)} exclude each other. Pass one.")


def _confirm(question: str) -> None:
    try:
        is_sure = click.confirm(question, err=True)
    except click.Abort as abort:
        if isinstance(abort.__context__, KeyboardInterrupt):
            raise
        raise InputError("--clear: no answer came. Pass --yes to delete without asking.") from None
    if not is_sure:
        say("Nothing was changed.")
        raise SystemExit(1)
