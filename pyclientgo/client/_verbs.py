"""The verbs, as a client offers them. Each builds a call, and hands it to the dispatcher."""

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
    """The part of `Client` that `Client.aio` offers too."""

    _dispatcher: Dispatcher
    _writer: Writer

    def resolve(self, kind: Kind[T]) -> Resource[T]:
        """Ask the server for a kind's plural and scope. Raises `UnknownKind` if it has none."""
        return self._dispatcher.discovery.ask(Resource.of(kind))

    @overload
    def get(self, kind: Kind[T], key: str, *, missing_ok: Literal[False] = False) -> Object[T]: ...
    @overload
    def get(self, kind: Kind[T], key: str, *, missing_ok: bool) -> Object[T] | None: ...
    def get(self, kind: Kind[T], key: str, *, missing_ok: bool = False) -> Object[T] | None:
        """Read one object from the server. Raises `NotFound`, or gives None with `missing_ok`."""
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
        self,
        kind: Kind[T],
        body: T | Mapping[str, Any],
        *,
        namespace: str | None = None,
        owner: Object[Any] | None = None,
        **options: Unpack[WriteOptions],
    ) -> Object[T]:
        """Create an object. Raises `AlreadyExists`.

        `owner` becomes its controller, and gives it its namespace.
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
        """Server-side apply: create the object, or make the fields in `body` so.

        Raises `Conflict` if another manager owns one of them, unless `force` takes it over.
        `owner` becomes the object's controller, and gives it its namespace.
        """
        writer = self._writer
        target = Target(writer.resource(kind), namespace or "", None, subresource)
        place, query = writer.place(target, owner), writer.query(options)
        call = _calls.apply(place, writer.kind_of(target), body, field_manager, force, query)
        return writer.send(call, options)

    def update(self, obj: Object[T], **options: Unpack[WriteOptions]) -> Object[T]:
        """Write a view's edits and return the new object; an unedited view sends nothing.

        Raises `Conflict` if the object changed since it was read, even by an earlier update of
        this view. Kinds with a status subresource ignore edits to `status`: see `update_status`.
        """
        return self._writer.update(obj, None, options)

    def update_status(self, obj: Object[T], **options: Unpack[WriteOptions]) -> Object[T]:
        """Like `update`, for `status` alone."""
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
        """Patch an object. A `json` patch is a list of operations; the others are partial bodies.

        A model gives only the fields that were set, not its defaults, and None removes a field.
        A subresource of another kind, such as `scale`, is answered with that kind.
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
        """Delete an object. If there is none: `NotFound`, or False with `missing_ok`.

        If `uid` or `resource_version` is given and the object has another, it is spared and
        `Conflict` is raised. `grace_period` is the seconds that a Pod gets to stop.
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
        """Delete what matches in one namespace, by default the client's, and return how many.

        It goes page by page, so a collection of any size is done. After an error, some are gone.
        A page that the server cuts off is repeated, and the count may then be too low.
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
        """Delete a Pod if its disruption budgets allow it, or else raise `EvictionBlocked` at once.

        The other arguments and the result are those of `delete`.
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
        """The verbs of an object's `scale`, `token`, `resize` or other subresource."""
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
        """A Pod's log so far, as text of up to 32 MiB.

        `stream` gives it as `LogLines` instead, of any size. So does `follow`, and those go on
        until the container stops. `tail` is a number of lines, `since` an age in seconds or a
        time, and `previous` means the container's run before its last restart.
        """
        request = _logs.request(self._writer.target(PODS, key, "log"), follow, options)
        if not follow and not stream:
            return _logs.read_whole(self._dispatcher, request)
        lines = LogLines(self._dispatcher, request)
        lines._fetch()  # so that a refusal is raised here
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
        """Run a command in a Pod, with no shell, and return what `subprocess.run` would.

        `stdin` is bytes, text or a binary file. Each output is kept, up to 32 MiB, unless a binary
        file is given as `stdout` or `stderr`. `text` decodes what is kept, and `check` raises
        `CalledProcessError` unless the exit code is 0. After `timeout` seconds it raises
        `WaitTimeout`; the command is not killed, since Kubernetes has no way to do that.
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
