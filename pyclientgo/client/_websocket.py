"""WebSocket support for exec: the opening handshake, and the binary messages that follow."""

import hashlib
import os
from base64 import b64encode
from collections.abc import Iterator

from pyclientgo.client._backend import Duplex
from pyclientgo.client._head import Head, Malformed

_ACCEPT_SUFFIX = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"  # fixed by RFC 6455


def offer(protocol: str) -> dict[str, str]:
    """The headers that ask for a WebSocket."""
    return {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": b64encode(os.urandom(16)).decode(),
        "Sec-WebSocket-Protocol": protocol,
    }


def check_acceptance(head: Head, offered: dict[str, str]) -> None:
    key = (offered["Sec-WebSocket-Key"] + _ACCEPT_SUFFIX).encode()
    proof = b64encode(hashlib.sha1(key, usedforsecurity=False).digest()).decode()
    if head.status != 101 or head.get("sec-websocket-accept") != proof:
        raise Malformed("the answer does not open a WebSocket; does a proxy on the way allow them?")
    if head.get("sec-websocket-protocol") != (protocol := offered["Sec-WebSocket-Protocol"]):
        raise Malformed(f"the server opened a WebSocket, but not for {protocol}")


class Channels:
    """Kubernetes' streams within one WebSocket. A message's first byte is its channel number."""

    def __init__(self, duplex: Duplex) -> None:
        from wsproto import connection, events  # imported late, as few programs need it

        self.ended = ""  # once the connection has ended, this says why
        self._duplex = duplex
        self._events = events
        self._frames = connection.Connection(connection.ConnectionType.CLIENT)
        self._channel: int | None = None  # the channel of the message that is arriving

    def send(self, channel: int, data: bytes) -> None:
        self._duplex.write(self._frames.send(self._events.BytesMessage(bytes([channel]) + data)))

    def ping(self) -> None:
        self._duplex.write(self._frames.send(self._events.Ping()))

    def receive(self) -> Iterator[tuple[int, bytes]]:
        """Read once, and yield the channel and data of whatever arrived, if anything.

        A large message is yielded in several pieces.
        """
        if not (received := self._duplex.read()):
            self.ended = "the connection was closed"
            return
        self._frames.receive_data(received)
        for event in self._frames.events():
            if isinstance(event, self._events.BytesMessage):
                data = bytes(event.data)
                if self._channel is None and data:
                    self._channel, data = data[0], data[1:]
                if self._channel is not None and data:
                    yield self._channel, data
                if event.message_finished:
                    self._channel = None
            elif isinstance(event, self._events.Ping) and self._duplex.has_sent_all:
                self._duplex.write(self._frames.send(event.response()))
            elif isinstance(event, self._events.CloseConnection):
                self.ended = f"the WebSocket was closed ({event.code} {event.reason or ''!r})"
                return
            elif isinstance(event, self._events.TextMessage):
                self.ended = "the server sent text, where the protocol is binary"
                return
