"""Reading a response's body."""

import zlib
from collections.abc import Callable
from typing import TypeVar

from pyclientgo._cancel import Cancel
from pyclientgo.client._backend import DuplexSilence
from pyclientgo.client._chunks import Dechunker
from pyclientgo.client._connection import Connection
from pyclientgo.client._head import Head
from pyclientgo.client._request import Request
from pyclientgo.client._status import api_error
from pyclientgo.errors import ApiError, DecodeError, TransportError

R = TypeVar("R")

_INFLATED_BYTES = 256 * 1024
_MAX_ERROR_BYTES = 8 * 1024 * 1024
_GZIP = 16 + zlib.MAX_WBITS
_CUT_SHORT = "the response was cut short"


class BodyReader:
    """Reads a body by its Content-Length or its chunks, without decompressing it.

    Its methods raise `OSError`.
    """

    def __init__(self, head: Head, start: bytes, receive: Callable[[], bytes]) -> None:
        self._start = start  # the bytes that arrived together with the head
        self._receive = receive
        self._left = head.length
        self._chunks = Dechunker() if head.is_chunked else None
        self.ended = self._left == 0
        # If true, the connection cannot take another request after this body.
        self.is_last = not head.keeps_alive or (self.ended and bool(start))

    def read(self) -> bytes:
        """Block until more of the body arrives, and return it. Returns b"" at the end."""
        piece = b""
        while not piece and not self.ended:
            data, self._start = self._start or self._receive(), b""
            if self._chunks is not None:
                piece, self.ended = self._chunks.feed(data), self._chunks.ended
            elif self._left is None:
                piece, self.ended, self.is_last = data, not data, True
            elif data:
                piece = data[: self._left]
                self._left -= len(piece)
                self.ended = not self._left
                self.is_last |= len(piece) < len(data)
            else:
                raise ConnectionError(_CUT_SHORT)
        return piece


class _Inflater:
    """Decompresses gzip in pieces of bounded size, however high the compression ratio is."""

    def __init__(self, read: Callable[[], bytes]) -> None:
        self._read = read
        self._member = zlib.decompressobj(_GZIP)
        self._begun = False

    def read(self) -> bytes:
        while True:
            if self._member.eof:  # a gzip stream may have several members
                if not (packed := self._member.unused_data or self._read()):
                    return b""
                self._member = zlib.decompressobj(_GZIP)
            else:
                packed = self._member.unconsumed_tail or self._read()
            self._begun |= bool(packed)
            if piece := self._member.decompress(packed, _INFLATED_BYTES):
                return piece
            if not packed and not self._member.eof:
                if self._begun:
                    raise ConnectionError(_CUT_SHORT)
                return b""


class HttpResponse:
    """A response whose body is read piece by piece. Each piece must come within `timeout`."""

    def __init__(
        self,
        failure: Callable[[OSError], TransportError],
        request: Request,
        connection: Connection,
        head: Head,
        start: bytes,
        cancel: Cancel,
    ) -> None:
        self.head = head
        self.timeout = connection.tcp.timeout
        self._failure = failure
        self._request = request
        self._connection = connection
        self._cancel = cancel
        self._body = BodyReader(head, start, connection.wire.receive)
        self._read = self._body.read
        if head.get("content-encoding").lower() == "gzip":
            self._read = _Inflater(self._body.read).read

    @property
    def is_success(self) -> bool:
        return 200 <= self.head.status < 300

    @property
    def frees_connection(self) -> bool:
        return self._body.ended and not self._body.is_last

    def read(self) -> bytes:
        """Block until more of the body arrives, and return it. Returns b"" at the end."""
        self._connection.tcp.timeout = self.timeout
        try:
            piece = self._read()
        except zlib.error as error:
            raise DecodeError(f"the response to {self._request.path} is not gzip") from error
        except OSError as error:
            self._cancel.check()
            raise self._failure(error) from error
        if not piece and self._body.is_last:
            # This body ends when the connection closes, and an abort looks just the same.
            self._cancel.check()
        return piece

    def refusal(self) -> ApiError:
        """Read the body of a failed response, and return the error to raise."""
        body = bytearray()
        try:
            while len(body) < _MAX_ERROR_BYTES and (piece := self.read()):
                body += piece
        except (TransportError, DecodeError):
            # The status code is enough to classify the error, except for a 404: only its body says
            # whether the object or the whole kind is missing.
            if self.head.status == 404:
                raise
        return api_error(
            body,
            code=self.head.status,
            method=self._request.method,
            path=self._request.path,
            retry_after=self.head.get("retry-after"),
        )


class UpgradedResponse(HttpResponse):
    """A connection that was upgraded to a WebSocket. It implements `Duplex` over HTTP."""

    @property
    def is_success(self) -> bool:
        return True

    @property
    def frees_connection(self) -> bool:
        return False

    @property
    def has_sent_all(self) -> bool:
        return self._connection.tcp.has_sent_all

    def write(self, data: bytes) -> None:
        self._connection.wire.send(data)

    def flush(self) -> bool:
        connection = self._connection
        return self._wait(lambda: not connection.wire.has_input() and connection.tcp.flush())

    def read(self) -> bytes:
        return self._wait(self._body.read)

    def _wait(self, operation: Callable[[], R]) -> R:
        self._connection.tcp.timeout = self.timeout
        try:
            result = operation()
        except OSError as error:
            self._cancel.check()
            # Our own timeout has no errno, and leaves the connection usable. A timeout with an
            # errno comes from the operating system, and means that the connection is dead.
            if type(error) is TimeoutError and not error.errno and self._cancel.time_left() > 0:
                raise DuplexSilence("nothing arrived in time") from None
            raise TransportError(str(self._failure(error)), maybe_applied=True) from error
        self._cancel.check()
        return result
