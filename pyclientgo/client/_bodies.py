"""Guards against writes that the server would accept, but that would not do what was meant."""

import logging
from typing import Any

from pyclientgo._reporter import Reporter
from pyclientgo.clock import Clock
from pyclientgo.objects import Object, Resource
from pyclientgo.objects._model import is_official
from pyclientgo.objects._official import OFFICIAL_KINDS

_EDITABLE_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")

_reporter = Reporter(logging.getLogger("pyclientgo.client"), Clock())


def check_class(resource: Resource[Any], body: object) -> None:
    """An official model rarely has its `kind` set, so a Secret could be stored as a ConfigMap."""
    model = type(body)
    row = OFFICIAL_KINDS.get(model.__name__) if is_official(model) else None
    if row is not None and row[1] != resource.kind and model is not resource.model:
        raise TypeError(f"the body is a {model.__name__}, which is no {resource.kind}")


def restore_identity(wire: dict[str, Any], obj: Object[Any]) -> None:
    """Replacing `metadata` must not turn an update into one that overwrites whatever is there."""
    metadata = wire["metadata"] = wire.get("metadata") or {}
    identity = {"name": obj.name, "uid": obj.uid, "resourceVersion": obj.resource_version}
    metadata.update({k: value for k, value in identity.items() if value and not metadata.get(k)})


def warn_of_ignored_edits(
    obj: Object[Any], sent: dict[str, Any], written: Object[Any], subresource: str | None
) -> None:
    """Where status is a subresource, each of the two updates drops the other's part in silence."""
    sections: dict[tuple[str, ...], Any] = {("status",): sent.get("status")}
    advice = "write those with update_status, or check that the schema has them"
    if subresource:
        sections = {("metadata", name): sent["metadata"].get(name) for name in _EDITABLE_METADATA}
        sections["spec",] = sent.get("spec")
        advice = "write those with update"
    for path, wanted in sections.items():
        if (wanted or None) != (obj.field(*path) or None) == (written.field(*path) or None):
            message = f"the server ignored the edits to {'.'.join(path)} of {obj}: {advice}"
            _reporter.report((obj.resource, path), message)
