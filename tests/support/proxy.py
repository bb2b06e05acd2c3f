"""A TCP proxy on loopback, as stands before a Redis that can fail over."""

import selectors
import socket
import threading
from contextlib import suppress


class Proxy:
    """It carries new connections to the port `target`, which may be changed while it runs."""

    def __init__(self, target):
        self.target = target
        self._peers = {}
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._is_open = True
        self._thread = threading.Thread(target=self._serve)

    def silence(self):
        """Leave the connections so far open, and carry nothing on them."""
        self._peers = {}

    def _serve(self):
        while self._is_open:
            for key, _ in self._selector.select(0.1):
                with suppress(OSError):
                    if key.fileobj is self._listener:
                        self._accept()
                    else:
                        self._carry(key.fileobj)

    def _accept(self):
        near = self._listener.accept()[0]
        try:
            far = socket.create_connection(("127.0.0.1", self.target))
        except OSError:
            near.close()
            raise
        self._sockets += [near, far]
        self._peers |= {near: far, far: near}
        for end in near, far:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._selector.register(end, selectors.EVENT_READ)

    def _carry(self, end):
        peer = self._peers.get(end)
        try:
            content = end.recv(2**16)
        except OSError:
            content = b""
        if not content:
            self._selector.unregister(end)
        if peer and content:
            peer.sendall(content)
        elif peer:
            peer.shutdown(socket.SHUT_WR)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_open = False
        self._thread.join()
        for resource in self._selector, self._listener, *self._sockets:
            resource.close()
