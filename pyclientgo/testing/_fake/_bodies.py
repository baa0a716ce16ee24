"""From the body of a write to the object that it asks for, or to the server's refusal."""

import logging
from typing import Any

from pyclientgo.testing._fake import _builtin, _refusals
from pyclientgo.testing._fake._decoding import decode
from pyclientgo.testing._fake._ownership import Ownership
from pyclientgo.testing._fake._shapes import Json
from pyclientgo.testing._fake._writes import DELETION, Write

_log = logging.getLogger("pyclientgo.client")

_COLLECTIONS = ("annotations", "finalizers", "labels", "ownerReferences")


def parse(write: Write, body: Any, *, patched: bool = False) -> Json:
    """The object that a body, or the result of a patch, stands for."""
    kind = write.kind
    decoded = decode(body, kind.shape)
    problem = ""
    if decoded.mistyped:
        problem = f"{decoded.mistyped[0] or 'the body'} has the wrong type or form"
        if kind.is_custom and not problem.startswith("metadata"):
            raise _refusals.invalid(decoded.mistyped[0], problem, "FieldValueTypeInvalid")
    elif decoded.unknown and write.field_validation != "Ignore":
        unknown = ", ".join(f'unknown field "{path}"' for path in decoded.unknown)
        if write.field_validation == "Strict":
            problem = f"strict decoding error: {unknown}"
        else:
            _log.warning("The API server warns: %s", unknown)
    for name, own in (("apiVersion", kind.api_version), ("kind", kind.name)):
        if not problem and decoded.body.get(name, own) != own:
            problem = f"{name} must be {own}"
    if problem:
        raise _refusals.invalid("patch", problem) if patched else _refusals.bad_request(problem)

    obj: Json = decoded.body | {"apiVersion": kind.api_version, "kind": kind.name}
    metadata = obj.setdefault("metadata", {})
    if write.name and metadata.get("name") != write.name:
        raise _refusals.bad_request("the name of the object does not match the name on the URL")
    for name in () if write.name else DELETION:  # a create cannot even own these
        metadata.pop(name, None)
    if metadata.pop("namespace", write.namespace) != write.namespace and kind.namespaced:
        raise _refusals.bad_request("the namespace of the object does not match the request's")
    if kind.namespaced:
        metadata["namespace"] = write.namespace
    _builtin.complete(kind.builtin, obj)
    return obj


def apply(write: Write, ownership: Ownership, live: Json | None, body: Json, force: bool) -> Json:
    """The object that applying `body` gives, yet to be stored."""
    decoded = decode(body, write.kind.shape)
    if decoded.unknown or decoded.mistyped:
        why = "field not declared in schema" if decoded.unknown else "wrong type or form"
        path = (decoded.unknown or decoded.mistyped)[0]
        raise _refusals.internal(f"failed to create typed patch object: .{path}: {why}")
    merged = ownership.apply(write.manager, live, body, force)
    obj = parse(write, merged)
    if write.kind.is_custom:
        _check_nulls(write, merged)
        # The server stores an empty `labels` and the like, and drops it only when it reads it.
        # So such an apply is never a no-op, which can send a controller round in circles.
        obj["metadata"] |= {
            k: v for k, v in merged["metadata"].items() if k in _COLLECTIONS and not v
        }
    return obj


def _check_nulls(write: Write, merged: Json) -> None:
    """Other writes drop these. An apply leaves one where it empties a list that others hold."""
    for path in decode(merged, write.kind.shape).nulls:
        top = path.partition(".")[0]
        if top != "metadata" and (top,) not in write.kind.ignored(write.manager.subresource):
            raise _refusals.invalid(path, "must not be null", "FieldValueTypeInvalid")
