"""Asking the server for a kind's plural and scope."""

import threading
from typing import Any, TypeVar

import msgspec
from cachetools import TTLCache

from pyclientgo._cancel import Cancel
from pyclientgo.client._paths import group_path
from pyclientgo.client._transport import Request, Transport
from pyclientgo.errors import DecodeError, NotFound, UnknownKind
from pyclientgo.objects import Resource

T = TypeVar("T")


class _Entry(msgspec.Struct):
    name: str
    kind: str
    namespaced: bool


class _Listing(msgspec.Struct):
    resources: list[_Entry] | None = None


class Discovery:
    """Remembers what is served, never what is missing, so a late CRD is found at once."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._lock = threading.Lock()  # guards the cache
        self._resolved: TTLCache[Resource[Any], Resource[Any]] = TTLCache(maxsize=1024, ttl=600)

    def resolve(self, resource: Resource[T], cancel: Cancel | None = None) -> Resource[T]:
        if resource.plural is not None and resource.namespaced is not None:
            return resource
        with self._lock:
            known = self._resolved.get(resource)
        return known or self.ask(resource, cancel)

    def ask(self, resource: Resource[T], cancel: Cancel | None = None) -> Resource[T]:
        """Resolve on the server's word alone."""
        self.forget(resource)
        entries = [e for e in self._entries(resource, cancel) if "/" not in e.name]
        entry = next((e for e in entries if e.kind == resource.kind), None)
        if entry is None:
            kinds = ", ".join(sorted(e.kind for e in entries))
            raise not_served(resource, f" (in {resource.api_version} it has {kinds or 'nothing'})")
        model: Any = resource.model
        resolved: Resource[T] = Resource(
            resource.api_version,
            resource.kind,
            model=model,
            plural=entry.name,
            namespaced=entry.namespaced,
        )
        with self._lock:
            self._resolved[resource] = resolved
        return resolved

    def forget(self, resource: Resource[Any]) -> None:
        with self._lock:
            self._resolved.pop(resource, None)

    def lacks(self, resource: Resource[Any], subresource: str) -> bool:
        names = {entry.name for entry in self._entries(resource, None)}
        return resource.plural in names and f"{resource.plural}/{subresource}" not in names

    def _entries(self, resource: Resource[Any], cancel: Cancel | None) -> list[_Entry]:
        path = group_path(resource.api_version)
        try:
            body = self._transport.call(Request("GET", path), cancel)
            return msgspec.json.decode(body, type=_Listing).resources or []
        except NotFound:
            return []
        except msgspec.DecodeError as error:
            raise DecodeError(f"{path} did not answer as an API server does: {error}") from None


def not_served(resource: Resource[Any], detail: str = "") -> UnknownKind:
    return UnknownKind(
        f"the server does not serve {resource}{detail}: check the spelling and the version, "
        "and that its CustomResourceDefinition is installed"
    )
