from typing import Any

import click

from coord.cli.services import become, wait_option
from coord.errors import InputError


@click.command()
@click.option("--metrics-port", type=click.IntRange(0, 65535), help="Serve Prometheus metrics.")
@click.option(
    "--metrics-host",
    default="127.0.0.1",
    show_default=True,
    help="Off loopback, set COORD_METRICS_TOKEN.",
)
@click.option(
    "--nameserver",
    metavar="HOST[:PORT]",
    help="Where HpBandSter's workers reach it. By default COORD_NAMESERVER, or else loopback.",
)
@wait_option
def command(**options: Any) -> None:
    """Run a fleet's coordinator. A second one stands by."""
    from coord.base import access, environment

    if not environment.redis_url():
        raise InputError("COORD_REDIS_URL is not set. Set it, or use `coord up` on one machine.")
    environment.nameserver(options["nameserver"])
    if options["metrics_port"] is not None:
        access.metrics_token(options["metrics_host"])
    become("coordinator", **options)
