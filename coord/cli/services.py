"""What the commands that become a service share."""

import json
import os
from typing import Any, NoReturn

from coord import environment


def become(module: str, options: dict[str, Any]) -> NoReturn:
    """Replace this process, once Redis and the store have proved usable."""
    from coord.link import Link

    link = Link()
    if link.stack:
        link.stack.socket.set_inheritable(True)  # The service keeps the local Redis up.
    command = environment.python_command(module, json.dumps(options))
    os.execve(command[0], command, {**os.environ, "COORD_REDIS_URL": link.connection.url})
