"""The verbs of one object's subresource."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar, Unpack, final

from pyclientgo.client import _bodies, _calls
from pyclientgo.client._request import Target, segment
from pyclientgo.client._writer import WriteOptions, Writer
from pyclientgo.objects import Kind, Object, Resource
from pyclientgo.objects._internal import record_of

T = TypeVar("T")
A = TypeVar("A")


@final
class Subresource(Generic[T, A]):
    """The verbs of one object's subresource. `Client.subresource` returns it.

    `T` is the type of the subresource's body, and `A` is the type that `create` returns. The verbs
    work like the client's verbs of the same names. A body's `apiVersion`, `kind` and name are
    filled in for you.
    """

    def __init__(self, writer: Writer, kind: Kind[Any], key: str, name: str) -> None:
        segment("subresource", name)
        self._writer = writer
        self._resource = Resource.of(kind)
        self._key = key
        self._name = name

    def get(self) -> Object[T]:
        """Read the subresource.

        Raises `NotFound` if the object does not exist, and `UnknownKind` if its kind has no such
        subresource.
        """
        return self._writer.send(_calls.get(*self._locate()), {})

    def create(self, body: T | Mapping[str, Any], **options: Unpack[WriteOptions]) -> Object[A]:
        """Post a body such as a TokenRequest or a Binding, and return the server's response."""
        writer, (target, kind) = self._writer, self._locate()
        call = _calls.create(writer.place(target), kind, body, writer.query(options))
        return writer.send(call, options)

    def update(self, obj: Object[T], **options: Unpack[WriteOptions]) -> Object[T]:
        """Write the edits that you made to the result of `get`.

        If the subresource has the same kind as its object, as `resize` does, you can also pass the
        edited object itself.
        """
        _bodies.check_updatable(obj)
        target, kind = self._locate()
        owner, _ = record_of(obj).format.parent or (obj.resource, None)
        given = (owner.group, owner.kind, obj.resource.kind, obj.key)
        if given != (target.resource.group, target.resource.kind, kind.kind, target.key):
            raise ValueError(f"{obj} is not {self}: edit what its get() returns")
        return self._writer.update(obj, self._name, options)

    def patch(
        self,
        body: T | Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        type: _calls.PatchType = "merge",
        **options: Unpack[WriteOptions],
    ) -> Object[T]:
        """Patch the subresource. See `Client.patch`."""
        call = _calls.patch(*self._locate(), body, type, self._writer.query(options))
        return self._writer.send(call, options)

    def apply(
        self,
        body: T | Mapping[str, Any],
        *,
        field_manager: str,
        force: bool = False,
        **options: Unpack[WriteOptions],
    ) -> Object[T]:
        """Write the subresource with server-side apply. See `Client.apply`."""
        writer, (target, kind) = self._writer, self._locate()
        query = writer.query(options)
        call = _calls.apply(writer.place(target), kind, body, field_manager, force, query)
        return writer.send(call, options)

    def __repr__(self) -> str:
        return f"<the {self._name} of {self._resource.kind} {self._key}>"

    def _locate(self) -> tuple[Target, Resource[Any]]:
        target = self._writer.target(self._resource, self._key, self._name)
        return target, self._writer.kind_of(target, typed=True)
