"""The verbs."""

import builtins
import math
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, TypeVar, Unpack, final

from pyclientgo._cancel import Cancel
from pyclientgo._checks import check_count, check_positive, check_seconds
from pyclientgo._version import __version__
from pyclientgo.client import _config
from pyclientgo.client._bodies import check_class, restore_identity, warn_of_ignored_edits
from pyclientgo.client._discovery import Discovery, not_served
from pyclientgo.client._feed import PAGE_SIZE, Feed, HttpFeed, Query
from pyclientgo.client._paths import collection_path, object_path
from pyclientgo.client._status import NoSuchPath
from pyclientgo.client._transport import Request, Transport
from pyclientgo.errors import NotFound, UnknownKind
from pyclientgo.objects import FieldSelector, Kind, LabelSelector, Object, Resource, split_key
from pyclientgo.objects._dumps import Dump, without_defaults
from pyclientgo.objects._field_selector import as_field_selector
from pyclientgo.objects._label_selector import as_label_selector
from pyclientgo.objects._model import encode, to_wire
from pyclientgo.objects._object import plain_object
from pyclientgo.objects._record import Format
from pyclientgo.workqueue import BucketRateLimiter

if TYPE_CHECKING:
    from kubernetes.client import ApiClient

T = TypeVar("T")

_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
}


class _Options(TypedDict, total=False):
    timeout: float
    qps: float | None
    burst: int | None
    user_agent: str | None


