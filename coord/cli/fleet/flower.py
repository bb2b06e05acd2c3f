import ipaddress
import os

import click

from coord.cli.fleet.services import connect, wait_option
from coord.errors import InputError

LOGIN = "COORD_FLOWER_AUTH"


@click.command()
@click.option("--host", "--address", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(1, 65535), default=5555, show_default=True)
@wait_option
def command(host: str, port: int, wait: float) -> None:
    """Watch workers and jobs in Flower.

    Off loopback it needs a login: set COORD_FLOWER_AUTH to USER:PASSWORD.
    """
    login = os.environ.get(LOGIN)
    if login and not all(login.partition(":")):
        raise InputError(f"{LOGIN} is not a login. Set it to USER:PASSWORD.")
    if not login and not _is_loopback(host):
        raise InputError(f"--host: off loopback, Flower needs a login. Set {LOGIN}=USER:PASSWORD.")
    with connect(wait) as link:
        from coord.backend import flower

        flower.serve(link.connection.url, host, port, login)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
