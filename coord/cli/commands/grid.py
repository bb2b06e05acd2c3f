from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coord.cli import activity
from coord.cli.arguments import json_option
from coord.cli.output import print_json, print_table, say
from coord.errors import InputError

if TYPE_CHECKING:
    from coord.grids.gridfile import Grid
    from coord.grids.steps import Options, Plan
    from coord.local.link import Link

_INDEX: dict[str, Any] = {"type": click.IntRange(0), "metavar": "INDEX"}
_VIEWS = "folder", "log", "tail"  # Each shows one study, and changes nothing.
# Of each of these, one option at most may be given.
_EXCLUSIVE = (
    _VIEWS,
    ("trim", "trim_last"),
    ("init", "cancel", "retry", "replace"),
    ("init", "cancel", "retry", "replace_done"),
)


@dataclass(frozen=True)
class _Flags:
    dry_run: bool
    init: bool
    cancel: bool
    clear: bool
    yes: bool
    retry: bool
    replace: bool
    replace_done: bool
    git_save: bool
    interval: float | None
    no_monitoring: bool
    trim: int | None
    trim_last: bool
    folder: int | None
    log: int | None
    tail: int | None
    as_json: bool

    @property
    def follows(self) -> bool:
        """Whether the command waits for the studies to end."""
        return not (self.dry_run or self.init or self.cancel or self.no_monitoring)

    def given(self, names: tuple[str, ...]) -> list[str]:
        """Return those of the options that were given. An index may be 0, which equals False."""
        values = {name: getattr(self, name) for name in names}
        return [name for name, value in values.items() if value is not None and value is not False]

    def options(self) -> "Options":
        from coord.grids.steps import Options

        return Options(
            init=self.init,
            cancel=self.cancel,
            clear=self.clear,
            retry=self.retry,
            replace=self.replace,
            replace_done=self.replace_done,
            git_save=self.git_save,
        )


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
    help="Seconds between tables. By default 1 on a terminal, else 30 or at each change.",
)
@click.option("--no-monitoring", is_flag=True, help="Return at once, and let the studies run on.")
@click.option("--trim", **_INDEX, help="Compare all at as many jobs as this study has finished.")
@click.option("--trim-last", is_flag=True, help="Compare all at the progress of the last.")
@click.option("--folder", **_INDEX, help="Only print this study's folder.")
@click.option("--log", **_INDEX, help="Only print this study's log.")
@click.option("--tail", **_INDEX, help="Only follow this study's log.")
@json_option
def command(file: Path, patterns: tuple[str, ...], **options: Any) -> None:
    """Run a base study with variations: start what is missing, and cancel what was removed.

    A PATTERN such as model=xgboost or 'seed=[01]' chooses studies, and '!PATTERN' leaves them out.
    """
    from coord.cli import monitor
    from coord.grids import gridfile, steps
    from coord.local.link import Link
    from coord.planning import provenance

    flags = _Flags(**options)
    _check_exclusive(flags)
    with activity.shown():
        grid = gridfile.load(file)
    _check_indexes(flags, grid)
    for note in grid.notes:
        say(note)
    if flags.git_save:
        provenance.clean_tree(file.absolute().parent)
    views = flags.given(_VIEWS)
    with Link() as link:
        if views and grid.members:
            [view] = views
            monitor.show_one(link, grid.members[getattr(flags, view)], view, flags.as_json)
            return
        planned = steps.plan(link, grid, patterns, flags.options())
        rows = _run(link, grid, planned, flags)
    _report(rows, planned, flags)


def _check_exclusive(flags: _Flags) -> None:
    for group in _EXCLUSIVE:
        names = [f"--{name.replace('_', '-')}" for name in flags.given(group)]
        if len(names) > 1:
            raise InputError(f"{' and '.join(names)} exclude each other. Pass one.")


def _check_indexes(flags: _Flags, grid: "Grid") -> None:
    last = len(grid.members) - 1
    for name in flags.given(("trim", *_VIEWS)):
        if getattr(flags, name) > max(0, last):
            raise InputError(f"--{name}: the grid's last study is {last}.")


def _run(link: "Link", grid: "Grid", planned: "Plan", flags: _Flags) -> list[dict[str, Any]]:
    """Do what was planned, unless it is a dry run, and return a row for each study."""
    from coord.cli import monitor
    from coord.grids import steps

    watcher = monitor.Monitor(link, grid, planned, flags.trim, flags.trim_last)
    monitor.announce(planned, flags.dry_run)
    if flags.dry_run:
        return watcher.rows()
    doomed = [step for step in planned.steps if step.clears]
    if doomed and not flags.yes:
        _confirm(f"Delete {len(doomed)} studies for good, with their results and models?")
    steps.commit(link, planned)
    if not (flags.init or flags.cancel):
        watcher.run(flags.interval, flags.follows)
    return watcher.rows()


def _report(rows: list[dict[str, Any]], planned: "Plan", flags: _Flags) -> None:
    from coord.grids import table

    if flags.as_json:
        dropped = [{"study": study, "action": action} for study, action in planned.dropped.items()]
        print_json({"studies": rows, "removed": dropped})
    else:
        print_table(*table.cells(rows, with_action=True))
    failed = [row for row in rows if row["state"] == "failed"]
    for row in failed:
        say(f"Study {row['index']} failed: {row['reason']} Fix it, then pass --retry.")
    if failed and flags.follows:
        raise SystemExit(1)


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
