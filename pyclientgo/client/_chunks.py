"""Decoding HTTP's chunked transfer encoding, in which watches and large lists arrive."""

import re

from pyclientgo.client._head import Malformed

_MAX_FRAMING_BYTES = 8 * 1024
_BOUNDARY = re.compile(rb"\r\n([0-9A-Fa-f]{1,16})(?:[ \t;][^\r\n]*)?\r\n")
_TRAILERS = re.compile(rb"(?:[^\r\n]+\r\n)*\r\n")
_UNFINISHED = re.compile(rb"(?:\r\n[0-9A-Fa-f]{0,16}(?:[ \t;][^\r\n]*)?)?\r?")


class Dechunker:
    def __init__(self) -> None:
        self.ended = False
        self._left = 0  # bytes of the current chunk that have yet to arrive
        # The bytes received since the last chunk's content. It starts as a line break, so that the
        # first chunk's header can be matched like all the others.
        self._framing = b"\r\n"

    def feed(self, data: bytes) -> bytes:
        """Take the next bytes from the connection, and return the content in them.

        The result is empty if they were only framing. Raises `OSError` if the encoding is
        malformed, or if `data` is empty, which means that the connection closed early.
        """
        left = self._left
        if len(data) <= left:
            if not data:
                raise ConnectionError("the response was cut short")
            self._left -= len(data)
            return data
        # Fast path: exactly the rest of a chunk, which is how a watch event usually ends.
        if left and len(data) == left + 2 and data.endswith(b"\r\n"):
            self._left, self._framing = 0, b"\r\n"
            return data[:left]
        data = self._framing + data
        parts, position, self._left = [data[:left]], left, 0
        while boundary := _BOUNDARY.match(data, position):
            start, size = boundary.end(), int(boundary[1], 16)
            if not size:
                self.ended = _TRAILERS.match(data, start) is not None
                break
            position = start + size
            parts.append(data[start:position])
            if position >= len(data):
                self._left = position - len(data)
                break
        self._framing = framing = data[position:]
        is_usual = boundary or framing == b"\r\n"
        if len(framing) > _MAX_FRAMING_BYTES or not (is_usual or _UNFINISHED.fullmatch(framing)):
            raise Malformed("the response's chunked encoding is malformed")
        return b"".join(parts)
