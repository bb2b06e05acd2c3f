import click

from coord.cli.arguments import json_option
from coord.cli.output import print_json, print_table


@click.command()
@click.option("--gpu", is_flag=True, help="Instead, train each booster on a GPU and on the CPU.")
@json_option
def command(as_json: bool, gpu: bool) -> None:
    """Diagnose the set-up: libraries, Redis, store and fleet."""
    from coord.client import diagnosis

    findings = list(diagnosis.examine_gpu() if gpu else diagnosis.examine())
    if as_json:
        print_json([vars(finding) for finding in findings])
    else:
        rows = [(finding.verdict, finding.subject, finding.detail) for finding in findings]
        print_table(None, rows)
    if any(finding.verdict == "FAIL" for finding in findings):
        raise SystemExit(1)
