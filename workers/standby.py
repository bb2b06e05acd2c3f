"""Hold the port of Ray's runtime-env agent, and become that agent when the raylet first calls.

Only users' code asks for a `runtime_env`. The raylet repeats a call that is cut off.
"""

import os
import socket
import sys


def main(port_file: str, *agent_command: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        partial_file = f"{port_file}.partial"  # The raylet must not read half a number.
        with open(partial_file, "w") as file:
            file.write(str(port))
        os.replace(partial_file, port_file)
        first_call, _ = server.accept()
        first_call.close()
    os.execv(agent_command[0], [*agent_command, f"--runtime-env-agent-port={port}"])


if __name__ == "__main__":
    main(*sys.argv[1:])
