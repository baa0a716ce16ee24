"""One client's connection to the proxy, and the matching connection to the server."""

import asyncio
import socket
import ssl
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress

from tests.support.faultproxy._exchange import Request, Streams, read_body, read_head


class Connection:
    """Used only on the proxy's event loop."""

    def __init__(
        self, number: int, sock: socket.socket, dial: Callable[[], Awaitable[Streams]]
    ) -> None:
        self.silent = False  # once set, TCP still acknowledges data, but we send nothing more
        self._number = number
        self._socket = sock
        self._dial = dial
        self._upstream: Streams | None = None
        self._writer: asyncio.StreamWriter | None = None
        # With a linger time of zero, closing the socket sends a TCP reset.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    async def serve(
        self, tls: ssl.SSLContext, handle: Callable[[Request], Awaitable[None]]
    ) -> None:
        """Pass each request to `handle`, until either side disconnects or this is cancelled."""
        loop = asyncio.get_running_loop()
        if self.silent:
            while await loop.sock_recv(self._socket, 4096):
                pass
            return
        reader = asyncio.StreamReader()
        protocol = _Downstream(reader)
        # Give the transport its own descriptor, because a cancelled handshake can leave the
        # transport registered with the loop.
        its_own = self._socket.dup()
        transport, _ = await loop.connect_accepted_socket(lambda: protocol, its_own, ssl=tls)
        protocol.task = asyncio.current_task()
        self._writer = asyncio.StreamWriter(transport, protocol, reader, loop)
        try:
            with suppress(OSError, EOFError):
                while True:
                    await self._serve_one(reader, handle)
            await self._gate()
        finally:
            protocol.task = None

    async def _serve_one(
        self, reader: asyncio.StreamReader, handle: Callable[[Request], Awaitable[None]]
    ) -> None:
        line, headers = await read_head(reader)
        method, target, _ = line.split(" ")
        request = Request(method, target, headers, await read_body(reader, headers), self._number)
        try:
            await handle(request)
        finally:
            request.finished = True
        if request.is_watch:  # a fault may have left the rest of the stream unread
            self._drop_upstream()

    async def write(self, data: bytes) -> None:
        await self._gate()
        assert self._writer is not None
        self._writer.write(data)
        await self._writer.drain()

    async def upstream(self) -> Streams:
        await self._gate()
        if self._upstream is None or self._upstream[0].at_eof() or self._upstream[1].is_closing():
            self._drop_upstream()
            self._upstream = await self._dial()
        return self._upstream

    def close(self) -> None:
        self._drop_upstream()
        if self._writer is not None:
            self._writer.transport.abort()
        else:
            with suppress(OSError):  # makes a transport that was left behind see EOF and close
                self._socket.shutdown(socket.SHUT_RD)
        self._socket.close()

    async def _gate(self) -> None:
        if self.silent:
            await asyncio.Future()

    def _drop_upstream(self) -> None:
        if self._upstream is not None:
            self._upstream[1].transport.abort()
            self._upstream = None


class _Downstream(asyncio.StreamReaderProtocol):
    """Cancels the serving task as soon as the client disconnects, whatever it is waiting for."""

    task: asyncio.Task[object] | None = None

    def eof_received(self) -> bool:
        super().eof_received()
        return False

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(None)
        if self.task is not None:
            self.task.cancel()
