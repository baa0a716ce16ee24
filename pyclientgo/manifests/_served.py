"""Reading the served versions out of CRDs, with the checks that generating models needs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pyclientgo.manifests._structural import PRESERVE, Schema
from pyclientgo.objects import Resource

T = TypeVar("T")

_API_VERSION = "apiextensions.k8s.io/v1"


@dataclass(frozen=True)
class Served:
    """One version that a CRD serves."""

    resource: Resource[Any]
    schema: Schema
    # The plural and the scope, kept here because `==` on a `Resource` ignores them.
    naming: tuple[str, str]
    # This is the stored version, or the first version if the stored one is not served.
    is_main: bool


def served_versions(definitions: Iterable[Mapping[str, Any]]) -> list[Served]:
    """The versions that the CRDs serve, sorted by group and kind so that the output is stable.

    Raises `ValueError` if a CRD is malformed, or if two CRDs define one kind differently.
    """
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


def typed_get(parent: Any, key: str, kind: type[T], default: T | None = None) -> T:
    """Return `parent[key]`, or `default` if that is missing.

    Raises `ValueError` if the value is not of the type `kind`, or is missing and has no default.
    """
    value = parent.get(key) if isinstance(parent, Mapping) else None
    value = default if value is None else value
    if not isinstance(value, kind):
        raise ValueError(f"{key} is missing, or is not a {kind.__name__}")
    return value


def _versions(definition: Mapping[str, Any]) -> list[Served]:
    if definition.get("apiVersion") != _API_VERSION:
        raise ValueError(f"only {_API_VERSION} is supported")
    spec = typed_get(definition, "spec", dict)
    names = typed_get(spec, "names", dict)
    if (scope := typed_get(spec, "scope", str)) not in ("Namespaced", "Cluster"):
        raise ValueError("scope must be Namespaced or Cluster")
    served = [each for each in typed_get(spec, "versions", list) if typed_get(each, "served", bool)]
    if not served:
        raise ValueError("it serves no version")
    if len({typed_get(version, "name", str) for version in served}) < len(served):
        raise ValueError("it has a version twice")
    served.sort(key=lambda version: not version.get("storage"))
    return [
        Served(
            Resource(
                f"{typed_get(spec, 'group', str)}/{typed_get(version, 'name', str)}",
                typed_get(names, "kind", str),
                plural=typed_get(names, "plural", str),
                namespaced=scope == "Namespaced",
            ),
            typed_get(version.get("schema"), "openAPIV3Schema", dict, {PRESERVE: True}),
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
