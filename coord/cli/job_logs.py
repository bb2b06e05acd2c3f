"""Print what a study's jobs printed."""

import time
from typing import TYPE_CHECKING

import click

from coord.cli.output import plain, print_json, say

if TYPE_CHECKING:
    from coord.client import Study

POLL_SECONDS = 0.5


def show(study: "Study", trial: int | None, job: str | None, follow: bool, as_json: bool) -> None:
    from coord.backend.job_logs import LogReader
    from coord.client.offline import FolderStudy

    reader, pieces = LogReader(study.store, trial, job), list[object]()
    while True:
        state = study.snapshot()
        for piece in reader.news(state, study.history()):
            pieces += [vars(piece)] if as_json or not pieces else []
            if not as_json:
                lines = piece.text.replace("\r\n", "\n").replace("\r", "\n").expandtabs()
                click.echo("\n".join(map(plain, lines.split("\n"))), nl=False)
        is_over = state.ended or (state.paused and not state.running())
        is_over = is_over or (job in state.jobs and job not in state.open)
        if not follow or is_over or isinstance(study, FolderStudy):
            break
        time.sleep(POLL_SECONDS)
    if as_json:
        print_json(pieces)
    elif not pieces:
        say("No such job has started yet.")
