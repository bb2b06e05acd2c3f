"""`coord dashboard`: a live page of the fleet and its studies."""

import click

from coord.base import access
from coord.cli.output import say
from coord.cli.services import connect, wait_option
from coord.errors import InputError


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(1, 65535), default=5556, show_default=True)
@click.option("--flower-url", help="Where to link for Flower. By default, port 5555 of this host.")
@wait_option
def command(host: str, port: int, flower_url: str | None, wait: float) -> None:
    """Watch pools, workers and studies in a browser. Nothing can be changed there.

    Off loopback it needs a login: set COORD_DASHBOARD_AUTH to USER:PASSWORD.
    """
    login = access.login(access.DASHBOARD_LOGIN, "the dashboard", host)
    if flower_url and not flower_url.startswith(("http://", "https://")):
        raise InputError("--flower-url: it is no web address. Start it with http:// or https://.")
    with connect(wait) as link:
        from coord.dashboard import server

        sockets = server.listen(host, port)
        say(f"The dashboard is at http://{host}:{port}/. Ctrl-C stops it.")
        server.serve(link, sockets, login, flower_url)
