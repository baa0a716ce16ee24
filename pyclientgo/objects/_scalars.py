"""Encoding the scalars that need care in JSON: bytes, times, and invalid numbers and text."""

import base64
import math
from datetime import UTC, datetime
from typing import Any, get_origin

from pyclientgo.objects._fields import ModelField, Path, dotted, types_at
from pyclientgo.objects._log import reporter
from pyclientgo.objects._model import is_official
from pyclientgo.objects._resource import Resource, official_model

# The server requires exactly six fractional digits in these fields. Its other time fields accept
# six digits too, so it is safe to go by the name alone.
_MICROSECOND_FIELDS = ("acquireTime", "renewTime", "pingTime", "eventTime", "lastObservedTime")
_BASE64_HINT = "pyclientgo.encode_secret_data({key: raw_bytes}) gives base64 text"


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
    if exact or offset.total_seconds() % 60:  # RFC 3339 allows only whole minutes in an offset
        moment = moment.astimezone(UTC)
    text = datetime.isoformat(moment, timespec="microseconds" if exact else "auto")
    return text.removesuffix("+00:00") + "Z" if text.endswith("+00:00") else text


def encode_bytes(data: bytes, path: Path, resource: Resource[Any] | None, subject: str) -> str:
    """Encode bytes as UTF-8 text for a text field, and as base64 for a binary field.

    A Secret's `data` is an example of a binary field. Inside an official model, a binary field
    holds base64 already, so those bytes are not encoded again.
    """
    official, types = _declared(resource, path)
    in_model = any(isinstance(step, ModelField) for step in path)
    if official and bytes in types:
        if in_model:
            return _already_encoded(data, path, subject)
        if _looks_encoded(data):
            _warn(subject, path, "look like base64 already, and are encoded once more")
    elif in_model or str in types or bytes in types:
        try:
            return data.decode()
        except UnicodeDecodeError:
            pass  # raise below, so as not to chain this error, which holds the bytes
        raise ValueError(f"{dotted(path)} is text, but its bytes are not UTF-8; {_BASE64_HINT}")
    else:
        _warn(subject, path, "are sent as base64, since no model says that the field is text")
    return base64.b64encode(data).decode()


def container_refuses_null(resource: Resource[Any] | None, path: Path) -> bool:
    """Whether `path` is an entry of a map or list whose declared type has no room for a null.

    Labels are an example. The server would store a null there as "".
    """
    if not path or isinstance(path[-1], ModelField):
        return False
    containers, types = _declared(resource, path[:-1])[1], _declared(resource, path)[1]
    is_entry = bool(containers) and all(get_origin(c) or c is type(None) for c in containers)
    return is_entry and bool(types) and Any not in types and type(None) not in types


def _declared(resource: Resource[Any] | None, path: Path) -> tuple[bool, list[Any]]:
    """Return whether `path` follows the official models' rules, and the types allowed there.

    The kind's official model is asked first, then the nearest model on the path, and then the
    resource's own model. The list is empty if none of them has the path.
    """
    roots: list[tuple[Any, Path]] = []
    if resource is not None:
        roots.append((official_model(resource.api_version, resource.kind), path))
        if path and str(path[0]) == "metadata":
            # All kinds have the same metadata.
            roots.append((official_model("v1", "ConfigMap"), path))
    roots += [(s.model, path[at:]) for at, s in enumerate(path) if isinstance(s, ModelField)][-1:]
    roots.append((resource and resource.model, path))
    for model, rest in roots:
        if model is not None and (types := types_at(model, rest)):
            return is_official(model) or (str in types and bytes in types), types
    return False, []


def _already_encoded(data: bytes, path: Path, subject: str) -> str:
    """Check and return bytes from an official model, whose binary fields hold base64 already."""
    if _decoded(data.translate(None, b"\r\n")) is None:
        raise ValueError(f"in a model, {dotted(path)} must be base64 already; {_BASE64_HINT}")
    _warn(subject, path, "are in a model, so they are taken to be base64 already")
    return data.decode()


def _looks_encoded(data: bytes) -> bool:
    """Guess whether the caller has already encoded `data` as base64.

    Many passwords happen to be valid base64, so we also require padding, or that the bytes decode
    to printable text.
    """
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
        f"{_BASE64_HINT}, and .decode() gives the bytes as they are",
    )
