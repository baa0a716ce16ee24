"""The versions that CRDs serve, checked enough to generate models from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pyclientgo.manifests._structural import PRESERVE, Schema
from pyclientgo.objects import Resource

T = TypeVar("T")

_API_VERSION = "apiextensions.k8s.io/v1"


@dataclass(frozen=True)
class Served:
    resource: Resource[Any]
    schema: Schema
    naming: tuple[str, str]  # its plural and scope, which `Resource` does not compare
    is_main: bool  # the stored version, or the first if that is not served


def served_versions(definitions: Iterable[Mapping[str, Any]]) -> list[Served]:
    """In an order that does not depend on that of `definitions`. Raises `ValueError`."""
    found: dict[tuple[str, str], list[Served]] = {}
    for definition in definitions:
        try:
            versions = _versions(definition)
        except ValueError as error:
            raise ValueError(f"{_title(definition)}: {error}") from None
        kind = versions[0].resource
        if found.setdefault((kind.group, kind.kind), versions) != versions:
            raise ValueError(f"{_title(definition)}: another CRD defines {kind.kind} differently")
    return [version for key in sorted(found) for version in found[key]]


def member(holder: Any, key: str, kind: type[T], default: T | None = None) -> T:
    """Raises `ValueError` if it has another type, or is missing and has no default."""
    value = holder.get(key) if isinstance(holder, Mapping) else None
    value = default if value is None else value
    if not isinstance(value, kind):
        raise ValueError(f"{key} is missing, or is not a {kind.__name__}")
    return value


def _versions(definition: Mapping[str, Any]) -> list[Served]:
    if definition.get("apiVersion") != _API_VERSION:
        raise ValueError(f"only {_API_VERSION} is supported")
    spec = member(definition, "spec", dict)
    names = member(spec, "names", dict)
    if (scope := member(spec, "scope", str)) not in ("Namespaced", "Cluster"):
        raise ValueError("scope must be Namespaced or Cluster")
    served = [each for each in member(spec, "versions", list) if member(each, "served", bool)]
    if not served:
        raise ValueError("it serves no version")
    if len({member(version, "name", str) for version in served}) < len(served):
        raise ValueError("it has a version twice")
    served.sort(key=lambda version: not version.get("storage"))
    return [
        Served(
            Resource(
                f"{member(spec, 'group', str)}/{member(version, 'name', str)}",
                member(names, "kind", str),
                plural=member(names, "plural", str),
                namespaced=scope == "Namespaced",
            ),
            member(version.get("schema"), "openAPIV3Schema", dict, {PRESERVE: True}),
            (names["plural"], scope),
            version is served[0],
        )
        for version in served
    ]


def _title(definition: Mapping[str, Any]) -> str:
    metadata = definition.get("metadata")
    name = metadata.get("name") if isinstance(metadata, Mapping) else None
    path = getattr(definition, "path", None)
    return f"the CRD {name!r}" + (f" in {path}" if path else "")
