from typing import TYPE_CHECKING, Any

import click

from coord.cli.arguments import json_option, opened, study_argument
from coord.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from coord.state.views import Summary

HEADER = "study", "name", "state", "trials", "metric", "best", ""


@click.command()
@study_argument(required=False)
@json_option
def command(study: str | None, as_json: bool) -> None:
    """List every study, or one."""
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
    else:
        say("There are no studies. Start one with `coord submit`.")


def _row(info: "Summary") -> list[Any]:
    value = info.best.value if info.best else None
    remark = info.waiting or info.reason or ""
    return [info.study, info.name, info.state, info.counts["trials"], info.metric, value, remark]
