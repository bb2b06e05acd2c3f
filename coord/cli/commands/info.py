import click

from coord.cli.output import json_option, opened, print_summary, study_argument


@click.command()
@study_argument()
@json_option
def command(study: str, as_json: bool) -> None:
    """Show a study's state, best result and folder.

    STUDY may be a Celery task id, which also shows that task's job.
    """
    from coord.client import naming
    from coord.state import views

    with opened(study) as found:
        job = found.snapshot().jobs.get(naming.task_job(study) or "")
        print_summary(found.overview(with_folder=True), as_json, views.row(job) if job else None)
