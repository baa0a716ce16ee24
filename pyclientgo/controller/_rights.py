"""The rights that a Manager needs, worked out from what has been declared on it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pyclientgo.client._internal import segment
from pyclientgo.controller._caches import Caches
from pyclientgo.errors import ConfigError
from pyclientgo.informers import SharedInformer
from pyclientgo.informers._internal import check_namespaces, core_of
from pyclientgo.manifests._internal import Right, plural_of
from pyclientgo.objects import Kind, Resource
from pyclientgo.objects._internal import official_model, terms_of
from pyclientgo.webhooks._internal import Registry

_EVENTS = Resource("v1", "Event")
_LEASES = Resource("coordination.k8s.io/v1", "Lease")

_VERBS = (
    *("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"),
    *("approve", "attest", "bind", "escalate", "impersonate", "sign", "use"),
)
_INSTEAD = {
    "apply": '"create" and "patch"',
    "delete_collection": '"deletecollection"',
    "update_status": '"update" with subresource="status"',
}


@dataclass(frozen=True)
class _Need:
    resource: Resource[Any]
    verbs: tuple[str, ...]
    namespaces: tuple[str, ...]  # empty for all of them
    subresource: str | None = None
    names: tuple[str, ...] = ()
    if_it_has_status: bool = False


class Rights:
    """Collects the rights. Iterate over it to get them. Thread-safe, as its lists only grow.

    Plurals and scopes are looked up when the rights are read, so a CRD may be defined last.
    """

    def __init__(
        self, caches: Caches, registry: Registry, lease: str | None, namespaces: tuple[str, ...]
    ) -> None:
        self.namespaces = namespaces
        self._caches = caches
        self._registry = registry
        self._lease = lease
        self._permitted: list[_Need] = []
        self._reconciled: list[tuple[Resource[Any], tuple[str, ...]]] = []
        self._sealed: list[_Need] | None = None

    def permit(
        self,
        kind: Kind[Any],
        verbs: tuple[str, ...],
        subresource: str | None,
        names: Iterable[str] | None,
        namespaces: Iterable[str] | None,
    ) -> None:
        resource = Resource.of(kind)
        _check_verbs(verbs)
        if subresource is not None and not re.fullmatch("[a-z][-a-z0-9]*", subresource):
            raise ValueError(f"subresource must be a name such as 'status', not {subresource!r}")
        if (given := check_namespaces(namespaces)) and resource.namespaced is False:
            raise ValueError(f"{resource} is cluster-scoped, so it has no namespaces")
        scope = given or self.namespaces
        self._permitted.append(_Need(resource, verbs, scope, subresource, _check_names(names)))

    def reconciles(self, informer: SharedInformer[Any]) -> None:
        self._reconciled.append((informer.resource, core_of(informer).settings.namespaces))

    def owns(self, informer: SharedInformer[Any]) -> None:
        verbs = ("create", "update", "patch", "delete")
        self._permitted.append(
            _Need(informer.resource, verbs, core_of(informer).settings.namespaces)
        )

    def seal(self) -> None:
        """Freeze the rights as the manager starts, since later declarations are in no manifest."""
        self._sealed = list(self._needs())

    def watches(self, resource: Resource[Any]) -> bool:
        kinds = {(informer.resource.group, informer.resource.kind) for informer in self._caches}
        return (resource.group, resource.kind) in kinds

    def __iter__(self) -> Iterator[Right]:
        for need in self._needs() if self._sealed is None else self._sealed:
            resource = need.resource
            if need.if_it_has_status and not self._has_status(resource):
                continue
            plural = self._registry.plural(resource) or plural_of(resource.kind)
            path = f"{plural}/{need.subresource}" if need.subresource else plural
            namespaces = need.namespaces if self._is_namespaced(resource) else ()
            for namespace in namespaces or [""]:
                for name in need.names or [""]:
                    for verb in need.verbs:
                        yield Right(namespace, resource.group, path, name, verb)

    def guessed_plurals(self) -> dict[Resource[Any], str | None]:
        """A guess at the plural of each custom kind that has neither a CRD here nor `plural=`."""
        hooks = self._registry.hooks()
        kinds = [*(need.resource for need in self._needs()), *(hook.resource for hook in hooks)]
        return {kind: plural_of(kind.kind) for kind in kinds if not self._registry.plural(kind)}

    def check(self) -> None:
        """Raise `ConfigError` for an informer that no right could make work."""
        for informer in self._caches:
            if core_of(informer).settings.namespaces and not self._is_namespaced(informer.resource):
                raise ConfigError(
                    f"{informer.resource} is cluster-scoped, but is watched in namespaces: give "
                    "its Resource namespaced=False"
                )

    def _needs(self) -> Iterator[_Need]:
        for informer in self._caches:
            settings = core_of(informer).settings
            terms = terms_of(settings.field_selector)
            names = tuple(value for *term, value in terms if term == ["metadata.name", "="])
            # A `get` shows nothing that a `list` does not.
            yield _Need(
                informer.resource, ("get", "list", "watch"), settings.namespaces, None, names
            )
        for resource, namespaces in self._reconciled.copy():
            yield _Need(resource, ("update", "patch"), namespaces)  # to add and remove finalizers
            yield _Need(resource, ("update", "patch"), namespaces, "status", if_it_has_status=True)
            # Some clusters require this right to name the object in a child's owner references.
            yield _Need(resource, ("update",), namespaces, "finalizers")
            homes = namespaces if self._is_namespaced(resource) else ("default",)
            yield _Need(_EVENTS, ("create", "patch"), homes)
        if self._lease is not None:
            namespace, _, name = self._lease.partition("/")
            # A plain election needs `update`, and a sharded one `patch`. In a rollout from one to
            # the other, old and new Pods share a Role, so both verbs are always granted.
            yield _Need(_LEASES, ("get", "update", "patch"), (namespace,), names=(name,))
            yield _Need(_LEASES, ("create",), (namespace,))  # a POST has no name in its URL
            yield _Need(_EVENTS, ("create", "patch"), (namespace,))
        yield from self._permitted.copy()

    def _spec(self, resource: Resource[Any]) -> dict[str, Any] | None:
        definition = self._registry.definitions.get((resource.group, resource.kind))
        return definition.crd["spec"] if definition else None

    def _is_namespaced(self, resource: Resource[Any]) -> bool:
        spec = self._spec(resource)
        return spec.get("scope") != "Cluster" if spec else resource.namespaced is not False

    def _has_status(self, resource: Resource[Any]) -> bool:
        if spec := self._spec(resource):
            return any("status" in version.get("subresources", {}) for version in spec["versions"])
        official = official_model(resource.api_version, resource.kind)
        return official is None or "status" in official.model_fields


def _check_verbs(verbs: tuple[str, ...]) -> None:
    if not verbs:
        raise TypeError('name at least one verb, as in permit(V1Secret, "get")')
    for verb in verbs:
        if not isinstance(verb, str):
            raise TypeError(f'give each verb by itself, as in "get", "list", not {verb!r}')
        if verb not in _VERBS:
            choice = _INSTEAD.get(verb) or f"one of {', '.join(_VERBS)}"
            raise ValueError(f"{verb!r} is not a verb of RBAC: use {choice}")


def _check_names(names: Iterable[str] | None) -> tuple[str, ...]:
    if names is None:
        return ()
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise TypeError(f"names is a list, as in names=[{names!r}]")
    if not (names := tuple(names)):
        raise ValueError("names is empty; leave it out to mean every object")
    for name in names:
        segment("name", name)
    return names
