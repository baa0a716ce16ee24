"""Annotations that store the fields which an object's current version cannot hold.

For example, if v1 has no `spec.tier`, an object that is converted from v2 to v1 gets this:

    conversion.pyclientgo/v2.spec.tier: '[{"spec":{"tier":"gold"}},{"spec":{}}]'

The two items are the `original` and `returned` values that `_lost_fields` describes.

Each field has its own annotation. Server-side apply decides what to remove by looking at which keys
the converted object has. If all fields shared one annotation, leaving a field out of an apply would
never remove it.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

Json = dict[str, Any]

MAX_BYTES = 256 * 1024
"""The API server's limit on the total size of an object's annotations."""

_PREFIX = "conversion.pyclientgo/"
_MAX_NAME = 63


def annotate(body: Json, name: str, value: str | None) -> None:
    """Set an annotation, or remove it if `value` is None."""
    others = {k: v for k, v in _of(body).items() if k != name}
    _replace(body, others if value is None else others | {name: value})


def put(body: Json, version: str, original: Json, returned: Json) -> None:
    """Store the two results of `differing` in `body`, for a later conversion back to `version`."""
    take(body, version)
    notes = {
        _key(version, path): msgspec.json.encode(pair, order="sorted").decode()
        for path, pair in _split(original, returned)
    }
    _replace(body, _of(body) | notes)


def take(body: Json, version: str) -> tuple[Json, Json] | None:
    """Remove the annotations that `put` stored for `version`, and return their content.

    Returns None if there are no such annotations. A malformed one is removed and ignored.
    """
    notes = {k: v for k, v in _of(body).items() if k.startswith(f"{_PREFIX}{version}.")}
    _replace(body, {k: v for k, v in _of(body).items() if k not in notes})
    original: Json = {}
    returned: Json = {}
    for text in notes.values():
        with suppress(msgspec.DecodeError, RecursionError):
            before, after = msgspec.json.decode(text, type=tuple[Json, Json])
            _merge(original, before)
            _merge(returned, after)
    return (original, returned) if notes else None


def size(body: Json) -> int:
    return sum(len(f"{name}{value}".encode()) for name, value in _of(body).items())


def _split(original: Json, returned: Json) -> Iterator[tuple[tuple[str, ...], list[Json]]]:
    """Yield the path of each leaf field, with copies of the two trees that hold only that field."""
    for name in original | returned:
        before, after = original.get(name), returned.get(name, {})
        if before and isinstance(before, dict) and isinstance(after, dict):
            for path, (ours, theirs) in _split(before, after):
                yield (name, *path), [{name: ours}, {name: theirs} if name in returned else {}]
        else:
            yield (name,), [{name: t[name]} if name in t else {} for t in (original, returned)]


def _merge(into: Json, tree: Json) -> None:
    for name, value in tree.items():
        if isinstance(value, dict) and isinstance(into.get(name), dict):
            _merge(into[name], value)
        else:
            into[name] = value


def _key(version: str, path: tuple[str, ...]) -> str:
    """Return an annotation key that ends like `v2.spec.tier`.

    If the path is too long or has unsuitable characters, it is cleaned up and a digest is appended.
    """
    name = ".".join((version, *path))
    if len(name) > _MAX_NAME or not all(re.fullmatch("[A-Za-z0-9]+", step) for step in path):
        digest = hashlib.sha256(msgspec.json.encode(path)).hexdigest()[:12]
        name = f"{re.sub('[^-.A-Za-z0-9]', '-', name)[: _MAX_NAME - 13]}_{digest}"
    return _PREFIX + name


def _of(body: Json) -> dict[str, str]:
    return body["metadata"].get("annotations") or {}


def _replace(body: Json, annotations: dict[str, str]) -> None:
    body["metadata"].pop("annotations", None)
    if annotations:
        body["metadata"]["annotations"] = annotations
