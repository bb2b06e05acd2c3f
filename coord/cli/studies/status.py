import click

from coord.cli.output import json_option, print_json, print_table, say, study_argument


@click.command()
@study_argument(required=False)
@json_option
def command(study: str | None, as_json: bool) -> None:
    """List every study, or one."""
    from coord import client

    if study:
        with client.opened(study) as found:
            summaries = [found.summary()]
    else:
        summaries = client.summaries()
    if as_json:
        print_json(summaries[0] if study else summaries)
        return
    if not summaries:
        say("There are no studies. Start one with `coord submit`.")
        return
    rows = [
        [
            *(summary[key] for key in ("study", "name", "state")),
            summary["counts"]["trials"],
            summary["metric"],
            summary["best"] and summary["best"]["value"],
            summary["waiting"] or summary["reason"] or "",
        ]
        for summary in summaries
    ]
    print_table(["study", "name", "state", "trials", "metric", "best", ""], rows)
