"""Tracks the server's connections, and drops some when sockets or memory run short.

Anyone in the cluster may be able to connect. A client that opens connections and then sends little
or nothing must not lock the API server out, or use up the operator's file descriptors.
"""

import asyncio
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field

MAX_BUFFERED = 256 << 20
"""The limit, in bytes, on the total size of the request bodies that are not yet answered."""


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
    is_waiting: bool = False  # for a handler, which means that the client is not to blame
    has_been_answered: bool = False
    buffered: int = 0
    last_used: float = field(default_factory=time.monotonic)

    @property
    def priority(self) -> tuple[bool, bool, float]:
        """At the connection limit, the connection with the lowest priority is dropped."""
        return self.is_waiting, self.has_been_answered and not self.is_waiting, self.last_used

    def abort(self) -> None:
        if self.transport is not None:
            self.transport.abort()
        elif self.handshake is not None:
            self.handshake.cancel()


class Connections:
    """The open connections, keyed by their aiohttp protocol. Used only on the server's loop."""

    def __init__(self) -> None:
        self.open: dict[object, Connection] = {}
        self._limit = connection_limit()
        self._removed = asyncio.Event()

    def make_room(self) -> bool:
        """If the limit has been reached, drop one connection and return True.

        The first choice is a connection that has never had a review answered, the second is an idle
        one, and the last is one that waits for a handler. Within each group, the connection that
        was used least recently is dropped.
        """
        if is_full := len(self.open) >= self._limit:
            self._drop(min(self.open, key=lambda key: self.open[key].priority))
        return is_full

    def buffer(self, connection: Connection, size: int) -> bool:
        """Count `size` more bytes of a request body.

        If the total then exceeds `MAX_BUFFERED`, drop the connection with the largest body and
        return True.
        """
        connection.buffered += size
        if is_full := sum(c.buffered for c in self.open.values()) > MAX_BUFFERED:
            self._drop(max(self.open, key=lambda key: self.open[key].buffered))
        return is_full

    def remove(self, key: object) -> None:
        """Forget a connection that has closed. Does nothing if it was already dropped."""
        self.open.pop(key, None)
        self._removed.set()

    async def close(self, timeout: float) -> None:
        """Allow `timeout` seconds for the connections to close, then abort the remaining ones."""
        await self._wait_until_empty(timeout)
        for connection in list(self.open.values()):
            connection.abort()
        await self._wait_until_empty(timeout)  # `abort` only schedules the closing of a socket

    async def _wait_until_empty(self, timeout: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while self.open:
                    self._removed.clear()
                    await self._removed.wait()

    def _drop(self, key: object) -> None:
        self.open[key].abort()
        self.remove(key)
