"""The rules for single values that JSON cannot hold as they are: bytes, times and odd numbers."""

import base64
import logging
import math
from datetime import UTC, datetime
from typing import Any, get_origin

from pyclientgo._reporter import Reporter
from pyclientgo.clock import Clock
from pyclientgo.objects._fields import Field, Path, dotted, types_at
from pyclientgo.objects._model import is_official
from pyclientgo.objects._resource import Resource, official_model

# The server parses these fields with exactly six fractional digits. Any other accepts them too.
_MICROSECOND_FIELDS = ("acquireTime", "renewTime", "pingTime", "eventTime", "lastObservedTime")
_PLAIN_WAY = "pyclientgo.encode_secret_data({key: raw_bytes}) gives base64 text"

reporter = Reporter(logging.getLogger("pyclientgo.objects"), Clock())


def check_text(text: str, path: Path) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError(
            f"{dotted(path)!a} holds half of a surrogate pair, which is no text"
        ) from None
    return text


def check_number(number: float, path: Path) -> float:
    if isinstance(number, float):
        if not math.isfinite(number):
            raise ValueError(f"{dotted(path)} is {number}, which JSON cannot hold")
    elif not -(2**63) <= number < 2**63:
        raise ValueError(f"{dotted(path)} does not fit 64 bits, and the server would round it")
    return number


def encode_time(moment: datetime, path: Path) -> str:
    offset = moment.utcoffset()
    if offset is None:
        raise ValueError(
            f"{dotted(path)} is a datetime with no time zone: use datetime.now(UTC), or set tzinfo"
        )
    exact = bool(path) and str(path[-1]) in _MICROSECOND_FIELDS
    if exact or offset.total_seconds() % 60:  # an offset can be written only in whole minutes
        moment = moment.astimezone(UTC)
    text = datetime.isoformat(moment, timespec="microseconds" if exact else "auto")
    return text.removesuffix("+00:00") + "Z" if text.endswith("+00:00") else text


def encode_bytes(data: bytes, path: Path, resource: Resource[Any] | None, subject: str) -> str:
    """Text for a text field, and base64 for a binary one, such as a Secret's `data`."""
    official, types = _declared(resource, path)
    in_model = any(isinstance(step, Field) for step in path)
    if official and bytes in types:
        if in_model:
            return _already_encoded(data, path, subject)
        if _looks_encoded(data):
            _warn(subject, path, "look like base64 already, and are encoded once more")
    elif in_model or str in types or bytes in types:
        try:
            return data.decode()
        except UnicodeDecodeError:
            pass  # not chained, as the error holds the bytes
        raise ValueError(f"{dotted(path)} is text, but its bytes are not UTF-8; {_PLAIN_WAY}")
    else:
        _warn(subject, path, "are sent as base64, since no model says that the field is text")
    return base64.b64encode(data).decode()


def container_refuses_null(resource: Resource[Any] | None, path: Path) -> bool:
    """Whether `path` is an entry of a typed map or list. Go would store a null there as ""."""
    if not path or isinstance(path[-1], Field):
        return False
    containers, types = _declared(resource, path[:-1])[1], _declared(resource, path)[1]
    is_entry = bool(containers) and all(get_origin(c) or c is type(None) for c in containers)
    return is_entry and bool(types) and Any not in types and type(None) not in types


def _declared(resource: Resource[Any] | None, path: Path) -> tuple[bool, list[Any]]:
    """Whether an official model knows `path`, and the types that it or a user's model gives."""
    roots: list[tuple[Any, Path]] = []
    if resource is not None:
        roots.append((official_model(resource.api_version, resource.kind), path))
        if path and str(path[0]) == "metadata":
            roots.append((official_model("v1", "ConfigMap"), path))  # every kind's is the same
    roots += [(s.model, path[at:]) for at, s in enumerate(path) if isinstance(s, Field)][-1:]
    roots.append((resource and resource.model, path))
    for model, rest in roots:
        if model is not None and (types := types_at(model, rest)):
            return is_official(model) or (str in types and bytes in types), types
    return False, []


def _already_encoded(data: bytes, path: Path, subject: str) -> str:
    """The official models hold base64, whether as text or as bytes."""
    if _decoded(data.translate(None, b"\r\n")) is None:
        raise ValueError(f"in a model, {dotted(path)} must be base64 already; {_PLAIN_WAY}")
    _warn(subject, path, "are in a model, so they are taken to be base64 already")
    return data.decode()


def _looks_encoded(data: bytes) -> bool:
    """Many a password happens to be valid base64, but few have padding or decode to text."""
    inner = _decoded(data.translate(None, b"\r\n"))
    if not inner:
        return False
    is_text = inner.isascii() and "".join(inner.decode().split()).isprintable()
    return is_text or data.rstrip().endswith(b"=")


def _decoded(data: bytes) -> bytes | None:
    try:
        return base64.b64decode(data, validate=True)
    except ValueError:
        return None


def _warn(subject: str, path: Path, problem: str) -> None:
    reporter.report(
        (subject, dotted(path), problem),
        f"{subject}: the bytes in {dotted(path)} {problem}. To leave no doubt, pass a str: "
        f"{_PLAIN_WAY}, and .decode() gives the bytes as they are",
    )
