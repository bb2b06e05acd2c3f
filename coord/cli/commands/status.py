import click

from coord.cli.output import json_option, opened, print_json, print_table, say, study_argument


@click.command()
@study_argument(required=False)
@json_option
def command(study: str | None, as_json: bool) -> None:
    """List every study, or one."""
    from coord import client

    if study:
        with opened(study) as found:
            summaries = [found.overview()]
    else:
        summaries = client.summaries()
    if as_json:
        print_json(summaries[0].model_dump() if study else [one.model_dump() for one in summaries])
        return
    if not summaries:
        say("There are no studies. Start one with `coord submit`.")
        return
    rows = []
    for one in summaries:
        best, why = one.best and one.best.value, one.waiting or one.reason or ""
        rows.append([one.study, one.name, one.state, one.counts["trials"], one.metric, best, why])
    print_table(["study", "name", "state", "trials", "metric", "best", ""], rows)