@final
class Client:
    """A thread-safe connection to one cluster. Calls block, and raise from `pyclientgo.errors`.

    `Client(api_client)` borrows the settings of an official client and never changes or closes
    it. Every constructor takes these options:

    - `timeout` (30): the longest silence, in seconds, while waiting for a response.
    - `qps`, `burst` (twice `qps`): throttle requests. By default only the server does.
    - `user_agent`: by default the program's name, which also names it in `managedFields`.

    A key is `namespace/name`; a bare name means the client's `namespace` for namespaced kinds.
    A body is a model or a dict in wire form, which may hold models, datetimes and quantities.
    """

    def __init__(self, api_client: "ApiClient", **options: Unpack[_Options]) -> None:
        self._connect(_config.from_api_client(api_client), **options)

    @classmethod
    def from_environment(cls, *, context: str | None = None, **options: Unpack[_Options]) -> Self:
        """Use `KUBECONFIG`, else `~/.kube/config`, else the Pod's service account."""
        return cls.__new__(cls)._connect(_config.from_environment(context), **options)

    @classmethod
    def from_kubeconfig(
        cls,
        path: str | os.PathLike[str],
        *,
        context: str | None = None,
        **options: Unpack[_Options],
    ) -> Self:
        """Use one kubeconfig file, and its current context unless another is named."""
        return cls.__new__(cls)._connect(_config.from_kubeconfig(path, context), **options)

    def _connect(
        self,
        config: _config.Config,
        *,
        timeout: float = 30,
        qps: float | None = None,
        burst: int | None = None,
        user_agent: str | None = None,
    ) -> Self:
        check_positive("timeout", timeout)
        if user_agent is not None and not (user_agent.isascii() and user_agent.isprintable()):
            raise ValueError(f"user_agent must be printable ASCII, not {user_agent!r}")
        self._transport = Transport(
            config,
            timeout=timeout,
            user_agent=user_agent or _default_user_agent(),
            throttle=_throttle(qps, burst),
        )
        self._discovery = Discovery(self._transport)
        return self

    def clone(self, *, timeout: float | None = None) -> Self:
        """A client with the same credentials, connections of its own, and no throttle."""
        own = self._transport
        return self.__new__(type(self))._connect(
            own.config,
            timeout=own.timeout if timeout is None else timeout,
            user_agent=own.user_agent,
        )

    @property
    def server(self) -> str:
        return self._transport.config.server

    @property
    def namespace(self) -> str:
        """The context's namespace, or the Pod's own, or `default`."""
        return self._transport.config.namespace

    def deadline(self, seconds: float) -> AbstractContextManager[None]:
        """Bound all of this thread's calls inside a `with` block, retries included.

        Once the time is up, they raise `TransportError`.
        """
        return self._transport.deadline(check_seconds("seconds", seconds))

    def close(self) -> None:
        """Close the connections. Calls in flight, and later ones, raise `Stopped`."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Client {self.server}>"

    def resolve(self, kind: Kind[T]) -> Resource[T]:
        """Ask the server for a kind's plural and scope. Raises `UnknownKind` if it has none."""
        return self._discovery.ask(Resource.of(kind))

    def get(self, kind: Kind[T], key: str) -> Object[T]:
        """Read one object from the server. Raises `NotFound`."""
        resource = self._known(kind)
        return self._send(resource, Request("GET", self._path(resource, key)))

    def list(
        self,
        kind: Kind[T],
        *,
        namespace: str | None = None,
        label_selector: str | LabelSelector | None = None,
        field_selector: str | FieldSelector | None = None,
        metadata_only: bool = False,
    ) -> builtins.list[Object[T]]:
        """Read a consistent list, in pages. With no namespace, it covers all of them."""
        resource = Resource.of(kind)
        selectors = as_label_selector(label_selector), as_field_selector(field_selector)
        format = Format(resource, metadata_only=metadata_only)
        objects, _ = self._feed(Query(resource, namespace, *selectors, metadata_only)).list(
            lambda raw: plain_object(format, raw),
            resource_version="",
            page_size=PAGE_SIZE,
            timeout=math.inf,
            retries=10,
            cancel=Cancel(),
        )
        return objects

    def create(
        self, kind: Kind[T], body: T | Mapping[str, Any], *, namespace: str | None = None
    ) -> Object[T]:
        """Create an object. Raises `AlreadyExists`."""
        resource = self._known(kind)
        wire, namespace = self._manifest(resource, body, namespace)
        path = collection_path(resource, namespace)
        return self._send(resource, Request("POST", path, body=encode(wire)))

    def apply(
        self,
        kind: Kind[T],
        body: T | Mapping[str, Any],
        *,
        field_manager: str,
        force: bool = False,
        namespace: str | None = None,
        subresource: str | None = None,
    ) -> Object[T]:
        """Server-side apply: create the object, or make the fields in `body` so.

        Raises `Conflict` if another manager owns one of them, unless `force` takes it over.
        """
        resource = self._known(kind)
        wire, namespace = self._manifest(resource, body, namespace)
        metadata = wire.get("metadata") or {}
        if not field_manager:
            raise ValueError("field_manager must not be empty")
        if not (name := metadata.get("name")):
            raise ValueError(f"applying a {resource.kind} needs metadata.name; or use create")
        if metadata.get("managedFields"):
            raise ValueError("apply takes just your fields; write back what you read with update")
        request = Request(
            "PATCH",
            object_path(resource, namespace, name, subresource),
            {"fieldManager": field_manager, "force": "true" if force else "false"},
            encode(wire),
            "application/apply-patch+yaml",
        )
        return self._send(resource, request, subresource)

    def update(self, obj: Object[T]) -> Object[T]:
        """Write a view's edits and return the new object; an unedited view sends nothing.

        Raises `Conflict` if the object changed since it was read. Kinds with a status
        subresource ignore edits to `status` here: see `update_status`.
        """
        return self._put(obj, None)

    def update_status(self, obj: Object[T]) -> Object[T]:
        """Like `update`, for `status` alone."""
        return self._put(obj, "status")

    def patch(
        self,
        kind: Kind[T],
        key: str,
        body: T | Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        type: Literal["merge", "strategic", "json"] = "merge",
        subresource: str | None = None,
    ) -> Object[T]:
        """Patch an object. A `json` patch is a list of operations; the others are partial bodies.

        A model gives only the fields that were set, not its defaults.
        Patching a subresource of another kind, such as `scale`, returns what the server sends.
        """
        if type not in _PATCH_TYPES:
            raise ValueError(f"a patch's type is one of {', '.join(_PATCH_TYPES)}, not {type!r}")
        wire = without_defaults(Dump(to_wire(body), body))
        if not isinstance(wire, builtins.list if type == "json" else dict):
            shape = "a list of operations" if type == "json" else "a dict or a model"
            raise TypeError(f"the body of a {type} patch is {shape}")
        resource = self._known(kind)
        if subresource is None:
            check_class(resource, body)
        path = self._path(resource, key, subresource)
        request = Request("PATCH", path, body=encode(wire), content_type=_PATCH_TYPES[type])
        return self._send(resource, request, subresource)

    def delete(
        self,
        kind: Kind[Any],
        key: str,
        *,
        uid: str | None = None,
        propagation: Literal["Background", "Foreground", "Orphan"] | None = None,
        missing_ok: bool = False,
    ) -> bool:
        """Delete an object. If there is none: `NotFound`, or False with `missing_ok`.

        With `uid`, another object of the same name is spared and `Conflict` is raised.
        """
        options: dict[str, Any] = {}
        if uid is not None:
            options["preconditions"] = {"uid": uid}
        if propagation is not None:
            options["propagationPolicy"] = propagation
        resource = self._known(kind)
        try:
            self._call(resource, Request("DELETE", self._path(resource, key), body=encode(options)))
        except NotFound:
            if missing_ok:
                return False
            raise
        return True

    def _feed(self, query: Query) -> Feed:
        return HttpFeed(self._transport, self._discovery, query)

    def _known(self, kind: Kind[T]) -> Resource[T]:
        return self._discovery.resolve(Resource.of(kind))

    def _path(self, resource: Resource[Any], key: str, subresource: str | None = None) -> str:
        namespace, name = split_key(key)
        if key.startswith("/"):
            raise ValueError(f"key {key!r} has an empty namespace")
        return object_path(resource, self._namespace_for(resource, namespace), name, subresource)

    def _namespace_for(self, resource: Resource[Any], namespace: str | None) -> str:
        return namespace or (self.namespace if resource.namespaced else "")

    def _manifest(
        self, resource: Resource[Any], body: object, namespace: str | None
    ) -> tuple[dict[str, Any], str]:
        """The wire form of a new object, and the namespace that it goes to."""
        check_class(resource, body)
        wire = to_wire(body.to_dict() if isinstance(body, Object) else body)
        if not isinstance(wire, dict):
            raise TypeError(f"a body is a dict or a model, not a {type(body).__name__}")
        for field, expected in (("apiVersion", resource.api_version), ("kind", resource.kind)):
            if wire.setdefault(field, expected) != expected:
                raise ValueError(f"the body's {field} is {wire[field]!r}, not {expected!r}")
        own = (wire.get("metadata") or {}).get("namespace") if resource.namespaced else None
        if own and namespace and own != namespace:
            raise ValueError(f"the body is in namespace {own!r}, not {namespace!r}")
        return wire, self._namespace_for(resource, own or namespace)

    def _put(self, obj: Object[T], subresource: str | None) -> Object[T]:
        if not isinstance(obj, Object):
            raise TypeError(
                f"update takes an Object from get, list or a lister, not a {type(obj).__name__}; "
                "to write a bare body, use apply or patch"
            )
        format = obj._record.format
        if format.metadata_only or format.transformed:
            raise ValueError(
                f"{obj} is {'metadata-only' if format.metadata_only else 'transformed'}, and "
                "updating it would erase the rest: use patch or apply, or get it first"
            )
        wire = obj._edited()
        if wire is None:
            return obj.original()
        restore_identity(wire, obj)
        resource = self._known(obj.resource)
        request = Request("PUT", self._path(resource, obj.key, subresource), body=encode(wire))
        written = self._send(resource, request, subresource)
        warn_of_ignored_edits(obj, wire, written, subresource)
        return written

    def _send(
        self, resource: Resource[T], request: Request, subresource: str | None = None
    ) -> Object[T]:
        try:
            body = self._call(resource, request)
        except (NotFound, UnknownKind) as error:
            # The server words a missing subresource as a missing object, which callers ignore.
            if subresource and self._discovery.lacks(resource, subresource):
                raise UnknownKind(f"{resource} has no {subresource!r} subresource") from error
            raise
        return plain_object(Format(resource), body)

    def _call(self, resource: Resource[Any], request: Request) -> bytes:
        try:
            return self._transport.call(request)
        except NoSuchPath as error:
            self._discovery.forget(resource)
            raise not_served(resource) from error


def _throttle(qps: float | None, burst: int | None) -> BucketRateLimiter | None:
    if qps is None:
        if burst is not None:
            raise ValueError("burst has no effect without qps")
        return None
    if not 0 < qps < math.inf:
        raise ValueError(f"qps must be positive, or None for no throttle, not {qps}")
    burst = math.ceil(2 * qps) if burst is None else check_count("burst", burst, 1)
    return BucketRateLimiter(qps=qps, burst=burst)


def _default_user_agent() -> str:
    script = Path(sys.argv[0] if sys.argv else "")
    name = script.parent.name if script.stem == "__main__" else script.stem
    return (
        f"{name if name.isascii() and name.isidentifier() else 'python'}/pyclientgo-{__version__}"
    )
