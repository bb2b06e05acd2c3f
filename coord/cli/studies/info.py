import click

from coord.cli.output import json_option, print_json, print_summary, study_argument


@click.command()
@study_argument()
@json_option
def command(study: str, as_json: bool) -> None:
    """Show a study's state, best result and folder.

    STUDY may be a Celery task id, which also shows that task's job.
    """
    from coord import client
    from coord.client import finding
    from coord.state import views

    with client.opened(study) as found:
        info = found.info()
        if job := found.snapshot().jobs.get(finding.task_job(study) or ""):
            info["job"] = views.row(job)
    (print_json if as_json else print_summary)(info)
