"""HTTP's chunked encoding, which watches and large lists arrive in."""

import re

from pyclientgo.client._head import Malformed

_MAX_FRAMING_BYTES = 8 * 1024
_BOUNDARY = re.compile(rb"\r\n([0-9A-Fa-f]{1,16})(?:[ \t;][^\r\n]*)?\r\n")
_TRAILERS = re.compile(rb"(?:[^\r\n]+\r\n)*\r\n")
_UNFINISHED = re.compile(rb"(?:\r\n[0-9A-Fa-f]{0,16}(?:[ \t;][^\r\n]*)?)?\r?")


class Dechunker:
    def __init__(self) -> None:
        self.ended = False
        self._left = 0  # of the current chunk
        self._framing = b"\r\n"  # what has come since the last chunk; as if one preceded the first

    def feed(self, data: bytes) -> bytes:
        """The content in the next bytes off the wire, perhaps none. Raises `OSError`."""
        left = self._left
        if len(data) <= left:
            if not data:
                raise ConnectionError("the response was cut short")
            self._left -= len(data)
            return data
        if left and len(data) == left + 2 and data.endswith(b"\r\n"):  # as a watch event ends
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
