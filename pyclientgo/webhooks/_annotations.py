"""The annotations in which an object carries what its present version cannot hold.

Each field has one of its own. Server-side apply decides what to remove by which keys a converted
object has, so with a single annotation a field could never be taken out of an apply.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

Json = dict[str, Any]

MAX_BYTES = 256 * 1024
"""The API server's limit for all of an object's annotations."""

_PREFIX = "conversion.pyclientgo/"
_MAX_NAME = 63


def annotate(body: Json, name: str, value: str | None) -> None:
    """Set an annotation, or with None remove it."""
    others = {k: v for k, v in _of(body).items() if k != name}
    _replace(body, others if value is None else others | {name: value})


def put(body: Json, version: str, original: Json, returned: Json) -> None:
    """Note the two results of `differing`, for the way back to `version`."""
    take(body, version)
    notes = {
        _key(version, path): msgspec.json.encode(pair, order="sorted").decode()
        for path, pair in _split(original, returned)
    }
    _replace(body, _of(body) | notes)


def take(body: Json, version: str) -> tuple[Json, Json] | None:
    """Remove what `put` has noted, and give it. An annotation that is damaged is passed over."""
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
    """For each field that has no members: its path, and the two trees cut down to it."""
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
    """`v2.spec.tier`, or with a digest if the path cannot be an annotation's name."""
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
