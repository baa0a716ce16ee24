"""Turns the body of a write into the object to store, or raises the error a real server would."""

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
    """Decode and check a request body, or with `patched` the result of a patch.

    Pass `merged` for the result of an apply or a strategic patch. The real server converts such a
    result straight to the kind's Go type without parsing it as JSON, so the rules for numbers
    differ.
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
    # A create drops the deletion fields so early that they do not even appear in managedFields.
    for name in () if write.name else _validation.DELETION:
        metadata.pop(name, None)
    if metadata.pop("namespace", write.namespace) != write.namespace and kind.namespaced:
        raise _refusals.bad_request("the namespace of the object does not match the request's")
    if kind.namespaced:
        metadata["namespace"] = write.namespace
    if owners := metadata.get("ownerReferences"):  # the server drops exact duplicates
        metadata["ownerReferences"] = [o for i, o in enumerate(owners) if o not in owners[:i]]
    _builtin.complete(kind.builtin, obj)
    return obj


def _refused_values(write: Write, decoded: Decoded, merged: bool) -> list[str]:
    """Return the paths of the values that the server would refuse."""
    refused = decoded.mistyped + decoded.unfit
    if not merged:
        # A custom kind accepts a float such as 2.0 in an integer field, if it is small enough for
        # floats to be exact. A built-in kind accepts none.
        limit = 2**53 if write.kind.is_custom else 0
        refused += [path for path, value in decoded.floats.items() if abs(value) >= limit]
    elif decoded.overflows and not (refused or write.kind.is_custom):
        what = f"overflow {decoded.overflows[0]}"
        raise _refusals.unsupported(what, "it would store another number, so send one in range")
    return refused + decoded.overflows


def apply(write: Write, ownership: Ownership, live: Json | None, body: Json, force: bool) -> Json:
    """Return the object that results from applying `body`. It is not stored yet."""
    decoded = decode(body, write.kind.shape)
    # For a custom kind, a value such as 2.5 in an integer field passes this step. Validation
    # refuses it later.
    mistyped = decoded.mistyped + ([] if write.kind.is_custom else decoded.unfit)
    if decoded.unknown or mistyped:
        why = "field not declared in schema" if decoded.unknown else "wrong type or form"
        path = (decoded.unknown or mistyped)[0]
        raise _refusals.internal(f"failed to create typed patch object: .{path}: {why}")
    merged = ownership.apply(write.manager, live, body, force)
    obj = parse(write, merged, merged=True)
    if write.kind.is_custom:
        _check_nulls(write, merged)
        # The server stores an empty `labels`, `finalizers` and so on, and drops them only when it
        # reads the object. So an apply that contains one always counts as a change, which can make
        # a controller reconcile for ever.
        obj["metadata"] |= {
            k: v for k, v in merged["metadata"].items() if k in _COLLECTIONS and not v
        }
    return obj


def _check_nulls(write: Write, merged: Json) -> None:
    """Refuse an apply whose result has a null in a field that is not nullable.

    Other writes just drop such nulls. An apply produces one when it removes the last item of a list
    that another manager also owns.
    """
    for path in decode(merged, write.kind.shape).nulls:
        top = path.partition(".")[0]
        if top != "metadata" and (top,) not in write.kind.ignored(write.manager.subresource):
            raise _refusals.invalid(path, "must not be null", "FieldValueTypeInvalid")
