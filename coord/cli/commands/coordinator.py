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
def command(
    metrics_port: int | None, metrics_host: str, nameserver: str | None, wait: float
) -> None:
    """Run a fleet's coordinator. A second one stands by."""
    from coord.base import access, environment

    if not environment.redis_url():
        raise InputError("COORD_REDIS_URL is not set. Set it, or use `coord up` on one machine.")
    # These two raise for a bad address or a missing login, before any wait for Redis.
    environment.nameserver(nameserver)
    if metrics_port is not None:
        access.metrics_token(metrics_host)
    become(
        "coordinator",
        wait,
        metrics_port=metrics_port,
        metrics_host=metrics_host,
        nameserver=nameserver,
    )
