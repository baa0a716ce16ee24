"""Bytes over TCP, and over TLS on top of anything, in both directions on one thread.

Sending only queues. The queue drains while we wait to receive, so an answer that comes before the
request is all sent is still read, and neither side can block the other by not reading.
"""

import math
import selectors
import socket
import ssl
import time
from collections import deque
from contextlib import suppress
from typing import Protocol

_PIECE_BYTES = 64 * 1024
_RECORD_BYTES = 16 * 1024  # the most that one TLS record holds
_LONGEST_WAIT = 2_000_000.0  # 23 days, which is about the most that `poll` takes

# Unlike the default, these keep nothing in the kernel, where a forked child would share it.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Wire(Protocol):
    def send(self, data: bytes) -> None:
        """Queue `data`. Never blocks."""

    def receive(self) -> bytes:
        """The next bytes; b"" once the peer has closed. Raises `OSError`."""

    def has_input(self) -> bool:
        """Whether something has arrived that was not received yet, be it only the close."""


class Tcp:
    """Each wait lasts `timeout` seconds at most, and ends by the monotonic time `deadline`."""

    def __init__(self, sock: socket.socket, timeout: float, deadline: float) -> None:
        self.timeout = timeout
        self.deadline = deadline
        self._socket = sock
        self._unsent: deque[memoryview] = deque()
        self._refused = False  # the peer has stopped listening
        self._has_room = False  # seen since the last send, so the next needs no look of its own
        self._selector = _Selector()
        self._selector.register(sock.fileno(), selectors.EVENT_READ | selectors.EVENT_WRITE)

    @property
    def has_sent_all(self) -> bool:
        return not self._unsent and not self._refused

    def send(self, data: bytes) -> None:
        if data and not self._refused:
            self._unsent.append(memoryview(data))

    def flush(self) -> bool:
        """Send until the queue is empty. False means that there is something to receive first."""
        while self._unsent:
            seconds = self._limit_wait()
            if not (events := selectors.EVENT_WRITE if self._has_room else self._ready(seconds)):
                raise TimeoutError
            if events & selectors.EVENT_WRITE:
                self._send_some()
            if events & selectors.EVENT_READ:
                return False
        return not self._refused

    def receive(self) -> bytes:
        if self._unsent:
            self.flush()
        self._limit_wait()
        return self._socket.recv(_PIECE_BYTES)

    def has_input(self) -> bool:
        return bool(self._ready(0) & selectors.EVENT_READ)

    def _send_some(self) -> None:
        data, self._has_room = self._unsent.popleft(), False
        try:
            sent = self._socket.send(data)
        except ConnectionError:  # what it said before it closed can still be read
            self._refused = True
            self._unsent.clear()
        else:
            if sent < len(data):
                self._unsent.appendleft(data[sent:])

    def _ready(self, seconds: float) -> int:
        found = self._selector.select(seconds)
        events = found[0][1] if found else 0
        self._has_room = bool(events & selectors.EVENT_WRITE)
        return events

    def _limit_wait(self) -> float:
        # Never unlimited: such a socket's `send` blocks until all that it was given has gone.
        seconds = min(self.timeout, _LONGEST_WAIT)
        if self.deadline < math.inf:
            seconds = min(seconds, self.deadline - time.monotonic())
        if seconds <= 0:
            raise TimeoutError
        if self._socket.gettimeout() != seconds:
            self._socket.settimeout(seconds)
        return seconds


class Tls:
    """Making one shakes hands, and checks the peer's certificate against `name`."""

    def __init__(self, inner: Wire, context: ssl.SSLContext, name: str) -> None:
        self._inner = inner
        self._ended = False  # by the peer or by `_error`, which is told after what came before it
        self._error: ssl.SSLError | None = None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        name = name.strip("[]").partition("%")[0].rstrip(".")  # as a certificate would spell it
        self._ssl = context.wrap_bio(self._incoming, self._outgoing, server_hostname=name)
        self.do_handshake()

    def do_handshake(self) -> None:
        while True:
            with suppress(ssl.SSLWantReadError):
                self._ssl.do_handshake()
                return self._inner.send(self._outgoing.read())
            self._inner.send(self._outgoing.read())
            if data := self._inner.receive():
                self._incoming.write(data)
            else:
                self._incoming.write_eof()

    def send(self, data: bytes) -> None:
        rest, records = memoryview(data), []
        while rest:  # piece by piece, since the buffer keeps the largest size that it ever had
            rest = rest[self._ssl.write(rest[:_PIECE_BYTES]) :]
            records.append(self._outgoing.read())
        self._inner.send(b"".join(records))

    def receive(self) -> bytes:
        """All the records that have arrived, so that the layers above run once for them."""
        pieces: list[bytes] = []
        while True:
            try:
                while self._incoming.pending and not self._ended:
                    pieces.append(piece := self._ssl.read(_RECORD_BYTES))
                    self._ended = not piece
            except ssl.SSLWantReadError:
                self._inner.send(self._outgoing.read())
            except ssl.SSLError as error:
                self._ended, self._error = True, error
            if content := b"".join(pieces):
                return content
            if self._error is not None:
                raise self._error
            if self._ended or not (data := self._inner.receive()):
                return b""
            self._incoming.write(data)

    def has_input(self) -> bool:
        return self._ended or bool(self._incoming.pending) or self._inner.has_input()
