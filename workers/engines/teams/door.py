"""Where a team's actors connect to their slot. Only those who know its key get in."""

import queue
import secrets
import socket
import threading
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, Listener

BACKLOG = 1024


class Door:
    def __init__(self, host: str) -> None:
        self.key = secrets.token_bytes(32)
        self._listener = Listener((host, 0), backlog=BACKLOG, authkey=self.key)
        self.address: tuple[str, int] = self._listener.address
        self.arrivals = queue.SimpleQueue[tuple[int, Connection]]()  # Each with its rank.
        self._is_open = True
        threading.Thread(target=self._let_in, daemon=True).start()

    def _let_in(self) -> None:
        with self._listener:
            while self._is_open:
                with suppress(AuthenticationError, EOFError, OSError):
                    actor = self._listener.accept()
                    self.arrivals.put((actor.recv(), actor))

    def close(self) -> None:
        self._is_open = False
        with suppress(OSError):
            socket.create_connection(self.address).close()  # It ends the wait for an actor.
