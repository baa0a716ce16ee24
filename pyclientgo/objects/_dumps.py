"""Catching the damage done by a body that was made by dumping a model to a dict.

An official model's `to_dict()` has a None for every field that was not set, and in a patch each of
those would remove the stored field. pydantic's `model_dump(mode="json")` writes each secret as
asterisks, which would replace the stored secret.
"""

import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any, get_origin

import msgspec

from pyclientgo.objects._fields import Path, dotted, fields_of, is_model, types_at
from pyclientgo.objects._log import reporter
from pyclientgo.objects._model import is_official
from pyclientgo.objects._model_values import MASK, SECRETS
from pyclientgo.objects._resource import Resource, official_model

_MASK_BYTES = MASK.encode()
_MASK_BASE64 = b64encode(_MASK_BYTES)

# This quick test spares most patches the walk, and the import of the official models.
_MAY_BE_DUMP = re.compile(rb'(?:_[a-z0-9]+|"selfLink|"metadata)":null')


def without_dumped_nulls(resource: Resource[Any], patch: Any, subject: str) -> Any:
    """Return `patch` without the nulls that an official model's `to_dict()` put into it.

    Logs a warning if there were any. A null in a map, such as one label, was put there by the
    program, and stays.
    """
    json = msgspec.json.encode(patch)
    if b":null" not in json or not _MAY_BE_DUMP.search(json):
        return patch
    model = official_model(resource.api_version, resource.kind) or resource.model
    removed: list[Path] = []

    def clean(wire: Any, path: Path, in_dump: bool) -> Any:
        if isinstance(wire, list):
            return [clean(item, (*path, at), in_dump) for at, item in enumerate(wire)]
        if not isinstance(wire, dict):
            return wire
        # All kinds have the same metadata.
        root = official_model("v1", "ConfigMap") if path[:1] == ("metadata",) else model
        classes = [cls for cls in types_at(root, path) if is_model(cls) and is_official(cls)]
        if classes and (in_dump := in_dump or _is_dump(wire, classes[0])):
            removed.extend((*path, key) for key, value in wire.items() if value is None)
            wire = {key: value for key, value in wire.items() if value is not None}
        return {key: clean(value, (*path, key), in_dump) for key, value in wire.items()}

    cleaned = clean(patch, (), False)
    if removed:
        reporter.report(
            (subject, "to_dict"),
            f"{subject}: this patch seems to come from a model's to_dict(), so its fields that are "
            f"None, such as {dotted(removed[0])}, are left alone. The server also ignores its "
            "snake_case keys: pass the model itself",
        )
    return cleaned


def _is_dump(wire: dict[str, Any], model: Any) -> bool:
    """Whether `wire` has a null that nobody would write by hand.

    Having all of the model's fields is not enough. `{"type": "Recreate", "rollingUpdate": None}`
    has all the fields of a Deployment's strategy, and means what it says.
    """
    fields = fields_of(model).values()
    if any(wire.get(field.name, 0) is None for field in fields if field.name != field.key):
        return True
    # `to_dict(serialize=True)` has the right keys, but its metadata gives it away.
    metadata = wire.get("metadata", wire)
    has_all = all(field.key in wire or field.name in wire for field in fields)
    if has_all and isinstance(metadata, dict):
        return "selfLink" in metadata or "self_link" in metadata
    return has_all and metadata is None and "kind" in wire


def has_mask(json: bytes) -> bool:
    """A quick test of whether `warn_of_masks` could find anything in this JSON."""
    return _MASK_BYTES in json or _MASK_BASE64 in json


def warn_of_masks(resource: Resource[Any], wire: Any, stored: Any = None) -> None:
    """Warn of each secret that is about to be written as asterisks, unless `stored` has those too.

    `wire` is a body, a part of one, or a JSON patch.
    """
    parts: list[tuple[Path, Any]] = [((), wire)]
    if isinstance(wire, list):
        writes = [op for op in wire if isinstance(op, dict) and op.get("op") != "test"]
        parts = [(tuple(str(op.get("path")).split("/")[1:]), op.get("value")) for op in writes]
    known = set(_masks(stored, ()))
    for path in (path for start, value in parts for path in _masks(value, start)):
        if path not in known and _holds_secret(resource, path):
            reporter.report(
                (resource, path, MASK),
                f"{resource.kind}: {dotted(path)} is being stored as ten asterisks, which is how "
                "pydantic prints and dumps a secret. Pass the model or the SecretStr itself, or "
                "call get_secret_value()",
            )


def _masks(wire: Any, path: Path) -> Iterator[Path]:
    if isinstance(wire, dict | list):
        for step, member in wire.items() if isinstance(wire, dict) else enumerate(wire):
            yield from _masks(member, (*path, step))
    elif wire in (MASK, _MASK_BASE64.decode()):
        yield path


def _holds_secret(resource: Resource[Any], path: Path) -> bool:
    is_secret = (resource.api_version, resource.kind) == ("v1", "Secret")
    if is_secret and path[:1] in (("data",), ("stringData",)):
        return True
    types = (get_origin(t) or t for t in types_at(resource.model, path, as_written=False))
    return any(isinstance(cls, type) and issubclass(cls, SECRETS) for cls in types)
