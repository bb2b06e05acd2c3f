import time
from typing import TYPE_CHECKING

import click

from coord.cli.output import json_option, opened, plain, print_json, say, study_argument

if TYPE_CHECKING:
    from coord.client import Study

POLL_SECONDS = 0.5


@click.command()
@study_argument(metavar="STUDY[:TRIAL]")
@click.option("--trial", type=click.IntRange(0), help="Only this trial's jobs.")
@click.option("--follow", "-f", is_flag=True, help="Go on printing until the study ends.")
@json_option
def command(study: str, trial: int | None, follow: bool, as_json: bool) -> None:
    """Show what a study's jobs printed, wherever they ran.

    A Celery task id shows that task's job alone.
    """
    from coord.client import finding

    study, named = finding.split_trial(study)
    trial = named if trial is None else trial
    with opened(study) as found:
        if trial is not None and (not follow or found.snapshot().ended):
            finding.job_of(found.snapshot(), trial)
        show(found, trial, finding.task_job(study), follow, as_json)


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
