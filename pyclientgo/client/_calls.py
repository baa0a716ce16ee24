"""Each verb as a pure function: from its arguments to a request and the kind of its answer."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from pyclientgo._checks import check_count
from pyclientgo.client import _bodies
from pyclientgo.client._request import Request, Target
from pyclientgo.objects import Object, Resource
from pyclientgo.objects._dumps import Dump, without_defaults
from pyclientgo.objects._model import encode, to_wire
from pyclientgo.objects._object import plain_object
from pyclientgo.objects._record import Format, read_kind
from pyclientgo.objects._resource import typed_resource

PatchType: TypeAlias = Literal["merge", "strategic", "json"]
Propagation: TypeAlias = Literal["Background", "Foreground", "Orphan"]

_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
}


@dataclass(frozen=True, slots=True)
class Call:
    """A request that is answered with one object. `kind` is the target's or its subresource's."""

    request: Request
    kind: Resource[Any]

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


def create(place: _bodies.Place, kind: Resource[Any], body: object, query: dict[str, str]) -> Call:
    wire, target = _bodies.manifest(place, kind, body)
    return Call(Request.to("POST", target, query, body=encode(wire)), kind)


def apply(
    place: _bodies.Place,
    kind: Resource[Any],
    body: object,
    field_manager: str,
    force: bool,
    query: dict[str, str],
) -> Call:
    wire, target = _bodies.manifest(place, kind, body)
    if not field_manager:
        raise ValueError("field_manager must not be empty")
    if not (name := wire["metadata"].get("name")):
        raise ValueError(f"applying a {kind.kind} needs metadata.name; or use create")
    if wire["metadata"].get("managedFields"):
        raise ValueError("apply takes just your fields; write back what you read with update")
    request = Request.to(
        "PATCH",
        replace(target, name=name),
        {"fieldManager": field_manager, "force": "true" if force else "false", **query},
        body=encode(wire),
        content_type="application/apply-patch+yaml",
    )
    return Call(request, kind)


def update(target: Target, obj: Object[Any], wire: dict[str, Any], query: dict[str, str]) -> Call:
    _bodies.restore_identity(wire, obj)
    kind = obj.resource if obj._record.format.parent else target.resource
    return Call(Request.to("PUT", target, query, body=encode(wire)), kind)


def patch(
    target: Target, kind: Resource[Any], body: object, type: PatchType, query: dict[str, str]
) -> Call:
    if type not in _PATCH_TYPES:
        raise ValueError(f"a patch's type is one of {', '.join(_PATCH_TYPES)}, not {type!r}")
    if kind == target.resource:
        _bodies.check_class(kind, body)
    wire = without_defaults(Dump(to_wire(body), body))
    if not isinstance(wire, list if type == "json" else dict):
        shape = "a list of operations" if type == "json" else "a dict or a model"
        raise TypeError(f"the body of a {type} patch is {shape}")
    request = Request.to("PATCH", target, query, body=encode(wire), content_type=_PATCH_TYPES[type])
    return Call(request, kind)


def delete(target: Target, options: dict[str, Any]) -> Request:
    return Request.to("DELETE", target, body=encode(options))


def delete_page(target: Target, query: dict[str, str], options: dict[str, Any]) -> Request:
    """The server lists by `query`, deletes what it finds, and answers with that list."""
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
