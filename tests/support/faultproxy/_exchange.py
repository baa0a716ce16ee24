"""One HTTP/1.1 request that passes through the proxy, and the ways to answer it."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Sink = Callable[[bytes], Awaitable[None]]

_FRAMING = {"connection", "content-length", "transfer-encoding"}


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str] = field(repr=False)  # names in lower case
    body: bytes = field(repr=False)
    connection: int  # the connection's number, counting from 1
    time: float = field(default_factory=time.monotonic, repr=False)
    status: int | None = None  # set once the response's headers have been sent
    finished: bool = False  # answered in full, or abandoned

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def resource(self) -> str:
        """The plural, such as `pods`; empty for discovery."""
        return next(iter(self._tail()), "")

    @property
    def is_write(self) -> bool:
        return self.method != "GET"

    @property
    def is_watch(self) -> bool:
        return self.query.get("watch") in ("true", "1")

    @property
    def is_list(self) -> bool:
        return self.method == "GET" and not self.is_watch and len(self._tail()) == 1

    def json(self) -> Any:
        return json.loads(self.body)

    def _tail(self) -> list[str]:
        parts = self.path.strip("/").split("/")
        parts = parts[2:] if parts[0] == "api" else parts[3:]
        return parts[2:] if len(parts) > 2 and parts[0] == "namespaces" else parts


class Exchange:
    """The argument of a fault: a request, with methods to forward it or to answer it.

    A fault that raises `ConnectionError` resets the client's connection.
    """

    def __init__(
        self,
        request: Request,
        write: Sink,
        upstream: Callable[[], Awaitable[Streams]],
        gate: Callable[[Request, float], Awaitable[None]],
    ) -> None:
        self.request = request
        self._write = write
        self._upstream = upstream
        self._gate = gate

    async def begin(self, status: int = 200, headers: Mapping[str, str] | None = None) -> None:
        fields = {"content-type": "application/json", **(headers or {})}
        await self._write(_head(f"HTTP/1.1 {status} -", fields, "transfer-encoding: chunked"))
        self.request.status = status

    async def send(self, data: bytes) -> None:
        """Send one chunk of the body."""
        if data:
            await self._write(b"%x\r\n%b\r\n" % (len(data), data))
            await asyncio.sleep(0)  # yield, or a tight loop would never notice a disconnect

    async def end(self) -> None:
        await self._write(b"0\r\n\r\n")

    async def ask(self, target: str | None = None) -> tuple[int, dict[str, str], Streams]:
        """Send the request to the real server, and read the status and headers of its response."""
        request = self.request
        reader, writer = await self._upstream()
        line = f"{request.method} {target or request.target} HTTP/1.1"
        writer.write(_head(line, request.headers, f"content-length: {len(request.body)}"))
        writer.write(request.body)
        line, headers = await read_head(reader)
        return int(line.split()[1]), headers, (reader, writer)

    async def forward(self, each: Sink | None = None, *, target: str | None = None) -> None:
        """Relay the real server's response.

        If `each` is given, it is called instead of `send`: once for each event of a watch, or once
        with the whole body of any other response.
        """
        if each or self.request.is_watch:
            self.request.headers.pop("accept-encoding", None)
        status, headers, (reader, _) = await self.ask(target)
        await self.begin(status, headers)
        if self.request.is_watch and status == 200:
            await self._relay_events(reader, headers, each or self.send)
        else:
            await (each or self.send)(await read_body(reader, headers))
        await self.end()

    async def _relay_events(
        self, reader: asyncio.StreamReader, headers: dict[str, str], each: Sink
    ) -> None:
        # Read ahead and note each arrival time. A delay then shifts every event by the same amount,
        # instead of accumulating.
        arrivals: asyncio.Queue[tuple[float, bytes] | None] = asyncio.Queue()

        async def read() -> None:
            pending = b""
            try:
                async with aclosing(_chunks(reader, headers)) as chunks:
                    async for chunk in chunks:
                        *lines, pending = (pending + chunk).split(b"\n")
                        for line in lines:
                            arrivals.put_nowait((time.monotonic(), line + b"\n"))
            finally:
                arrivals.put_nowait(None)

        reading = asyncio.create_task(read())
        try:
            while arrival := await arrivals.get():
                await self._gate(self.request, arrival[0])
                await each(arrival[1])
            await reading
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)


async def read_head(reader: asyncio.StreamReader) -> tuple[str, dict[str, str]]:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
    headers: dict[str, str] = {}
    for line in lines:
        name, _, value = line.partition(":")
        name = name.lower()
        # Keep a repeated header on its own line, because the server does not split values on
        # commas.
        headers[name] = f"{headers[name]}\r\n{line}" if name in headers else value.strip()
    return first, headers


async def read_body(reader: asyncio.StreamReader, headers: dict[str, str]) -> bytes:
    return b"".join([chunk async for chunk in _chunks(reader, headers)])


async def _chunks(
    reader: asyncio.StreamReader, headers: dict[str, str]
) -> AsyncGenerator[bytes, None]:
    if headers.get("transfer-encoding") != "chunked":
        yield await reader.readexactly(int(headers.get("content-length", 0)))
        return
    while size := int(await reader.readuntil(b"\r\n"), 16):
        yield (await reader.readexactly(size + 2))[:-2]
    await reader.readexactly(2)


def _head(first: str, headers: Mapping[str, str], framing: str) -> bytes:
    lines = [f"{name}: {value}" for name, value in headers.items() if name not in _FRAMING]
    return "\r\n".join([first, *lines, framing, "", ""]).encode("latin-1")
