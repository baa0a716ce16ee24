"""From the body of a write to the object that it asks for, or to the server's refusal."""

import logging
from typing import Any

from pyclientgo.testing._fake import _builtin, _refusals, _validation
from pyclientgo.testing._fake._decoding import Decoded, decode
from pyclientgo.testing._fake._ownership import Ownership
from pyclientgo.testing._fake._shapes import Json
from pyclientgo.testing._fake._writes import Write

_log = logging.getLogger("pyclientgo.client")

_COLLECTIONS = ("annotations", "finalizers", "labels", "ownerReferences")


def parse(write: Write, body: Any, *, patched: bool = False, merged: bool = False) -> Json:
    """The object that a body, or the result of a patch, stands for.

    `merged` is for the result of an apply or a strategic patch, which the server converts to the
    kind's type without reading it as JSON again.
    """
    kind = write.kind
    decoded = decode(body, kind.shape)
    problem = ""
    if refused := _refused_values(write, decoded, merged):
        problem = f"{refused[0] or 'the body'} has the wrong type, form or range"
        if kind.is_custom and not problem.startswith("metadata"):
            raise _refusals.invalid(refused[0], problem, "FieldValueTypeInvalid")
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
    if kind.is_custom:
        _validation.check_replicas(
            kind, decoded.body if merged else body, write.manager.subresource
        )

    obj: Json = decoded.body | {"apiVersion": kind.api_version, "kind": kind.name}
    metadata = obj.setdefault("metadata", {})
    if write.name and metadata.get("name") != write.name:
        raise _refusals.bad_request("the name of the object does not match the name on the URL")
    for name in () if write.name else _validation.DELETION:  # a create cannot even own these
        metadata.pop(name, None)
    if metadata.pop("namespace", write.namespace) != write.namespace and kind.namespaced:
        raise _refusals.bad_request("the namespace of the object does not match the request's")
    if kind.namespaced:
        metadata["namespace"] = write.namespace
    if owners := metadata.get("ownerReferences"):  # exact repeats are dropped
        metadata["ownerReferences"] = [o for i, o in enumerate(owners) if o not in owners[:i]]
    _builtin.complete(kind.builtin, obj)
    return obj


def _refused_values(write: Write, decoded: Decoded, merged: bool) -> list[str]:
    """The paths of the values that the server would not take."""
    refused = decoded.mistyped + decoded.unfit
    if not merged:
        # A custom kind takes a float for an integer, as long as floats of its size are exact.
        limit = 2**53 if write.kind.is_custom else 0
        refused += [path for path, value in decoded.floats.items() if abs(value) >= limit]
    elif decoded.overflows and not (refused or write.kind.is_custom):
        what = f"overflow {decoded.overflows[0]}"
        raise _refusals.unsupported(what, "it would store another number, so send one in range")
    return refused + decoded.overflows


def apply(write: Write, ownership: Ownership, live: Json | None, body: Json, force: bool) -> Json:
    """The object that applying `body` gives, yet to be stored."""
    decoded = decode(body, write.kind.shape)
    # A custom kind's unfit values get as far as validation.
    mistyped = decoded.mistyped + ([] if write.kind.is_custom else decoded.unfit)
    if decoded.unknown or mistyped:
        why = "field not declared in schema" if decoded.unknown else "wrong type or form"
        path = (decoded.unknown or mistyped)[0]
        raise _refusals.internal(f"failed to create typed patch object: .{path}: {why}")
    merged = ownership.apply(write.manager, live, body, force)
    obj = parse(write, merged, merged=True)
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
