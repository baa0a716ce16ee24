"""The kinds that are served: built-in kinds, those defined by a CRD, and guessed ones.

If the test gave no CRDs, a custom kind's definition is guessed when the kind is first used.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from pyclientgo.objects import Resource
from pyclientgo.testing._fake import _builtin, _refusals, _shapes
from pyclientgo.testing._fake._fields import dig
from pyclientgo.testing._fake._kinds import ServedKind
from pyclientgo.testing._fake._shapes import Json

_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_BUILTIN_SCALE = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}


class Catalog:
    """Not thread-safe: callers hold the lock of the server's storage."""

    def __init__(self, *, guess: bool) -> None:
        self._guess = guess
        self._kinds = dict(_builtin_kinds())
        self._builtin_groups = {kind.group for kind in self._kinds.values()}

    def find(self, resource: Resource[Any]) -> ServedKind | None:
        key = resource.api_version, resource.kind
        if key not in self._kinds and self._may_guess(resource):
            self._kinds[key] = _guessed(resource)
        return self._kinds.get(key)

    def _may_guess(self, resource: Resource[Any]) -> bool:
        defined = {kind.collection for kind in self._kinds.values() if not kind.is_guessed}
        return (
            self._guess
            and "." in resource.group
            and resource.group not in self._builtin_groups
            and (resource.group, resource.kind) not in defined
        )

    def define(self, kinds: list[ServedKind], collection: tuple[str, str]) -> None:
        """Serve a custom kind at exactly these versions, replacing any earlier definition."""
        self._kinds = {key: k for key, k in self._kinds.items() if k.collection != collection}
        self._kinds |= {(kind.api_version, kind.name): kind for kind in kinds}

    def discover(self, resource: Resource[Any]) -> Json:
        """Return the discovery document for the group and version of `resource`."""
        self.find(resource)
        kinds = [kind for kind in self._kinds.values() if kind.api_version == resource.api_version]
        return {"kind": "APIResourceList", "resources": [e for k in kinds for e in _entries(k)]}


def _guessed(resource: Resource[Any]) -> ServedKind:
    """Define a custom kind with a status subresource, and a schema that allows anything."""
    return ServedKind(
        resource.api_version,
        resource.kind,
        resource.plural or guess_plural(resource.kind),
        resource.namespaced is not False,
        _shapes.of_custom_kind(_ANYTHING),
        subresources=("status",),
        is_custom=True,
        is_guessed=True,
    )


def guess_plural(kind: str) -> str:
    stem = re.sub(r"(?<=[^aeiou])y$", "ie", kind.lower())
    return stem + ("es" if stem.endswith(("s", "x", "ch", "sh")) else "s")


def defined_by(crd: Json) -> list[ServedKind]:
    """Return the served versions of a CustomResourceDefinition."""
    spec, kinds = crd["spec"], []
    for path in ("group", "names.kind", "names.plural", "scope", "versions"):
        if not dig(spec, *path.split(".")):
            raise _refusals.invalid(f"spec.{path}", "Required value", "FieldValueRequired")
    for version in (version for version in spec["versions"] if version["served"]):
        paths = [field["jsonPath"].lstrip(".") for field in version.get("selectableFields", ())]
        kind = ServedKind(
            f"{spec['group']}/{version['name']}",
            spec["names"]["kind"],
            spec["names"]["plural"],
            spec["scope"] == "Namespaced",
            _shapes.of_custom_kind(dig(version, "schema", "openAPIV3Schema") or _ANYTHING),
            subresources=tuple(version.get("subresources", ())),
            is_custom=True,
            same_in_all_versions=dig(spec, "conversion", "strategy") != "Webhook",
            selectable={path: (path, "") for path in paths},
            scale=dig(version, "subresources", "scale") or {},
        )
        kinds.append(kind)
    return kinds


@cache
def _builtin_kinds() -> dict[tuple[str, str], ServedKind]:
    kinds = {}
    for key, row in _shapes.table().kinds.items():
        api_version, name = key.split()
        shape = _shapes.named(row.shape)
        kind = ServedKind(
            api_version, name, row.plural, row.namespaced, shape, row.subresources, row.verbs
        )
        kinds[api_version, name] = replace(
            kind,
            selectable=_builtin.SELECTABLE.get(name, {}),
            scale=_BUILTIN_SCALE if "scale" in row.subresources else {},
        )
    return kinds


def _entries(kind: ServedKind) -> Iterator[Json]:
    for name in (kind.plural, *(f"{kind.plural}/{below}" for below in kind.subresources)):
        yield {"name": name, "kind": kind.name, "namespaced": kind.namespaced}
