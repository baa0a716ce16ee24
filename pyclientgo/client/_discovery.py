"""Asking the server for a kind's plural, scope and subresources."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from cachetools import TTLCache

from pyclientgo._cancel import Cancel
from pyclientgo.client._request import Request, group_path
from pyclientgo.errors import DecodeError, NotFound, UnknownKind
from pyclientgo.objects import Resource

T = TypeVar("T")


class SeveralPlurals(UnknownKind):
    """The server has the kind, but serves it under more than one plural."""


class _Entry(msgspec.Struct):
    name: str
    kind: str
    namespaced: bool
    verbs: list[str] | None = None
    # The server sets `group` and `version` only for a subresource of another kind, such as Scale.
    group: str = ""
    version: str = ""


class _Listing(msgspec.Struct):
    resources: list[_Entry] | None = None


class DiscoveryRequest(Request, frozen=True, kw_only=True):
    """A request for all the resources of one API group and version.

    Only `FakeCluster` reads `wanted`, so that it can start serving a kind when it is first asked
    for.
    """

    wanted: Resource[Any]


class Discovery:
    """Looks kinds up on the server, and caches the ones that it finds.

    A missing kind is never cached, so a CRD that is installed later is found at once.
    """

    def __init__(self, read: Callable[[Request, Cancel | None], bytes]) -> None:
        self._read = read
        # Guards the cache. Each key includes the plural that the caller asked for, if any.
        self._lock = threading.Lock()
        self._resolved: TTLCache[tuple[Resource[Any], str | None], Resource[Any]] = TTLCache(
            maxsize=1024, ttl=600
        )

    def resolve(self, resource: Resource[T], cancel: Cancel | None = None) -> Resource[T]:
        """Return `resource` with its plural and scope, asking the server only if necessary."""
        if resource.plural is not None and resource.namespaced is not None:
            return resource
        with self._lock:
            known = self._resolved.get((resource, resource.plural))
        return known or self.ask(resource, cancel)

    def ask(self, resource: Resource[T], cancel: Cancel | None = None) -> Resource[T]:
        """Resolve `resource` by asking the server, whatever is cached or already filled in."""
        self.forget(resource)
        entry = _choose(resource, [e for e in self._entries(resource, cancel) if "/" not in e.name])
        model: Any = resource.model
        resolved: Resource[T] = Resource(
            resource.api_version,
            resource.kind,
            model=model,
            plural=entry.name,
            namespaced=entry.namespaced,
        )
        with self._lock:
            self._resolved[resource, resource.plural] = resolved
        return resolved

    def forget(self, resource: Resource[Any]) -> None:
        with self._lock:
            for plural in (None, resource.plural):
                self._resolved.pop((resource, plural), None)

    def lacks(self, resource: Resource[Any], subresource: str) -> bool:
        """Whether the server serves `resource`, but without this subresource."""
        names = {entry.name for entry in self._entries(resource, None)}
        return resource.plural in names and f"{resource.plural}/{subresource}" not in names

    def subresource_kind(self, resource: Resource[Any], subresource: str) -> tuple[str, str]:
        """Return the apiVersion and kind of a subresource's body, or raise `UnknownKind`."""
        for entry in self._entries(resource, None):
            if entry.name == f"{resource.plural}/{subresource}":
                own = f"{entry.group}/{entry.version}".lstrip("/")
                return own if entry.version else resource.api_version, entry.kind
        raise UnknownKind(f"{resource} has no {subresource!r} subresource")

    def _entries(self, resource: Resource[Any], cancel: Cancel | None) -> list[_Entry]:
        path = group_path(resource.api_version)
        try:
            body = self._read(DiscoveryRequest("GET", path, wanted=resource), cancel)
            return msgspec.json.decode(body, type=_Listing).resources or []
        except NotFound:
            return []
        except msgspec.DecodeError as error:
            raise DecodeError(f"{path} did not answer as an API server does: {error}") from None


def _choose(resource: Resource[Any], entries: list[_Entry]) -> _Entry:
    """Pick the entry that serves `resource`.

    Several resources can have the same kind, as OpenShift's `templates` and `processedtemplates`
    do.
    """
    found = [entry for entry in entries if entry.kind == resource.kind]
    if not found:
        kinds = ", ".join(sorted(entry.kind for entry in entries))
        raise not_served(resource, f" (in {resource.api_version} it has {kinds or 'nothing'})")
    names = ", ".join(sorted(entry.name for entry in found))
    if len(found) > 1 and resource.plural is not None:
        found = [entry for entry in found if entry.name == resource.plural]
    # Prefer the resource that stores objects. It supports `list`, and is usually named after its
    # kind.
    found = [entry for entry in found if "list" in (entry.verbs or ())] or found
    stem = resource.kind.lower().removesuffix("y")
    found = [
        e for e in found if e.name in (f"{stem}s", f"{stem}es", f"{stem}ies", f"{stem}ys")
    ] or found
    if len(found) != 1:
        raise SeveralPlurals(
            f"the server serves {resource} as {names}: pass one of them as plural="
        )
    return found[0]


def not_served(resource: Resource[Any], detail: str = "") -> UnknownKind:
    return UnknownKind(
        f"the server does not serve {resource}{detail}: check the spelling and the version, "
        "and that its CustomResourceDefinition is installed"
    )
