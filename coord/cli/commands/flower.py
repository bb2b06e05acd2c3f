import click

from coord.base import access
from coord.cli.services import connect, wait_option


@click.command()
@click.option("--host", "--address", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(1, 65535), default=5555, show_default=True)
@wait_option
def command(host: str, port: int, wait: float) -> None:
    """Watch workers and jobs in Flower.

    Off loopback it needs a login: set COORD_FLOWER_AUTH to USER:PASSWORD.
    """
    login = access.login(access.FLOWER_LOGIN, "Flower", host)
    with connect(wait) as link:
        from coord.backend import flower

        flower.serve(link.connection.url, host, port, login)
