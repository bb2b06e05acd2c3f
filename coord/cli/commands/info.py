import click

from coord.cli.arguments import json_option, opened, study_argument
from coord.cli.output import print_summary


@click.command()
@study_argument()
@json_option
def command(study: str, as_json: bool) -> None:
    """Show a study's state, best result and folder.

    STUDY may be a Celery task id, which also shows that task's job.
    """
    from coord.client import naming
    from coord.state import views

    with opened(study) as handle:
        job = handle.snapshot().jobs.get(naming.task_job(study) or "")
        row = views.row(job) if job else None
        print_summary(handle.overview(with_folder=True), as_json, row)
