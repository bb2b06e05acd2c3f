"""Print what a study's jobs printed."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from coord.cli.activity import plain
from coord.cli.output import print_json, say

if TYPE_CHECKING:
    from coord.backend.job_logs import Piece
    from coord.client import Study
    from coord.state import StudyState

POLL_SECONDS = 0.5


def show(study: "Study", trial: int | None, job: str | None, follow: bool, as_json: bool) -> None:
    """Print the output of all the study's jobs, of one trial's, or of one job."""
    pieces = _pieces(study, trial, job, follow)
    if as_json:
        print_json([vars(piece) for piece in pieces])
        return
    has_printed = False
    for piece in pieces:
        text = piece.text.replace("\r\n", "\n").replace("\r", "\n").expandtabs()
        click.echo("\n".join(plain(line) for line in text.split("\n")), nl=False)
        has_printed = True
    if not has_printed:
        say("No such job has started yet.")


def _pieces(study: "Study", trial: int | None, job: str | None, follow: bool) -> "Iterator[Piece]":
    from coord.backend.job_logs import LogReader
    from coord.client.offline import FolderStudy

    reader = LogReader(study.store, trial, job)
    while True:
        state = study.snapshot()
        yield from reader.news(state, study.history())
        if not follow or _is_over(state, job) or isinstance(study, FolderStudy):
            return
        time.sleep(POLL_SECONDS)


def _is_over(state: "StudyState", job: str | None) -> bool:
    """Say whether nothing more will be printed."""
    is_at_rest = state.paused and not state.running()
    has_job_ended = job in state.jobs and job not in state.open
    return bool(state.ended) or is_at_rest or has_job_ended
