import re
from typing import TYPE_CHECKING

import click

from coord.cli.arguments import complete_study, json_option
from coord.cli.output import print_json, print_table, say
from coord.errors import InputError, quoted

if TYPE_CHECKING:
    from coord.client.retention import Removal

_AGE = re.compile(r"(?P<count>[0-9]+(?:\.[0-9]+)?) ?(?P<unit>[smhdw]?)")
_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}


@click.command()
@click.argument("studies", nargs=-1, metavar="[STUDY]...", shell_complete=complete_study)
@click.option("--older-than", metavar="AGE", help="Only those that ended this long ago: 12h, 30d.")
@click.option("--keep-last", type=click.IntRange(0), default=0, help="Spare the last N submitted.")
@click.option(
    "--state",
    "states",
    multiple=True,
    type=click.Choice(["finished", "failed", "cancelled"]),
    help="Only those in this state.",
)
@click.option("--delete-models", is_flag=True, help="Remove the studies whole, best models too.")
@click.option("--all", "is_all", is_flag=True, help="Let --delete-models go without a rule.")
@click.option("--dry-run", is_flag=True, help="Show what would go, and remove nothing.")
@json_option
def command(
    studies: tuple[str, ...],
    older_than: str | None,
    keep_last: int,
    states: tuple[str, ...],
    delete_models: bool,
    is_all: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Remove the checkpoints and logs of studies that have ended. Results and best models stay."""
    from coord import client
    from coord.client import retention
    from coord.local.link import Link

    has_rule = studies or older_than or keep_last or states
    if delete_models and not (has_rule or is_all or dry_run):
        raise InputError("--delete-models would remove every study. Give a rule, or pass --all.")
    seconds = _seconds(older_than) if older_than else 0
    with Link() as link:
        signatures = [client.load_study(study).signature for study in studies]
        for signature in set(signatures) & link.journal.active():
            say(f"Study {signature} has not ended, and is left. Cancel it first.")
        rule = retention.Rule(signatures, states, seconds, keep_last, delete_models)
        removals = retention.plan(link, rule)
        if not dry_run:
            removals = retention.apply(link, removals)
    _report(removals, dry_run, as_json)


def _seconds(age: str) -> float:
    parts = _AGE.fullmatch(age)
    if not parts:
        raise InputError(f"--older-than: got {quoted(age)}. Write it like 90m, 12h, 30d or 2w.")
    return float(parts["count"]) * _SECONDS_PER_UNIT[parts["unit"] or "d"]


def _report(removals: list["Removal"], dry_run: bool, as_json: bool) -> None:
    from coord.base import memory

    records = []
    lines = []
    total = 0
    for removal in removals:
        files = len(removal.sizes)
        size = sum(removal.sizes.values())
        total += size
        study = {"study": removal.study, "name": removal.name, "state": removal.state}
        records.append(study | {"whole": removal.whole, "files": files, "bytes": size})
        removes = "all of it" if removal.whole else "checkpoints and logs"
        lines.append([*study.values(), removes, files, memory.spelt(size)])
    if as_json:
        print_json({"dry_run": dry_run, "studies": records, "bytes": total})
    elif lines:
        print_table(["study", "name", "state", "removes", "files", "size"], lines)
    verb = "It would free" if dry_run else "Freed"
    say(f"{verb} {memory.spelt(total)}.")
