"""Cutting list responses and watch streams into raw objects, in bounded memory."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

import msgspec
from msgspec import Raw

from pyclientgo.client._status import api_error
from pyclientgo.errors import DecodeError
from pyclientgo.objects import _json

MAX_OBJECT_BYTES = 32 * 1024 * 1024
"""The server takes requests of 3 MiB, and escaping for JSON can make them six times as long."""

Event = tuple[str, Raw]
"""ADDED, MODIFIED, DELETED or BOOKMARK, and the object."""

_ITEMS_START = re.compile(rb'"items"\s*:\s*\[')
_FIRST_MEMBER = re.compile(rb'\[\s*(\{"\w+":)')
_GUESSES = 12
_SHALLOW_BYTES = 2 * _json.MAX_DEPTH  # nothing shorter can be nested too deeply
_TOO_LARGE = f"an object is larger than the limit of {MAX_OBJECT_BYTES >> 20} MiB"
_MALFORMED = (msgspec.DecodeError, UnicodeDecodeError)


class _Line(msgspec.Struct, gc=False):
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]
    object: Raw


_LINE = msgspec.json.Decoder(_Line)


class EventFramer:
    """A watch stream has one event per line. It is cut as bytes: only a line feed ends a line."""

    def __init__(self) -> None:
        self._unfinished = bytearray()

    def feed(self, piece: bytes) -> Iterator[Event]:
        """The events that `piece` completes. An ERROR event is raised, after those before it."""
        *lines, rest = piece.split(b"\n")
        if lines and self._unfinished:
            lines[0] = b"".join((self._unfinished, lines[0]))
            self._unfinished = bytearray()
        self._unfinished += rest
        for line in lines:
            if len(line) > MAX_OBJECT_BYTES:
                raise DecodeError(_TOO_LARGE)
            if line and not line.isspace():
                yield _parse_event(line)
        if len(self._unfinished) > MAX_OBJECT_BYTES:
            raise DecodeError(_TOO_LARGE)


def _parse_event(line: bytes) -> Event:
    try:
        try:
            event = _LINE.decode(line)
        except RecursionError:
            members = _json.members(line)
            event = _LINE.decode(b'{"type":%b,"object":0}' % bytes(members["type"]))
            event.object = members["object"]
    except (msgspec.ValidationError, KeyError, RecursionError):
        raise DecodeError("a watch event has an unknown type or no object") from None
    except _MALFORMED as error:
        raise DecodeError(f"a watch event is malformed: {error}") from None
    if len(line) > _SHALLOW_BYTES:
        _json.check_depth(line)
    if event.type == "ERROR":
        raise api_error(event.object)
    return event.type, event.object


class ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class ListFramer:
    """Hands out a list's items while it is still arriving.

    A server may ignore `limit` and send every object in one response, so paging does not bound
    memory. Each item pins the piece that it was cut from.
    """

    def __init__(self, batch_bytes: int = 256 * 1024) -> None:
        self._batch_bytes = batch_bytes
        self._next_try = batch_bytes
        self._head: bytes | None = None  # what precedes the array of items
        self._buffer = bytearray()  # once the head is known: "[" and the items not handed out

    def feed(self, piece: bytes) -> list[Raw]:
        self._buffer += piece
        if len(self._buffer) < self._next_try:
            return []
        items = self._cut() if self._head is not None or self._find_head() else []
        if len(self._buffer) > MAX_OBJECT_BYTES:
            raise DecodeError(_TOO_LARGE)
        # An object that is larger than a batch is not scanned again for every piece of it.
        self._next_try = min(max(self._batch_bytes, 2 * len(self._buffer)), MAX_OBJECT_BYTES + 1)
        return _checked(items)

    def finish(self) -> tuple[list[Raw], ListMetadata]:
        try:
            members = _json.members((self._head or b"") + self._buffer)
            items = [] if bytes(members["items"]) == b"null" else _json.items(members["items"])
            return _checked(items), msgspec.json.decode(
                members.get("metadata", b"{}"), type=ListMetadata
            )
        except _MALFORMED as error:
            raise DecodeError(f"a list response is malformed: {error}") from None
        except KeyError:
            raise DecodeError("a list response has no items") from None

    def _find_head(self) -> bool:
        found = _ITEMS_START.search(self._buffer)
        if found is None:
            return False
        head = bytes(self._buffer[: found.end() - 1])
        try:
            _json.members(head + b"[]}")
        except _MALFORMED:
            return False
        self._head = head
        del self._buffer[: len(head)]
        return True

    def _cut(self) -> list[Raw]:
        """Take the complete items off the buffer.

        The next item probably starts as the first one does. A guess is proved by parsing all
        that precedes it, which succeeds only at a true boundary. A slow scan is the last resort.
        """
        first = _FIRST_MEMBER.match(self._buffer)
        marker = b"," + (first[1] if first else b"{")
        comma = len(self._buffer)
        for _ in range(_GUESSES):
            comma = self._buffer.rfind(marker, 0, comma)
            if comma < 0:
                break
            try:
                items = _json.items(self._buffer[:comma] + b"]")
            except _MALFORMED:
                continue
            del self._buffer[1 : comma + 1]
            return items
        items, end = _json.leading_items(bytes(self._buffer))
        del self._buffer[1:end]
        return items


def read_list(read: Callable[[], bytes], take: Callable[[Iterable[Raw]], object]) -> ListMetadata:
    """Read a list's response to its end, passing the items to `take` as they arrive."""
    framer = ListFramer()
    while piece := read():
        take(framer.feed(piece))
    rest, metadata = framer.finish()
    take(rest)
    return metadata


def _checked(items: list[Raw]) -> list[Raw]:
    for item in items:
        if len(item) > _SHALLOW_BYTES:
            _json.check_depth(item)
    return items
