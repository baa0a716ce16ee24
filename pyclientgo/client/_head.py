"""Reading and writing the head of an HTTP/1.1 message: its start line and its headers.

We cannot use `http.client`. It refuses a response with 100 headers, and the response to one write
can have thousands of Warning headers.
"""

import re
from collections.abc import Callable, Iterable

import msgspec

MAX_HEAD_BYTES = 10 * 1024 * 1024  # as in Go
_MAX_LINES = 100_000
_MAX_INTERIM = 100

_END = re.compile(rb"\n\r?\n")
_STATUS_LINE = re.compile(r"HTTP/1\.([01]) ([1-9][0-9][0-9])(?: (.*))?")
_LENGTH = re.compile(r"[0-9]{1,18}")
_TARGET = re.compile(r"[!-~]+")


class Malformed(OSError):
    """The peer sent something that is not HTTP, or is over a limit."""


class Head(msgspec.Struct, frozen=True):
    """The head of a response. Header names are in lower case, and values are read as Latin-1."""

    status: int
    reason: str
    headers: dict[str, list[str]]
    is_http11: bool

    def get(self, name: str) -> str:
        """A header's value, or "" if it is absent. Repeated headers are joined with commas."""
        return ", ".join(self.headers.get(name, ()))

    @property
    def keeps_alive(self) -> bool:
        return self.is_http11 and "close" not in self.get("connection").lower()

    @property
    def is_chunked(self) -> bool:
        coding = self.get("transfer-encoding").lower()
        if coding not in ("", "chunked"):
            raise Malformed("the response has a Transfer-Encoding other than chunked")
        return bool(coding)

    @property
    def length(self) -> int | None:
        """The size of the body in bytes, or None if the head does not give it."""
        if self.status in (204, 304):
            return 0
        if self.status == 101:
            return None
        if self.is_chunked or not (given := self.headers.get("content-length")):
            return None
        if len(set(given)) > 1 or not _LENGTH.fullmatch(given[0]):
            raise Malformed("the response's Content-Length is not one number")
        return int(given[0])


def request_head(method: str, target: str, headers: Iterable[tuple[str, str]]) -> bytes:
    if not _TARGET.fullmatch(target):
        raise ValueError(f"{target!r} cannot be the target of a request: it is not escaped")
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers)]
    text = "\r\n".join(lines) + "\r\n\r\n"
    if not text.count("\r") == text.count("\n") == len(lines) + 1:
        raise ValueError("a header holds a line break")
    return text.encode("latin-1")


def read_head(receive: Callable[[], bytes]) -> tuple[Head, bytes]:
    """Read a response's head, skipping interim responses such as 100 Continue.

    Returns the head, and any bytes that arrived after it. Raises `OSError`.
    """
    rest = b""
    for _ in range(_MAX_INTERIM):
        text, rest = _cut(rest, receive)
        head = _parse(text)
        if head.status >= 200 or head.status == 101:
            return head, rest
    raise Malformed(f"the peer sent {_MAX_INTERIM} interim responses and no final one")


def _cut(start: bytes, receive: Callable[[], bytes]) -> tuple[str, bytes]:
    if not (start := start or receive()):
        raise ConnectionError("the connection closed with no response")
    data, searched = bytearray(start), 0
    while not (end := _END.search(data, searched, MAX_HEAD_BYTES)):
        if not b"HTTP/1.".startswith(data[:7]):
            raise Malformed("the peer does not speak HTTP/1; check the port, and http or https")
        if len(data) >= MAX_HEAD_BYTES:
            raise Malformed(f"the response's headers are over {MAX_HEAD_BYTES >> 20} MiB")
        searched = max(len(data) - 2, 0)
        if not (piece := receive()):
            raise ConnectionError("the response was cut short")
        data += piece
    return data[: end.start()].decode("latin-1").removesuffix("\r"), bytes(data[end.end() :])


def _parse(text: str) -> Head:
    # A line that begins with a space or a tab continues the line before it.
    text = text.replace("\r\n", "\n").replace("\n ", " ").replace("\n\t", " ")
    first, *lines = text.split("\n", _MAX_LINES + 1)
    if not (start := _STATUS_LINE.fullmatch(first)):
        raise Malformed("the peer does not speak HTTP/1; check the port, and http or https")
    if len(lines) > _MAX_LINES:
        raise Malformed(f"the response has more than {_MAX_LINES:,} headers")
    headers: dict[str, list[str]] = {}
    for line in lines:
        name, colon, value = line.partition(":")
        if not name or not colon or " " in name or "\t" in name or "\r" in line:
            raise Malformed("the response has a malformed header")
        headers.setdefault(name.lower(), []).append(value.strip(" \t"))
    return Head(int(start[2]), start[3] or "", headers, start[1] == "1")


def printable(value: str, limit: int) -> str:
    """Make text from a head safe to log: shorten it to `limit`, and blank control characters."""
    text = value[:limit].encode("latin-1").decode(errors="replace")
    return "".join(c if c.isprintable() else " " for c in text) + "..." * (len(value) > limit)
