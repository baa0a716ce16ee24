"""Each verb as a pure function, which builds the request and says what kind it returns."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import msgspec
from msgspec.json import encode
from msgspec.structs import replace
from pydantic import BaseModel

from pyclientgo._checks import check_count
from pyclientgo.client import _bodies, _ignored
from pyclientgo.client._request import Request, Target
from pyclientgo.objects import Object, Resource
from pyclientgo.objects._internal import (
    ABSENT,
    Encoder,
    Format,
    PatchEncoder,
    Path,
    body_of,
    bounded_depth,
    has_mask,
    plain_object,
    read_kind,
    record_of,
    typed_resource,
    warn_of_masks,
    without_dumped_nulls,
)

PatchType: TypeAlias = Literal["merge", "strategic", "json"]
Propagation: TypeAlias = Literal["Background", "Foreground", "Orphan"]

_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
}
_NOT_PLAIN_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class Call(msgspec.Struct, frozen=True):
    """A request whose response is one object of `kind`.

    `kind` is the target's own kind, or that of its subresource, such as Scale.
    """

    request: Request
    kind: Resource[Any]
    nulls: Sequence[Path] = ()  # paths at which the server must keep a null
    at_risk: dict[str, Any] = {}  # the parts that the server may silently ignore

    def decode(self, answer: bytes) -> Object[Any]:
        target, kind = self.request.target, self.kind
        assert target is not None
        if target.subresource is None:
            return plain_object(Format(kind), answer)
        if (given := read_kind(answer)) not in (None, (kind.api_version, kind.kind)):
            kind = typed_resource(*given)  # an Eviction is answered with a Status
        parent = None if kind == target.resource else (target.resource, target.subresource)
        return plain_object(Format(kind, parent=parent), answer)


def get(target: Target, kind: Resource[Any]) -> Call:
    return Call(Request.to("GET", target), kind)


def create(
    place: _bodies.Placement, kind: Resource[Any], body: object, query: dict[str, str]
) -> Call:
    wire, target, nulls = _bodies.manifest(place, kind, body)
    return Call(Request.to("POST", target, query, body=_json(kind, wire)), kind, nulls)


def _json(kind: Resource[Any], wire: Any) -> bytes:
    """Encode a body, a partial object or a JSON patch, and warn if it holds a masked secret."""
    json = encode(wire)
    if has_mask(json):
        warn_of_masks(kind, wire)
    return json


def apply(
    place: _bodies.Placement,
    kind: Resource[Any],
    body: object,
    field_manager: str,
    force: bool,
    query: dict[str, str],
) -> Call:
    wire, target, nulls = _bodies.manifest(place, kind, body)
    if not field_manager:
        raise ValueError("field_manager must not be empty")
    if not (name := wire["metadata"].get("name")):
        raise ValueError(f"applying a {kind.kind} needs metadata.name; or use create")
    if wire["metadata"].get("managedFields"):
        raise ValueError("apply takes just your fields; write back what you read with update")
    # Leave out empty metadata such as `labels: {}`. It means nothing, but a custom resource would
    # get a new resourceVersion each time it is applied.
    wire["metadata"] = {key: v for key, v in wire["metadata"].items() if v not in ({}, [])}
    request = Request.to(
        "PATCH",
        replace(target, name=name),
        {"fieldManager": field_manager, "force": "true" if force else "false", **query},
        body=_as_yaml(_json(kind, wire)),
        content_type="application/apply-patch+yaml",
    )
    return Call(request, kind, nulls, _ignored.at_risk(target.subresource, wire, body))


def _as_yaml(json: bytes) -> bytes:
    """Make JSON valid as YAML, which is the format of an apply.

    Only a few characters need escaping: those that YAML refuses or reads as line breaks.
    """
    if json.isascii() and b"\x7f" not in json:
        return json
    return _NOT_PLAIN_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", json.decode()).encode()


def update(
    target: Target,
    obj: Object[Any],
    changes: dict[str, Any],
    nulls: Sequence[Path],
    query: dict[str, str],
) -> Call:
    kind = obj.resource if record_of(obj).format.parent else target.resource
    body = body_of(obj).with_changes(_bodies.with_identity(changes, obj))
    if has_mask(body):
        warn_of_masks(kind, changes, {name: body_of(obj).stored(name) for name in changes})
    return Call(Request.to("PUT", target, query, body=body), kind, nulls)


def patch(
    target: Target, kind: Resource[Any], body: object, type: PatchType, query: dict[str, str]
) -> Call:
    if type not in _PATCH_TYPES:
        raise ValueError(f"a patch's type is one of {', '.join(_PATCH_TYPES)}, not {type!r}")
    if kind == target.resource:
        _bodies.check_class(kind, body)
    subject = f"{kind.kind} {target.key}"
    encoder = Encoder(kind, subject) if type == "json" else PatchEncoder(kind, subject, type)
    with bounded_depth():
        wire = _operations(encoder, body) if type == "json" else encoder.encode(body)
    if type != "json" and not isinstance(wire, dict):
        raise TypeError(f"the body of a {type} patch is a dict or a model")
    if type != "json" and not isinstance(body, BaseModel):
        wire = without_dumped_nulls(kind, wire, subject)
    json = _json(kind, wire)
    request = Request.to("PATCH", target, query, body=json, content_type=_PATCH_TYPES[type])
    return Call(request, kind, encoder.nulls, _ignored.at_risk(target.subresource, wire))


def _operations(encoder: Encoder, body: object) -> list[Any]:
    """Encode a JSON patch. Each value is encoded as the field at its `path` would be in a body."""
    if not isinstance(body, list | tuple):
        raise TypeError("the body of a json patch is a list of operations")
    operations = []
    for given in body:
        if not isinstance(given, Mapping) or "value" not in given:
            operations.append(encoder.encode(given))
            continue
        operation = encoder.encode({key: part for key, part in given.items() if key != "value"})
        steps = str(operation.get("path")).split("/")[1:]
        path = tuple(step.replace("~1", "/").replace("~0", "~") for step in steps)
        value = given["value"]
        if value is not None or operation.get("op") != "test":
            value = encoder.encode(value, path)
        if value is ABSENT:
            raise ValueError(f"{'.'.join(path)} cannot be None: use the operation 'remove'")
        operations.append(operation | {"value": value})
    return operations


def delete(target: Target, options: dict[str, Any]) -> Request:
    return Request.to("DELETE", target, body=encode(options))


def delete_page(target: Target, query: dict[str, str], options: dict[str, Any]) -> Request:
    """One page of a `delete_collection`.

    The server lists the objects that match `query`, deletes them, and returns that list.
    """
    return Request.to("DELETE", target, query, body=encode(options), slow=True)


def evict(pod: Target, options: dict[str, Any]) -> Request:
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": options,
    }
    return Request.to("POST", replace(pod, subresource="eviction"), body=encode(eviction))


def delete_options(
    *,
    uid: str | None = None,
    resource_version: str | None = None,
    grace_period: int | None = None,
    propagation: Propagation | None = None,
) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, value in (("uid", uid), ("resourceVersion", resource_version)):
        if value is not None:
            if not isinstance(value, str):
                raise TypeError(f"a {name} is a string, not {type(value).__name__}")
            options.setdefault("preconditions", {})[name] = value
    if grace_period is not None:
        options["gracePeriodSeconds"] = check_count("grace_period", grace_period, 0)
    if propagation is not None:
        options["propagationPolicy"] = propagation
    return options
