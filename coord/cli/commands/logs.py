import click

from coord.cli import job_logs
from coord.cli.arguments import json_option, opened, study_argument


@click.command()
@study_argument(metavar="STUDY[:TRIAL]")
@click.option("--trial", type=click.IntRange(0), help="Only this trial's jobs.")
@click.option("--follow", "-f", is_flag=True, help="Go on printing until the study ends.")
@json_option
def command(study: str, trial: int | None, follow: bool, as_json: bool) -> None:
    """Show what a study's jobs printed, wherever they ran.

    A Celery task id shows that task's job alone.
    """
    from coord.client import naming

    study, named_trial = naming.split_trial(study)
    if trial is None:
        trial = named_trial
    with opened(study) as handle:
        if trial is not None and (not follow or handle.snapshot().ended):
            naming.job_of(handle.snapshot(), trial)  # It refuses a trial that there is not.
        job_logs.show(handle, trial, naming.task_job(study), follow, as_json)
