"""The server's connections, and which of them must go when sockets or memory run short.

Anyone in the cluster may be able to connect. A client that holds a connection and says little
must not keep the API server out, or take the file descriptors that the operator needs.
"""

import asyncio
import sys
import time
from dataclasses import dataclass, field

MAX_BUFFERED = 128 << 20
"""For all the bodies that are still arriving."""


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


class Connections:
    """By their protocol objects. Used only on the server's loop."""

    def __init__(self) -> None:
        self.open: dict[object, Connection] = {}
        self._limit = connection_limit()

    def make_room(self) -> bool:
        """Drop the least deserving connection if they are at the limit. False if all are busy."""
        if len(self.open) < self._limit:
            return True
        idle = [(key, c) for key, c in self.open.items() if not c.is_waiting]
        if idle:
            self.drop(min(idle, key=lambda pair: (pair[1].has_been_answered, pair[1].last_used))[0])
        return bool(idle)

    def buffer(self, connection: Connection, size: int) -> None:
        """Count more bytes of a body, and drop the largest unfinished one if there are too many."""
        connection.buffered += size
        if sum(c.buffered for c in self.open.values()) > MAX_BUFFERED:
            self.drop(max(self.open, key=lambda key: self.open[key].buffered))

    def drop(self, key: object) -> None:
        connection = self.open.pop(key)
        if connection.transport is not None:
            connection.transport.abort()
        elif connection.handshake is not None:
            connection.handshake.cancel()
