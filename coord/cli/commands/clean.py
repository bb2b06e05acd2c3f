import re
from typing import Any

import click

from coord.cli.output import complete_study, json_option, print_json, print_table, say
from coord.errors import InputError, quoted

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "": 86_400, "w": 7 * 86_400}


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
def command(studies: tuple[str, ...], delete_models: bool, dry_run: bool, **flags: Any) -> None:
    """Remove the checkpoints and logs of studies that have ended. Results and best models stay."""
    from coord import client
    from coord.base import memory
    from coord.client import retention
    from coord.local.link import Link

    older_than, keep_last, states = flags["older_than"], flags["keep_last"], flags["states"]
    is_meant = studies or older_than or keep_last or states or flags["is_all"] or dry_run
    if delete_models and not is_meant:
        raise InputError("--delete-models would remove every study. Give a rule, or pass --all.")
    seconds = _seconds(older_than or "0")
    with Link() as link:
        named = [client.load_study(study).signature for study in studies]
        for signature in set(named) & link.journal.active():
            say(f"Study {signature} has not ended, and is left. Cancel it first.")
        rule = retention.Rule(named, states, seconds, keep_last, delete_models)
        removals = retention.plan(link, rule)
        removals = removals if dry_run else retention.apply(link, removals)
    rows = [
        {key: getattr(one, key) for key in ("study", "name", "state", "whole")}
        | {"files": len(one.sizes), "bytes": sum(one.sizes.values())}
        for one in removals
    ]
    total = sum(row["bytes"] for row in rows)
    if flags["as_json"]:
        print_json({"dry_run": dry_run, "studies": rows, "bytes": total})
    elif rows:
        what = "all of it" if delete_models else "checkpoints and logs"
        lines = ([*list(r.values())[:3], what, r["files"], memory.spelt(r["bytes"])] for r in rows)
        print_table(["study", "name", "state", "removes", "files", "size"], lines)
    say(f"{'It would free' if dry_run else 'Freed'} {memory.spelt(total)}.")


def _seconds(age: str) -> float:
    if not (parts := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([smhdw]?)", age)):
        raise InputError(f"--older-than: got {quoted(age)}. Write it like 90m, 12h, 30d or 2w.")
    return float(parts[1]) * _UNITS[parts[2]]
