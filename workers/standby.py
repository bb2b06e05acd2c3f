"""Hold the port of Ray's runtime-env agent, and become that agent when the raylet first calls.

Only users' code asks for a `runtime_env`. The raylet repeats a call that is cut off.
"""

import os
import socket
import sys


def main(port_file: str, *agent: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        with open(partial := f"{port_file}.partial", "w") as file:
            file.write(str(port))
        os.replace(partial, port_file)
        server.accept()[0].close()
    os.execv(agent[0], [*agent, f"--runtime-env-agent-port={port}"])


if __name__ == "__main__":
    main(*sys.argv[1:])
