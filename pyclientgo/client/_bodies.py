"""Completing the body of a write, and catching writes that would not do what the user meant."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any

import msgspec
from msgspec.structs import replace

from pyclientgo._reporter import Reporter
from pyclientgo.client._request import Target
from pyclientgo.clock import Clock
from pyclientgo.objects import Object, Resource
from pyclientgo.objects._internal import (
    ABSENT,
    OFFICIAL_KINDS,
    Encoder,
    Path,
    body_of,
    bounded_depth,
    controller_reference_to,
    dotted,
    is_official,
    record_of,
)

EDITABLE_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")

reporter = Reporter(logging.getLogger("pyclientgo.client"), Clock())


class Placement(msgspec.Struct, frozen=True):
    """Where the caller's arguments say that a new object should go.

    The namespace is not final: the body's own `metadata.namespace` and the owner's namespace count
    too.
    """

    target: Target  # its namespace is empty unless the caller gave one
    default_namespace: str
    owner: Object[Any] | None = None


def manifest(
    place: Placement, kind: Resource[Any], body: object
) -> tuple[dict[str, Any], Target, list[Path]]:
    """Encode and complete a body for `create` or `apply`.

    Fills in `apiVersion`, `kind`, the name and the owner reference. Returns the body in wire form,
    the target with its final namespace, and the paths at which the server must keep a null (see
    `check_nulls`).
    """
    check_class(kind, body)
    wire: Any
    if isinstance(body, Object):
        changes, nulls = body_of(body).changes()
        wire = msgspec.json.decode(body_of(body).with_changes(changes))
    else:
        encoder = Encoder(kind, f"{kind.kind} {_name_in(body)}".rstrip())
        with bounded_depth():
            wire, nulls = encoder.encode(body), encoder.nulls
    if not isinstance(wire, dict):
        raise TypeError(f"a body is a dict or a model, not a {type(body).__name__}")
    if not isinstance(metadata := wire.get("metadata") or {}, dict):
        raise TypeError(f"metadata is a dict or a model, not a {type(metadata).__name__}")
    metadata = dict(metadata)
    wire = wire | {"metadata": metadata}
    _fill(wire, "apiVersion", kind.api_version)
    _fill(wire, "kind", kind.kind)
    if place.target.name is not None:
        _fill(metadata, "name", place.target.name)
    if place.owner is not None:
        _add_controller(metadata, place.owner)
    target = replace(place.target, namespace=_namespace(place, metadata.get("namespace")))
    return wire, target, nulls


def _name_in(body: Any) -> str:
    for field in ("metadata", "name"):
        body = body.get(field) if isinstance(body, Mapping) else getattr(body, field, None)
    return body if isinstance(body, str) else ""


def _fill(holder: dict[str, Any], field: str, expected: str) -> None:
    if holder.get(field) not in (None, expected):
        raise ValueError(f"the body's {field} is {holder[field]!r}, not {expected!r}")
    holder[field] = expected


def _namespace(place: Placement, own: str | None) -> str:
    """Choose the namespace of a new object. `own` is the one that its body names, if any."""
    resource, given, owner = place.target.resource, place.target.namespace, place.owner
    if not resource.namespaced:
        if owner is not None and owner.namespace:
            raise ValueError(f"{resource} is cluster-scoped, so {owner} cannot be its owner")
        return given
    if own and given and own != given:
        raise ValueError(f"the body is in namespace {own!r}, not {given!r}")
    namespace = own or given
    if owner is None or not owner.namespace:
        return namespace or place.default_namespace
    if namespace and namespace != owner.namespace:
        raise ValueError(
            f"a child of {owner} cannot be in namespace {namespace!r}: Kubernetes deletes a child "
            "whose owner is in another namespace"
        )
    return owner.namespace


def _add_controller(metadata: dict[str, Any], owner: Object[Any]) -> None:
    if not isinstance(owner, Object):
        raise TypeError(f"owner is an Object from get or a lister, not a {type(owner).__name__}")
    if not owner.uid or record_of(owner).format.parent:
        raise ValueError(f"{owner} cannot be an owner: pass the object as the server stores it")
    others = [ref for ref in metadata.get("ownerReferences") or () if ref.get("uid") != owner.uid]
    for ref in others:
        if ref.get("controller"):
            raise ValueError(
                f"the body already has a controller, {ref.get('kind')} {ref.get('name')!r}, "
                f"so {owner} cannot be its owner"
            )
    metadata["ownerReferences"] = [*others, controller_reference_to(owner)]


def check_updatable(obj: object) -> None:
    if not isinstance(obj, Object):
        raise TypeError(
            f"update takes an Object from get, list or a lister, not a {type(obj).__name__}; "
            "to write a bare body, use apply or patch"
        )
    format = record_of(obj).format
    if format.metadata_only or format.transformed:
        raise ValueError(
            f"{obj} is {'metadata-only' if format.metadata_only else 'transformed'}, and "
            "updating it would erase the rest: use patch or apply, or get it first"
        )


def check_class(resource: Resource[Any], body: object) -> None:
    """Raise `TypeError` if `body` is the official model of another kind.

    An official model rarely has its `kind` field set. Without this check, a `V1Secret` that was
    passed by mistake could be stored as a ConfigMap.
    """
    model = type(body)
    row = OFFICIAL_KINDS.get(model.__name__) if is_official(model) else None
    if row is not None and row[1] != resource.kind and model is not resource.model:
        raise TypeError(f"the body is a {model.__name__}, which is no {resource.kind}")


def with_identity(changes: dict[str, Any], obj: Object[Any]) -> dict[str, Any]:
    """Put the name, UID and resourceVersion back if the user's edits removed them.

    That happens when the user replaces `metadata` as a whole. Without a resourceVersion, the update
    would overwrite whatever is stored, instead of raising `Conflict`.
    """
    if "metadata" not in changes:
        return changes
    metadata = changes["metadata"] if isinstance(changes["metadata"], dict) else {}
    identity = {"name": obj.name, "uid": obj.uid, "resourceVersion": obj.resource_version}
    missing = {key: value for key, value in identity.items() if value and not metadata.get(key)}
    return changes | {"metadata": metadata | missing}


def check_nulls(answer: Object[Any], nulls: Sequence[Path]) -> None:
    """Raise `ValueError` if `answer`, the result of a dry run, has lost one of the `nulls`.

    Suppose that a model declares `replicas: int | None = 1`, and the user assigns None. If the
    server drops the null, the field would be read back as 1.
    """
    stored = answer.to_dict()
    for *way, field in nulls:
        holder: Any = stored
        for step in map(str, way):
            if isinstance(holder, list):
                holder = {str(at): item for at, item in enumerate(holder)} | {
                    "-": [None, *holder][-1]
                }
            holder = holder.get(step) if isinstance(holder, dict) else None
        if isinstance(holder, dict) and holder.get(str(field), ABSENT) is not None:
            raise ValueError(
                f"{dotted((*way, field))} is None, but would be read back as its default: the "
                "server does not keep a null there, and a merge patch cannot write one. Assign a "
                "value, or make None the model's default, or mark the field nullable in the CRD"
            )


def warn_if_local(obj: Object[Any]) -> None:
    """Warn that `update` sent nothing, if `obj` was made by `Object.of` and not by a server."""
    if record_of(obj).format.local:
        reporter.report(
            (obj.resource, obj.key),
            f"update sent nothing, since {obj} was made by Object.of and has not been edited; "
            "to write a whole body, use apply",
        )


def warn_of_ignored_edits(
    obj: Object[Any], changes: dict[str, Any], written: Object[Any], subresource: str | None
) -> None:
    """Warn of edits that the server dropped because they were written to the wrong endpoint.

    An object and each of its subresources accept only their own fields, and silently drop the
    others. For example, `update_status` drops an edit to `spec`. `written` is the object that the
    server returned.
    """
    taken = ("metadata", "spec") if subresource is None else ("status",)
    sent = {name: value for name, value in changes.items() if name not in taken}
    if not sent:
        return
    stored = {name: body_of(obj).stored(name) for name in sent}
    paths: list[tuple[str | int, ...]]
    if subresource is None:
        paths = [("status",)]
        advice = "write those with update_status, or check that the schema has them"
    else:
        paths = [*(("metadata", name) for name in EDITABLE_METADATA)]
        if subresource == "status":
            paths.append(("spec",))
        else:
            # Other subresources accept some part of the spec, so check each edited field. Skip the
            # `resources` of a resize, which the server may rewrite ("1000m" as "1").
            edited = _differences(stored.get("spec"), sent.get("spec"), ("spec",))
            paths += [path for path in edited if subresource != "resize" or "resources" not in path]
        advice = "write those with update"
    paths = [path for path in paths if _at(sent, path) != _at(stored, path)]
    returned = {name: written.field(name) for name in {path[0] for path in paths}}
    for path in paths:
        if _at(returned, path) == _at(stored, path):
            message = f"the server ignored the edits to {dotted(path)} of {obj}: {advice}"
            reporter.report((obj.resource, path), message)


def _differences(
    old: Any, new: Any, path: tuple[str | int, ...]
) -> Iterator[tuple[str | int, ...]]:
    """Yield the path of each value that differs between two JSON trees."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for at, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(*pair, (*path, at))
    elif old != new:
        yield path


def _at(wire: Any, path: tuple[str | int, ...]) -> Any:
    """The value at `path`, or None if it is absent, empty, zero or false."""
    try:
        found = reduce(getitem, path, wire)
        return None if found is ABSENT else found or None
    except (LookupError, TypeError):
        return None
