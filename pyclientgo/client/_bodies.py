"""Guards against writes that the server would accept, but that would not do what was meant."""

import logging
from typing import Any

from pyclientgo._reporter import Reporter
from pyclientgo.clock import Clock
from pyclientgo.objects import Object, Resource
from pyclientgo.objects._model import is_official
from pyclientgo.objects._official import OFFICIAL_KINDS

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
    sections = {"status": sent.get("status")}
    if subresource:
        finalizers = sent["metadata"].get("finalizers") or None
        sections = {"spec": sent.get("spec"), "metadata.finalizers": finalizers}
    for name, wanted in sections.items():
        path = name.split(".")
        if wanted != obj.field(*path) == written.field(*path):
            used, other = (
                ("update_status", "update") if subresource else ("update", "update_status")
            )
            message = f"{used} of {obj} ignored the edits to {name}: write those with {other}"
            _reporter.report((obj.resource, name), message)
