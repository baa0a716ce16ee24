"""Splitting JSON into raw parts without decoding them, and comparing decoded JSON.

msgspec normally does the splitting. But it is recursive, and hits Python's recursion limit long
before the 10,000 levels of nesting that the API server accepts. One such object must not stall a
whole cache, so we then fall back to a slow loop that does not recurse.
"""

import marshal
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

import msgspec
from msgspec import Raw

from pyclientgo.errors import DecodeError

MAX_DEPTH = 10_100
"""The server's limit on nesting, plus room for the list or watch event around an object."""

Json = bytes | bytearray | memoryview | Raw

SCALAR_TYPES = frozenset((str, int, bool, float, type(None)))

LISTS = (list, tuple, set, frozenset, deque)
"""The Python types that are written as a JSON list."""

_MEMBERS = msgspec.json.Decoder(dict[str, Raw])
_ITEMS = msgspec.json.Decoder(list[Raw])
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_TOKEN = re.compile(_STRING.pattern + rb"|[][{},:]", re.DOTALL)
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_TOO_DEEP = f"the JSON is nested deeper than the limit of {MAX_DEPTH} levels"


def members(data: Json) -> dict[str, Raw]:
    """The members of a JSON object. Raises msgspec's errors for anything else."""
    try:
        return _MEMBERS.decode(data)
    except RecursionError:
        parts = _split_slowly(data)
        names = (msgspec.json.decode(part, type=str) for part in parts[::2])
        return dict(zip(names, parts[1::2], strict=False))


def items(data: Json) -> list[Raw]:
    """The items of a JSON array. Raises msgspec's errors for anything else."""
    try:
        return _ITEMS.decode(data)
    except RecursionError:
        return _split_slowly(data)


def decode(data: Json, subject: object) -> Any:
    """Decode JSON into dicts and lists. Raises `DecodeError`, whose message names `subject`."""
    try:
        return msgspec.json.decode(data)
    except RecursionError:
        raise DecodeError(f"{subject} is nested too deeply to decode in Python") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        cause = error.reason if isinstance(error, UnicodeDecodeError) else error
        raise DecodeError(f"{subject} cannot be decoded: {cause}") from None


def plain_copy(value: Any) -> Any:
    """Return a deep copy of `value` if it is already plain JSON, and otherwise None.

    Plain means only JSON's own types, with no None and no huge integer. This is the encoder's fast
    path: it is several times faster than walking the value in Python.
    """
    try:
        marshal.dumps(value)  # this raises for any subclass, such as a dict that has an origin
        text = msgspec.json.encode(value)
        if b"null" in text or b"0" * 19 in text.translate(_DIGITS_AS_ZERO):
            return None
        twin = msgspec.json.decode(text)
        # Bytes, tuples and numeric keys do not survive the round trip.
        return twin if twin == value else None
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None


def same(left: Any, right: Any) -> bool:
    """Whether two JSON values are equal. Unlike for Python's `==`, `true` is not equal to `1`."""
    if left is right:
        return True
    if left != right:
        return False
    if isinstance(left, (dict, list)):
        # If they encode alike, we need not walk them in Python.
        with suppress(TypeError, ValueError):
            if msgspec.json.encode(left) == msgspec.json.encode(right):
                return True
    if isinstance(left, dict):
        return all(same(value, right[name]) for name, value in left.items())
    if isinstance(left, list):
        return all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool)


def find(data: Json, path: tuple[str | int, ...]) -> Json | None:
    """The raw JSON at `path`, or None if there is no such path."""
    try:
        for step in path:
            data = members(data)[step] if isinstance(step, str) else items(data)[step]
    except (LookupError, msgspec.ValidationError):
        return None
    return data


def check_depth(data: Json) -> None:
    """Raise `DecodeError` if the JSON is nested deeper than `MAX_DEPTH`.

    We cannot leave this to msgspec, whose limit depends on the version of Python.
    """
    text = bytes(data)
    if text.count(b"[") + text.count(b"{") > MAX_DEPTH:
        brackets = _STRING.sub(b"", text).translate(None, _NOT_BRACKETS)
        if max(accumulate(1 if b in b"[{" else -1 for b in brackets), default=0) > MAX_DEPTH:
            raise DecodeError(_TOO_DEEP)


def leading_items(text: bytes) -> tuple[list[Raw], int]:
    """Split the start of an array that has not fully arrived.

    Returns the items that are followed by a comma, and the offset after the last such comma. For
    `[1, 2, 3` these are 1 and 2, since the 3 may be incomplete.
    """
    spans = [(start, end) for start, end in _spans(text) if text[end] == ord(",")]
    return [Raw(text[start:end].strip()) for start, end in spans], spans[-1][1] + 1 if spans else 1


def _split_slowly(data: Json) -> list[Raw]:
    text = bytes(data).strip()
    spans = list(_spans(text))
    if not spans or spans[-1][1] != len(text) - 1 or text[-1] not in b"]}":
        raise msgspec.DecodeError("the JSON is not balanced")
    return [Raw(text[start:end].strip()) for start, end in spans]


def _spans(text: bytes) -> Iterator[tuple[int, int]]:
    """The start and end offsets of each complete key and value in the outermost object or array."""
    depth = start = 0
    for token in _TOKEN.finditer(text):
        first = text[token.start()]
        if first in b"[{":
            depth += 1
            if depth > MAX_DEPTH:
                raise DecodeError(_TOO_DEEP)
            if depth == 1:
                start = token.end()
        elif first in b"]},:":
            if depth == 1:
                yield start, token.start()
                start = token.end()
            if first in b"]}":
                depth -= 1
                if depth == 0:
                    return
