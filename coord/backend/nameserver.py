"""Where HpBandSter's workers find the coordinator's Pyro nameserver."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from coord.backend.connection import Connection
from coord.state import views
from coord.storage import write_atomically

ADDRESS_KEY = "coord:nameserver"
NAMES_KEY = "coord:nameserver:names"


class Address(NamedTuple):
    host: str
    port: int


class Book:
    """What the nameserver knows. It is in Redis, because a worker registers only once."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def address(self) -> Address | None:
        """Return where the nameserver last listened, or None if none has run."""
        with self._connection.explained() as redis:
            address = redis.get(ADDRESS_KEY)
        if not address:
            return None
        host, _, port = address.rpartition(":")
        return Address(host, int(port))

    def names(self) -> dict[str, str]:
        """Return the URI of each registered name."""
        with self._connection.explained() as redis:
            return dict(redis.hgetall(NAMES_KEY))

    def serve(self, address: Address) -> None:
        """Record that the nameserver now listens at `address`."""
        self._connection.call("nameserver", f"{address.host}:{address.port}")

    def register(self, name: str, uri: str) -> None:
        self._connection.call("register", name, uri)

    def remove(self, name: str) -> None:
        self._connection.call("register", name, "")


def write_credentials(signature: str, run_id: str, address: Address) -> Path:
    """Write the file that `Worker.load_nameserver_credentials` reads, and return its path."""
    path = views.folder(signature) / f"HPB_run_{run_id}_pyro.pkl"
    # HpBandSter wants a pickle of (host, port). This is its text form; coord never reads one.
    content = f"(V{address.host}\nI{address.port}\nt.".encode()
    with suppress(OSError):
        if path.read_bytes() == content:
            return path
    write_atomically(path, content)
    return path
