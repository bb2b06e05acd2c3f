from typing import TYPE_CHECKING, Any

import click

from coord.cli.arguments import json_option, opened, study_argument
from coord.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from coord.state.views import Summary

HEADER = (
    *("study", "name", "state", "trials", "metric", "best"),
    *("owner", "priority", "running", "CPU h", "GPU h", ""),
)
POOLS_HEADER = "pool", "workers", "busy", "waiting", "held by", ""


@click.command()
@study_argument(required=False)
@json_option
def command(study: str | None, as_json: bool) -> None:
    """List every study, or one, and who holds each pool's slots."""
    from coord import client

    if study:
        with opened(study) as handle:
            summaries = [handle.overview()]
    else:
        summaries = client.summaries()
    if as_json:
        dumped = [info.model_dump() for info in summaries]
        print_json(dumped[0] if study else dumped)
    elif summaries:
        print_table(HEADER, [_row(info) for info in summaries])
        if not study and any(info.running for info in summaries):
            _print_pools()
    else:
        say("There are no studies. Start one with `coord submit`.")


def _row(info: "Summary") -> list[Any]:
    value = info.best.value if info.best else None
    result = info.study, info.name, info.state, info.counts["trials"], info.metric, value
    share = info.owner, info.priority, info.running or None
    hours = f"{info.cpu_hours:.2f}", f"{info.gpu_hours:.2f}"
    return [*result, *share, *hours, info.waiting or info.reason or ""]


def _print_pools() -> None:
    from coord.backend import Replay
    from coord.client import holdings
    from coord.local.link import Link

    with Link() as link:
        states = [Replay(study).catch_up(link.journal) for study in link.journal.active()]
        pools = holdings.pools(link, states)
    rows = []
    for pool in pools:
        busy, held = f"{pool.busy}/{pool.slots}", dict(pool.jobs.most_common()) or None
        rows.append([pool.name, len(pool.workers), busy, pool.waiting, held, pool.reservation])
    click.echo()
    print_table(POOLS_HEADER, rows)
