"""Idle connections, kept for reuse."""

import threading
import time
import weakref
from collections import deque

from pyclientgo._fork import on_fork
from pyclientgo.client._connection import Connection
from pyclientgo.client._route import ServerRoute, TlsContexts

_MAX_IDLE = 25
# A NAT or a load balancer may silently drop an idle connection. A write that is sent on such a
# connection fails, and cannot safely be retried.
_MAX_IDLE_SECONDS = 30.0

_Idle = deque[tuple[float, Connection]]


class ConnectionPool:
    """Thread-safe, and never blocks. If no connection is idle, `take` returns an unopened one."""

    def __init__(self, route: ServerRoute) -> None:
        self._route = route
        # Guards the two fields below. It is re-entrant because a signal handler may close the
        # client.
        self._lock = threading.RLock()
        self._idle: _Idle = deque()
        self._closed = False
        weakref.finalize(self, _close_all, self._idle)
        on_fork(self, ConnectionPool.clear)

    def take(self, tls: TlsContexts) -> Connection:
        while True:
            with self._lock:
                try:
                    since, connection = self._idle.pop()
                except IndexError:
                    return Connection(self._route, tls)
            fresh = time.monotonic() - since < _MAX_IDLE_SECONDS
            if fresh and connection.tls is tls and connection.is_reusable:
                return connection
            connection.close()

    def give_back(self, connection: Connection) -> None:
        with self._lock:
            if not self._closed and len(self._idle) < _MAX_IDLE:
                self._idle.append((time.monotonic(), connection))
                return
        connection.close()

    def clear(self) -> None:
        """Close the idle connections. After one connection has died, the others may be dead too."""
        with self._lock:
            _close_all(self._idle)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self.clear()


def _close_all(idle: _Idle) -> None:
    while idle:
        idle.pop()[1].close()
