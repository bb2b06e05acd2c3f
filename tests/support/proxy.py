"""A TCP proxy on loopback, as stands before a Redis that can fail over."""

import selectors
import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, target):
        self.target, self._peers, self._sockets = target, {}, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._selector, self._is_open = selectors.DefaultSelector(), True
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._thread = threading.Thread(target=self._serve)

    def silence(self):
        """The connections so far stay open, and carry nothing."""
        self._peers = {}

    def _serve(self):
        while self._is_open:
            for key, _ in self._selector.select(0.1):
                with suppress(OSError):
                    self._accept() if key.fileobj is self._listener else self._carry(key.fileobj)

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
        content, peer = b"", self._peers.get(end)
        with suppress(OSError):
            content = end.recv(2**16)
        if not content:
            self._selector.unregister(end)
        if peer:
            peer.sendall(content) if content else peer.shutdown(socket.SHUT_WR)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_open = False
        self._thread.join()
        for one in self._selector, self._listener, *self._sockets:
            one.close()
