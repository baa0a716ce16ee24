"""Splitting list responses and watch streams into raw objects, using bounded memory."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

import msgspec
from msgspec import Raw

from pyclientgo.client._status import api_error
from pyclientgo.errors import DecodeError
from pyclientgo.objects._internal import raw_json

MAX_OBJECT_BYTES = 32 * 1024 * 1024
"""The server accepts requests of up to 3 MiB, and JSON escapes can make them six times as long."""

WatchEvent = tuple[str, Raw]
"""The event's type (ADDED, MODIFIED, DELETED or BOOKMARK), and its object."""

_ITEMS_START = re.compile(rb'"items"\s*:\s*\[')
# Parts of msgspec's error messages: for input that continues after one value, and for input that
# ends inside a value.
_GOES_ON = re.compile(r"trailing characters \(byte (\d+)\)")
_TRUNCATED = "truncated"
_SHALLOW_BYTES = 2 * raw_json.MAX_DEPTH  # shorter JSON cannot be nested too deeply
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_MAX_PASSES = 16
_TOO_LARGE = f"an object is larger than the limit of {MAX_OBJECT_BYTES >> 20} MiB"
_MALFORMED = (msgspec.DecodeError, UnicodeDecodeError)


class _Line(msgspec.Struct, gc=False):
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]
    object: Raw


_LINE = msgspec.json.Decoder(_Line)
_VALUE = msgspec.json.Decoder(Raw)


class EventFramer:
    """Splits a watch stream, which has one event on each line.

    It splits bytes and not text, so that only a line feed ends a line.
    """

    def __init__(self) -> None:
        self._unfinished = bytearray()

    def feed(self, piece: bytes) -> Iterator[WatchEvent]:
        """Yield the events that `piece` completes.

        An ERROR event is raised as an `ApiError`, after the events before it have been yielded.
        """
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


def _parse_event(line: bytes) -> WatchEvent:
    try:
        try:
            event = _LINE.decode(line)
        except RecursionError:
            members = raw_json.members(line)
            event = _LINE.decode(b'{"type":%b,"object":0}' % bytes(members["type"]))
            event.object = members["object"]
    except (msgspec.ValidationError, KeyError, RecursionError):
        raise DecodeError("a watch event has an unknown type or no object") from None
    except _MALFORMED as error:
        raise DecodeError(f"a watch event is malformed: {error}") from None
    if len(line) > _SHALLOW_BYTES:
        _check_depth(line)
    if event.type == "ERROR":
        raise api_error(event.object)
    return event.type, event.object


class ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class ListFramer:
    """Returns a list's items while the response is still arriving.

    A server may ignore `limit` and send every object in one response, so paging alone does not
    bound memory. Each item is a view into the buffer that it was cut from, and keeps that whole
    buffer alive.
    """

    def __init__(self, batch_bytes: int = 256 * 1024) -> None:
        self._batch_bytes = batch_bytes
        self._next_try = batch_bytes
        self._head: bytes | None = None  # the JSON before the array of items
        # Once the head has been found, this holds "[" and the items that have not been returned
        # yet.
        self._buffer = bytearray()

    def feed(self, piece: bytes) -> list[Raw]:
        self._buffer += piece
        if len(self._buffer) < self._next_try:
            return []
        items = self._cut() if self._head is not None or self._find_head() else []
        if len(self._buffer) > MAX_OBJECT_BYTES:
            raise DecodeError(_TOO_LARGE)
        # Wait for the buffer to double, so that an object that is larger than a batch is not
        # scanned again each time a piece of it arrives.
        self._next_try = min(max(self._batch_bytes, 2 * len(self._buffer)), MAX_OBJECT_BYTES + 1)
        return _checked(items)

    def finish(self) -> tuple[list[Raw], ListMetadata]:
        try:
            members = raw_json.members((self._head or b"") + self._buffer)
            items = [] if bytes(members["items"]) == b"null" else raw_json.items(members["items"])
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
            raw_json.members(head + b"[]}")
        except _MALFORMED:
            return False
        self._head = head
        del self._buffer[: len(head)]
        return True

    def _cut(self) -> list[Raw]:
        """Remove and return the items that are followed by a comma, in one pass over the buffer."""
        text, items, start = memoryview(bytes(self._buffer)), [], 1
        try:
            while (end := _end_of_value(text[start:])) and text[start + end] == ord(","):
                items.append(Raw(text[start : start + end]))
                start += end + 1
        except (*_MALFORMED, RecursionError):
            rest, end = raw_json.leading_items(b"[" + text[start:])
            items += rest
            start += end - 1
        del self._buffer[1:start]
        return items


def _end_of_value(text: memoryview) -> int:
    """The offset just after the first JSON value in `text`, or 0 if nothing follows it yet.

    msgspec decodes only whole documents, but its error message says where the first value ended.
    Any other error is raised. So if msgspec changes that wording, the caller falls back to its slow
    scan, and the result is still right.
    """
    try:
        _VALUE.decode(text)
    except msgspec.DecodeError as error:
        if found := _GOES_ON.search(str(error)):
            return int(found[1]) - 1
        if _TRUNCATED not in str(error):
            raise
    return 0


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
            _check_depth(bytes(item))
    return items


def _check_depth(text: bytes) -> None:
    """Raise if `text` is nested too deeply.

    The exact check is slow, so two cheap tests come first. The depth cannot exceed the number of
    opening brackets. A wide object has many of those, so we then remove the innermost pairs, in
    several passes. Each pass removes most of a wide object's brackets, but lowers its depth by two
    at most.
    """
    if _openings(text) <= raw_json.MAX_DEPTH:
        return
    rest = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    for passes in range(1, _MAX_PASSES + 1):
        # The remaining quotes keep a bracket inside a string from pairing with one outside it.
        rest = rest.replace(b'""', b"").replace(b"{}", b"").replace(b"[]", b"")
        if _openings(rest) + 2 * passes <= raw_json.MAX_DEPTH:
            return
    raw_json.check_depth(text)


def _openings(text: bytes) -> int:
    return text.count(b"[") + text.count(b"{")
