"""The `scale` subresource: a small object that exposes the replica count of its parent."""

from collections.abc import Callable
from dataclasses import replace

from pyclientgo.objects import LabelSelector
from pyclientgo.testing._fake import _refusals
from pyclientgo.testing._fake._fields import dig
from pyclientgo.testing._fake._kinds import ServedKind
from pyclientgo.testing._fake._ownership import Ownership
from pyclientgo.testing._fake._patches import merge_patch
from pyclientgo.testing._fake._shapes import OBJECT_META, Json, Shape
from pyclientgo.testing._fake._writes import Write

_SHAPE = Shape(
    "object",
    {
        "apiVersion": "string",
        "kind": "string",
        "metadata": OBJECT_META,
        "spec": Shape("object", {"replicas": "int32?"}),
        "status": Shape("object", {"replicas": "int32", "selector": "string?"}, {"replicas": 0}),
    },
    {"metadata": {}, "spec": {}, "status": {}},
)
_REPLICAS = ("f:spec", "f:replicas")
_SHARED_METADATA = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")


def read(kind: ServedKind, parent: Json) -> Json:
    replicas = dig(parent, *_names(kind, "specReplicasPath"))
    if replicas is None:
        path = kind.scale["specReplicasPath"]
        raise _refusals.internal(f'the spec replicas field "{path}" does not exist')
    return _scale(kind, parent, replicas)


def change(write: Write, edit: Callable[[Write, Json, Ownership], Json]) -> Json:
    """Call `edit` on the Scale, then copy the new replica count and its owners to the parent."""
    kind, parent = write.kind, write.live()
    names = _names(kind, "specReplicasPath")
    path = tuple(f"f:{name}" for name in names)
    as_scale = replace(
        write, kind=ServedKind("autoscaling/v1", "Scale", "scale", kind.namespaced, _SHAPE)
    )
    ownership, of_scale = write.ownership(parent), as_scale.ownership(None)
    for manager, owned in ownership.by_manager.items():
        if path in owned.fields:
            of_scale.by_manager[manager] = replace(owned, fields={_REPLICAS})

    if kind.is_custom and write.manager.operation == "Apply":
        advice = "Kubernetes 1.34 answers that with a 500, so patch it"
        raise _refusals.unsupported("apply to the scale of a custom resource", advice)
    scale = edit(as_scale, _scale(kind, parent, dig(parent, *names) or 0), of_scale)
    replicas = scale["spec"].get("replicas", 0)
    if replicas < 0:
        raise _refusals.invalid("spec.replicas", "must be greater than or equal to 0")

    for manager, owned in of_scale.by_manager.items():
        before = ownership.by_manager.get(manager)
        fields = {*(before.fields if before else ())} - {path}
        ownership.by_manager[manager] = replace(
            owned,
            fields=fields | {path} if _REPLICAS in owned.fields else fields,
            api_version=kind.api_version,
        )
    patch: Json = {names[-1]: replicas}
    for name in reversed(names[:-1]):
        patch = {name: patch}
    patch["metadata"] = {name: scale["metadata"].get(name) for name in ("uid", "resourceVersion")}
    return read(kind, write.replace(parent, merge_patch(parent, patch), ownership))


def _scale(kind: ServedKind, parent: Json, replicas: int) -> Json:
    status = {"replicas": dig(parent, *_names(kind, "statusReplicasPath")) or 0}
    if selector := _selector(kind, parent):
        status["selector"] = selector
    return {
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": {k: v for k, v in parent["metadata"].items() if k in _SHARED_METADATA},
        "spec": {"replicas": replicas} if replicas else {},
        "status": status,
    }


def _selector(kind: ServedKind, parent: Json) -> str | None:
    if kind.is_custom:
        text: str | None = dig(parent, *_names(kind, "labelSelectorPath"))
        return text
    selector = dig(parent, "spec", "selector") or {}
    is_plain_map = kind.name == "ReplicationController"
    return str(LabelSelector.from_spec({"matchLabels": selector} if is_plain_map else selector))


def _names(kind: ServedKind, path: str) -> list[str]:
    return kind.scale.get(path, "").removeprefix(".").split(".")
