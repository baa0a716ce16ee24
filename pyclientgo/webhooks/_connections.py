"""The server's connections, and which of them must go when sockets or memory run short.

Anyone in the cluster may be able to connect. A client that holds a connection and says little
must not keep the API server out, or take the file descriptors that the operator needs.
"""

import asyncio
import sys
import time
from dataclasses import dataclass, field

MAX_BUFFERED = 256 << 20
"""For all the bodies that have not been answered yet."""


def connection_limit() -> int:
    if sys.platform == "win32":
        return 128
    import resource

    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return 1024 if files == resource.RLIM_INFINITY else min(1024, files // 4)


@dataclass(eq=False)
class Connection:
    handshake: "asyncio.Task[None] | None" = None
    transport: asyncio.Transport | None = None
    is_waiting: bool = False  # for a handler, so that the client is not the slow one
    has_been_answered: bool = False
    buffered: int = 0
    last_used: float = field(default_factory=time.monotonic)

    @property
    def worth(self) -> tuple[bool, bool, float]:
        return self.is_waiting, self.has_been_answered and not self.is_waiting, self.last_used


class Connections:
    """By their protocol objects. Used only on the server's loop."""

    def __init__(self) -> None:
        self.open: dict[object, Connection] = {}
        self._limit = connection_limit()

    def make_room(self) -> bool:
        """At the limit, drop one: a stranger's, else an idle one, else the longest wait.

        True if one was dropped, as for `buffer`.
        """
        if is_full := len(self.open) >= self._limit:
            self.drop(min(self.open, key=lambda key: self.open[key].worth))
        return is_full

    def buffer(self, connection: Connection, size: int) -> bool:
        """Count more bytes of a body, and drop the largest body if there are too many."""
        connection.buffered += size
        if is_full := sum(c.buffered for c in self.open.values()) > MAX_BUFFERED:
            self.drop(max(self.open, key=lambda key: self.open[key].buffered))
        return is_full

    def drop(self, key: object) -> None:
        connection = self.open.pop(key)
        if connection.transport is not None:
            connection.transport.abort()
        elif connection.handshake is not None:
            connection.handshake.cancel()
