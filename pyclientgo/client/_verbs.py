"""The client's verbs. Each builds a request, and passes it to the dispatcher."""

import builtins
import math
from collections.abc import Mapping, Sequence
from subprocess import CompletedProcess
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack, overload

from pyclientgo._cancel import Cancel
from pyclientgo.client import _calls, _exec, _logs
from pyclientgo.client._collection import delete_collection
from pyclientgo.client._dispatch import Dispatcher
from pyclientgo.client._exec import ExecOptions
from pyclientgo.client._feed import PAGE_SIZE, Feed, Query
from pyclientgo.client._logs import LogLines, LogOptions
from pyclientgo.client._request import Request, Target
from pyclientgo.client._subresource import Subresource
from pyclientgo.client._writer import WriteOptions, Writer
from pyclientgo.errors import NotFound
from pyclientgo.objects import FieldSelector, Kind, LabelSelector, Object, Resource
from pyclientgo.objects._internal import Format, as_field_selector, as_label_selector, plain_object

if TYPE_CHECKING:
    from kubernetes import client as official

T = TypeVar("T")

SameKind = Literal["approval", "ephemeralcontainers", "finalize", "resize", "status"]

PODS = Resource("v1", "Pod", plural="pods", namespaced=True)


class Verbs:
    """The methods of `Client` that `Client.aio` also offers as coroutines."""

    _dispatcher: Dispatcher
    _writer: Writer

    def resolve(self, kind: Kind[T]) -> Resource[T]:
        """Ask the server for a kind's plural and scope.

        Raises `UnknownKind` if it is not served.
        """
        return self._dispatcher.discovery.ask(Resource.of(kind))

    @overload
    def get(self, kind: Kind[T], key: str, *, missing_ok: Literal[False] = False) -> Object[T]: ...
    @overload
    def get(self, kind: Kind[T], key: str, *, missing_ok: bool) -> Object[T] | None: ...
    def get(self, kind: Kind[T], key: str, *, missing_ok: bool = False) -> Object[T] | None:
        """Read one object from the server.

        If it does not exist, raises `NotFound`, or returns None with `missing_ok`.
        """
        target = self._writer.target(kind, key)
        try:
            return self._dispatcher.send(_calls.get(target, target.resource))
        except NotFound:
            if missing_ok:
                return None
            raise

    def list(
        self,
        kind: Kind[T],
        *,
        namespace: str | None = None,
        label_selector: str | LabelSelector | None = None,
        field_selector: str | FieldSelector | None = None,
        metadata_only: bool = False,
    ) -> builtins.list[Object[T]]:
        """List objects from the server. With no `namespace`, it lists all namespaces.

        The list is fetched in pages, which together form one consistent snapshot.
        """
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
        self,
        kind: Kind[T],
        body: T | Mapping[str, Any],
        *,
        namespace: str | None = None,
        owner: Object[Any] | None = None,
        **options: Unpack[WriteOptions],
    ) -> Object[T]:
        """Create an object, and return it as stored. Raises `AlreadyExists` if the name is taken.

        With `owner`, the object gets a controller reference to that owner, and goes into the
        owner's namespace.
        """
        writer = self._writer
        resource = writer.resource(kind)
        place = writer.place(Target(resource, namespace or ""), owner)
        return writer.send(_calls.create(place, resource, body, writer.query(options)), options)

    def apply(
        self,
        kind: Kind[T],
        body: T | Mapping[str, Any],
        *,
        field_manager: str,
        force: bool = False,
        namespace: str | None = None,
        subresource: str | None = None,
        owner: Object[Any] | None = None,
        **options: Unpack[WriteOptions],
    ) -> Object[T]:
        """Server-side apply: create the object, or set the fields that `body` gives.

        Raises `Conflict` if that would change a field that another field manager owns. `force`
        takes such fields over instead. With `owner`, the object gets a controller reference to that
        owner, and goes into the owner's namespace.
        """
        writer = self._writer
        target = Target(writer.resource(kind), namespace or "", None, subresource)
        place, query = writer.place(target, owner), writer.query(options)
        call = _calls.apply(place, writer.kind_of(target), body, field_manager, force, query)
        return writer.send(call, options)

    def update(self, obj: Object[T], **options: Unpack[WriteOptions]) -> Object[T]:
        """Write the edits that you made to `obj`, and return the updated object.

        If there are no edits, nothing is sent. Raises `Conflict` if the object has changed since it
        was read. Your own update counts as a change, so make further edits on the returned object.
        If the kind has a status subresource, the server ignores edits to `status`: use
        `update_status` for those.
        """
        return self._writer.update(obj, None, options)

    def update_status(self, obj: Object[T], **options: Unpack[WriteOptions]) -> Object[T]:
        """Like `update`, but writes the edits to `status`. The server ignores edits to `spec`."""
        return self._writer.update(obj, "status", options)

    def patch(
        self,
        kind: Kind[T],
        key: str,
        body: T | Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        type: Literal["merge", "strategic", "json"] = "merge",
        subresource: str | None = None,
        **options: Unpack[WriteOptions],
    ) -> Object[T]:
        """Patch an object, and return the result.

        For `type="json"`, `body` is a list of operations. For the other types it is a partial
        object, such as `{"spec": {"replicas": 3}}`, in which None removes a field. A model
        contributes only the fields that were set, and not its defaults. Patching a subresource of
        another kind returns that kind: `scale` returns a Scale.
        """
        writer = self._writer
        target = writer.target(kind, key, subresource)
        call = _calls.patch(target, writer.kind_of(target), body, type, writer.query(options))
        return writer.send(call, options)

    def delete(
        self,
        kind: Kind[Any],
        key: str,
        *,
        uid: str | None = None,
        resource_version: str | None = None,
        grace_period: int | None = None,
        propagation: Literal["Background", "Foreground", "Orphan"] | None = None,
        missing_ok: bool = False,
        dry_run: bool = False,
    ) -> bool:
        """Delete an object, and return True.

        If it does not exist, raises `NotFound`, or returns False with `missing_ok`. If you pass
        `uid` or `resource_version` and the object has a different one, it is not deleted and
        `Conflict` is raised. `grace_period` is how many seconds a Pod gets to stop.
        """
        options = _calls.delete_options(
            uid=uid,
            resource_version=resource_version,
            grace_period=grace_period,
            propagation=propagation,
        )
        request = _calls.delete(self._writer.target(kind, key), options)
        return self._remove(request, missing_ok, dry_run)

    def delete_collection(
        self,
        kind: Kind[Any],
        *,
        namespace: str | None = None,
        label_selector: str | LabelSelector | None = None,
        field_selector: str | FieldSelector | None = None,
        grace_period: int | None = None,
        propagation: Literal["Background", "Foreground", "Orphan"] | None = None,
        dry_run: bool = False,
    ) -> int:
        """Delete the matching objects in one namespace, and return how many there were.

        `namespace` defaults to the client's. The objects are deleted page by page, so the
        collection can be of any size. If the call raises, some objects may already be gone. If the
        server cuts a page off for taking too long, the page is repeated, and the count may then be
        too low.
        """
        resource = self._writer.resource(kind)
        if resource.namespaced and namespace is None:
            namespace = self._dispatcher.backend.namespace
        if resource.namespaced and not namespace:
            raise ValueError("delete_collection works on one namespace, and the one given is empty")
        selectors = as_label_selector(label_selector), as_field_selector(field_selector)
        return delete_collection(
            self._dispatcher,
            Target(resource, namespace or ""),
            Query(resource, namespace, *selectors, False).selectors,
            _calls.delete_options(grace_period=grace_period, propagation=propagation),
            dry_run,
        )

    def evict(
        self,
        key: str,
        *,
        uid: str | None = None,
        grace_period: int | None = None,
        missing_ok: bool = False,
        dry_run: bool = False,
    ) -> bool:
        """Delete a Pod if its PodDisruptionBudgets allow it.

        If they do not, raises `EvictionBlocked` at once, without retrying. The other arguments and
        the result are the same as for `delete`.
        """
        options = _calls.delete_options(uid=uid, grace_period=grace_period)
        request = _calls.evict(self._writer.target(PODS, key), options)
        return self._remove(request, missing_ok, dry_run)

    @overload
    def subresource(self, kind: Kind[T], key: str, name: SameKind) -> Subresource[T, T]: ...
    @overload
    def subresource(
        self, kind: Kind[Any], key: str, name: Literal["scale"]
    ) -> "Subresource[official.V1Scale, official.V1Scale]": ...
    @overload
    def subresource(
        self, kind: Kind[Any], key: str, name: Literal["token"]
    ) -> (
        "Subresource[official.AuthenticationV1TokenRequest, official.AuthenticationV1TokenRequest]"
    ): ...
    @overload
    def subresource(
        self, kind: Kind[Any], key: str, name: Literal["binding"]
    ) -> "Subresource[official.V1Binding, official.V1Status]": ...
    @overload
    def subresource(
        self, kind: Kind[Any], key: str, name: Literal["eviction"]
    ) -> "Subresource[official.V1Eviction, official.V1Status]": ...
    @overload
    def subresource(self, kind: Kind[Any], key: str, name: str) -> Subresource[Any, Any]: ...
    def subresource(self, kind: Kind[Any], key: str, name: str) -> Subresource[Any, Any]:
        """Return the verbs for one subresource of an object, such as `scale` or `token`."""
        return Subresource(self._writer, kind, key, name)

    @overload
    def logs(
        self,
        key: str,
        *,
        follow: Literal[False] = False,
        stream: Literal[False] = False,
        **options: Unpack[LogOptions],
    ) -> str: ...
    @overload
    def logs(
        self, key: str, *, follow: Literal[True], **options: Unpack[LogOptions]
    ) -> LogLines: ...
    @overload
    def logs(
        self,
        key: str,
        *,
        follow: bool = False,
        stream: Literal[True],
        **options: Unpack[LogOptions],
    ) -> LogLines: ...
    @overload
    def logs(
        self, key: str, *, follow: bool = False, stream: bool = False, **options: Unpack[LogOptions]
    ) -> str | LogLines: ...
    def logs(
        self, key: str, *, follow: bool = False, stream: bool = False, **options: Unpack[LogOptions]
    ) -> str | LogLines:
        """Return a Pod's log so far, as text of up to 32 MiB.

        With `stream=True`, returns `LogLines` instead, for a log of any size. `follow=True` also
        returns `LogLines`, which continue until the container stops. `tail` keeps only that many of
        the last lines. `since` is an age in seconds, or a point in time. `previous` reads the log
        from before the container's last restart.
        """
        request = _logs.request(self._writer.target(PODS, key, "log"), follow, options)
        if not follow and not stream:
            return _logs.read_whole(self._dispatcher, request)
        lines = LogLines(self._dispatcher, request)
        lines._fetch()  # open the log now, so that this call raises if the server refuses
        return lines

    @overload
    def exec(
        self,
        key: str,
        command: Sequence[str],
        *,
        text: Literal[False] = False,
        **options: Unpack[ExecOptions],
    ) -> CompletedProcess[bytes]: ...
    @overload
    def exec(
        self,
        key: str,
        command: Sequence[str],
        *,
        text: Literal[True],
        **options: Unpack[ExecOptions],
    ) -> CompletedProcess[str]: ...
    @overload
    def exec(
        self, key: str, command: Sequence[str], *, text: bool, **options: Unpack[ExecOptions]
    ) -> CompletedProcess[Any]: ...
    def exec(
        self,
        key: str,
        command: Sequence[str],
        *,
        text: bool = False,
        **options: Unpack[ExecOptions],
    ) -> CompletedProcess[Any]:
        """Run a command in a Pod, without a shell. Returns what `subprocess.run` would.

        `stdin` is bytes, text or a binary file. The result holds up to 32 MiB each of stdout and
        stderr; for more, pass a binary file as `stdout` or `stderr`. `text=True` decodes the output
        in the result. `check=True` raises `CalledProcessError` unless the exit code is 0. After
        `timeout` seconds the call raises `WaitTimeout`. The command then keeps running, because
        Kubernetes has no way to kill it.
        """
        target = self._writer.target(PODS, key, "exec")
        return _exec.run(self._dispatcher, target, command, text, options)

    def _remove(self, request: Request, missing_ok: bool, dry_run: bool) -> bool:
        try:
            self._dispatcher.read(request.as_dry_run() if dry_run else request)
        except NotFound:
            if missing_ok:
                return False
            raise
        return True

    def _feed(self, query: Query) -> Feed:
        return Feed(self._dispatcher, query)
