"""Reading a response's body."""

import http.client
import math
import zlib
from collections.abc import Callable

from pyclientgo._cancel import Cancel
from pyclientgo.client._chunks import Dechunker
from pyclientgo.client._connection import NETWORK_ERRORS, Connection
from pyclientgo.client._request import Request
from pyclientgo.client._status import api_error
from pyclientgo.errors import DecodeError, TransportError

_READ_BYTES = 256 * 1024
_RECEIVE_BYTES = 32 * 1024
_MAX_ERROR_BYTES = 8 * 1024 * 1024


class Response:
    """A body that is read piece by piece, each within `timeout` seconds."""

    def __init__(
        self,
        failure: Callable[[BaseException], TransportError],
        request: Request,
        connection: Connection,
        raw: http.client.HTTPResponse,
        cancel: Cancel,
        timeout: float,
    ) -> None:
        self.timeout = timeout
        self.finished = False
        self._lasting_timeout: float | None = None  # the socket's, if no deadline shortens it
        self._failure = failure
        self._request = request
        self._connection = connection
        self._raw = raw
        self._cancel = cancel
        self._chunks = Dechunker() if raw.chunked else None
        # Whatever was buffered along with the headers comes first, however much that is.
        self._receive: Callable[[int], bytes] = lambda _: raw.fp.read1(-1)
        gzipped = raw.headers.get("Content-Encoding") == "gzip"
        self._inflater = zlib.decompressobj(16 + zlib.MAX_WBITS) if gzipped else None

    def read(self) -> bytes:
        """The next piece, as soon as there is one; b"" at the end."""
        if self._inflater is None:
            return self._read_raw()
        while True:
            packed = self._inflater.unconsumed_tail or self._read_raw()
            try:
                piece = self._inflater.decompress(packed, _READ_BYTES)
            except zlib.error as error:
                raise DecodeError(f"the response to {self._request.path} is not gzip") from error
            if piece or not packed:
                return piece

    def _read_raw(self) -> bytes:
        if self.finished:
            return b""
        try:
            piece = self._read_plain() if self._chunks is None else self._read_chunks(self._chunks)
        except NETWORK_ERRORS as error:
            self._cancel.check()
            raise self._failure(error) from error
        if self.finished:
            self._raw.close()
        return piece

    def _read_plain(self) -> bytes:
        self._set_timeout()
        piece = self._raw.read1(_READ_BYTES)
        if not piece and self._raw.length:
            raise http.client.HTTPException("the response was cut short")
        self.finished = not piece
        return piece

    def _read_chunks(self, chunks: Dechunker) -> bytes:
        piece = b""
        while not piece and not chunks.ended:
            if self.timeout != self._lasting_timeout:
                self._set_timeout()
            piece = chunks.feed(self._receive(_RECEIVE_BYTES))
            self._receive = self._connection.receive
        self.finished = chunks.ended
        return piece

    def _set_timeout(self) -> None:
        if not self._raw.isclosed():
            self._connection.set_timeout(within_deadline(self.timeout, self._cancel))
        self._lasting_timeout = self.timeout if self._cancel.deadline == math.inf else None

    def raise_for_status(self) -> None:
        if 200 <= self._raw.status < 300:
            return
        body = bytearray()
        while len(body) < _MAX_ERROR_BYTES and (piece := self.read()):
            body += piece
        raise api_error(
            body,
            code=self._raw.status,
            method=self._request.method,
            path=self._request.path,
            retry_after=self._raw.headers.get("Retry-After", "").strip(),
        )


def within_deadline(timeout: float, cancel: Cancel) -> float:
    """`timeout`, or what is left of the request's deadline."""
    if (left := cancel.time_left()) <= 0:
        raise TimeoutError
    return min(timeout, left)
