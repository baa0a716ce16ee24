"""Cutting JSON into raw parts without decoding them.

msgspec does the work. It recurses, and Python stops it long before the 10,000 levels that the
API server accepts, so a slow loop takes over for such objects: one must not stall a whole cache.
"""

import marshal
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

import msgspec
from msgspec import Raw

from pyclientgo.errors import DecodeError

MAX_DEPTH = 10_100
"""The server's limit, plus room for the list or event around an object."""

Json = bytes | bytearray | memoryview | Raw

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
    try:
        return msgspec.json.decode(data)
    except RecursionError:
        raise DecodeError(f"{subject} is nested too deeply to decode in Python") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        cause = error.reason if isinstance(error, UnicodeDecodeError) else error
        raise DecodeError(f"{subject} cannot be decoded: {cause}") from None


def plain_copy(value: Any) -> Any:
    """A copy, if `value` holds nothing but JSON's own types, no None and no huge integer.

    Otherwise None. This is several times faster than a walk in Python.
    """
    try:
        marshal.dumps(value)  # it refuses every subclass, such as a dict that has an origin
        text = msgspec.json.encode(value)
        if b"null" in text or b"0" * 19 in text.translate(_DIGITS_AS_ZERO):
            return None
        twin = msgspec.json.decode(text)
        return twin if twin == value else None  # bytes, tuples and numbers as keys differ
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None


def same(left: Any, right: Any) -> bool:
    """Equality of JSON values, in which `true` is not `1`."""
    if left is right:
        return True
    if left != right:
        return False
    if isinstance(left, (dict, list)):
        with suppress(TypeError, ValueError):  # equal text settles it without a walk in Python
            if msgspec.json.encode(left) == msgspec.json.encode(right):
                return True
    if isinstance(left, dict):
        return all(same(value, right[name]) for name, value in left.items())
    if isinstance(left, list):
        return all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool)


def find(data: Json, path: tuple[str | int, ...]) -> Json | None:
    """The raw value at `path`, or None if the path leads nowhere."""
    try:
        for step in path:
            data = members(data)[step] if isinstance(step, str) else items(data)[step]
    except (LookupError, msgspec.ValidationError):
        return None
    return data


def check_depth(data: Json) -> None:
    """How deep msgspec gets depends on the version of Python, and the limit must not."""
    text = bytes(data)
    if text.count(b"[") + text.count(b"{") > MAX_DEPTH:
        brackets = _STRING.sub(b"", text).translate(None, _NOT_BRACKETS)
        if max(accumulate(1 if b in b"[{" else -1 for b in brackets), default=0) > MAX_DEPTH:
            raise DecodeError(_TOO_DEEP)


def leading_items(text: bytes) -> tuple[list[Raw], int]:
    """The items that a comma follows in the start of an array, and the offset after that comma."""
    spans = [(start, end) for start, end in _spans(text) if text[end] == ord(",")]
    return [Raw(text[start:end].strip()) for start, end in spans], spans[-1][1] + 1 if spans else 1


def _split_slowly(data: Json) -> list[Raw]:
    text = bytes(data).strip()
    spans = list(_spans(text))
    if not spans or spans[-1][1] != len(text) - 1 or text[-1] not in b"]}":
        raise msgspec.DecodeError("the JSON is not balanced")
    return [Raw(text[start:end].strip()) for start, end in spans]


def _spans(text: bytes) -> Iterator[tuple[int, int]]:
    """Where each complete name and value directly inside the first container starts and ends."""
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
