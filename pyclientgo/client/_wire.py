"""Sending and receiving bytes over TCP and TLS, in both directions on one thread.

`send` only queues data. The queue is sent while we wait to receive. So we still read a response
that arrives before the whole request has been sent, and the two sides cannot deadlock with both of
them sending.

`Tls` can wrap any `Wire`, including another `Tls`, which is what an HTTPS proxy needs.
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

# The default selector (epoll or kqueue) keeps state in the kernel, which a forked child would share
# with its parent. These two keep none.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Wire(Protocol):
    def send(self, data: bytes) -> None:
        """Queue `data`. Never blocks."""

    def receive(self) -> bytes:
        """Block until bytes arrive, and return them.

        Returns b"" once the peer has closed the connection. Raises `OSError`.
        """

    def has_input(self) -> bool:
        """Whether data, or the peer's close, has arrived and has not been received yet."""


class Tcp:
    """A `Wire` on a TCP socket.

    Each wait lasts at most `timeout` seconds, and ends no later than the monotonic time `deadline`.
    """

    def __init__(self, sock: socket.socket, timeout: float, deadline: float) -> None:
        self.timeout = timeout
        self.deadline = deadline
        self._socket = sock
        self._unsent: deque[memoryview] = deque()
        self._refused = False  # the peer no longer accepts data
        # True if the socket was seen to be writable since the last send. The next send can then
        # skip its own check, which saves a system call.
        self._has_room = False
        self._selector = _Selector()
        self._selector.register(sock.fileno(), selectors.EVENT_READ | selectors.EVENT_WRITE)

    @property
    def has_sent_all(self) -> bool:
        return not self._unsent and not self._refused

    def send(self, data: bytes) -> None:
        if data and not self._refused:
            self._unsent.append(memoryview(data))

    def flush(self) -> bool:
        """Send until the queue is empty. Returns False if there is input to receive first."""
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
        except ConnectionError:  # what the peer sent before it closed can still be read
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
        # Always set a timeout. Without one, the socket's `send` blocks until all of its data is
        # sent.
        seconds = min(self.timeout, _LONGEST_WAIT)
        if self.deadline < math.inf:
            seconds = min(seconds, self.deadline - time.monotonic())
        if seconds <= 0:
            raise TimeoutError
        if self._socket.gettimeout() != seconds:
            self._socket.settimeout(seconds)
        return seconds


class Tls:
    """A `Wire` that adds TLS to another one.

    The constructor does the handshake, and checks the peer's certificate against `name`.
    """

    def __init__(self, inner: Wire, context: ssl.SSLContext, name: str) -> None:
        self._inner = inner
        # True after the peer's close or an error. `_error` is raised only after the data that came
        # before it has been returned.
        self._ended = False
        self._error: ssl.SSLError | None = None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        name = name.strip("[]").partition("%")[0].rstrip(".")  # the name as a certificate has it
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
        # Write in pieces, because the outgoing buffer never shrinks from its largest size.
        while rest:
            rest = rest[self._ssl.write(rest[:_PIECE_BYTES]) :]
            records.append(self._outgoing.read())
        self._inner.send(b"".join(records))

    def receive(self) -> bytes:
        """Return all the records that have arrived, so that the caller handles them at once."""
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
