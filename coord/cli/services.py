"""What the commands that become a service share."""

import json
import os
from typing import TYPE_CHECKING, Any, NoReturn

import click

if TYPE_CHECKING:
    from coord.local.link import Link

wait_option = click.option(
    "--wait",
    type=click.FloatRange(0),
    default=10,
    show_default=True,
    help="Seconds to wait for Redis at the start. Later outages are waited out.",
)


def connect(wait: float) -> "Link":
    """Turn the log on, and return a link once Redis answers, within `wait` seconds."""
    from coord.backend.connection import patiently
    from coord.base import logs
    from coord.local.link import Link

    logs.configure()
    return patiently(Link, seconds=wait)


def become(module: str, wait: float, **options: Any) -> NoReturn:
    """Once Redis answers, replace this process with `python -m MODULE OPTIONS`."""
    from coord.base import environment

    link = connect(wait)
    if link.stack:
        link.stack.socket.set_inheritable(True)  # The service keeps the local Redis up.
    command = environment.python_command(module, json.dumps(options))
    os.execve(command[0], command, {**os.environ, "COORD_REDIS_URL": link.connection.url})
