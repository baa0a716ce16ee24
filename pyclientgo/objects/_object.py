"""The view through which every object is read and edited."""

import copy
from collections.abc import Callable, Mapping, MutableMapping
from datetime import datetime
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast, final, overload

import msgspec

from pyclientgo.objects import _conditions, _json, _sections, _shorthands
from pyclientgo.objects._body import Body
from pyclientgo.objects._conditions import Condition
from pyclientgo.objects._encoder import to_wire
from pyclientgo.objects._misuse import Annotations, explain_misuse
from pyclientgo.objects._record import Format, Owner, Record, plain_record
from pyclientgo.objects._resource import Kind, Resource, T, T_co
from pyclientgo.objects._scalars import reporter
from pyclientgo.objects._secrets import SecretData
from pyclientgo.objects._shapes import reader_of

if TYPE_CHECKING:
    from kubernetes.client import V1OwnerReference

S = TypeVar("S")
Shape = TypeVar("Shape", bound=msgspec.Struct)

_NOT_CACHED = object()
_IN_METADATA_ONLY = ("apiVersion", "kind", "metadata")


@final
class Object(Generic[T_co]):
    """A cheap, private view of one stored object. The library makes them; tests use `Object.of`.

    The header properties, `field` and `read` describe the stored object and decode next to nothing.
    `model`, with its shorthands `metadata`, `spec` and `status`, is this view's own body: it is
    decoded on first use, and editing it changes no cache and no other view. `Client.update`
    sends the edits. A view is neither thread-safe nor hashable.
    """

    __slots__ = ("_body", "_final_state_unknown", "_in_initial_list", "_record")
    __hash__: ClassVar[None] = None  # type: ignore[assignment]

    metadata = _sections.Metadata()
    spec = _sections.Spec()
    status = _sections.Status()

    def __init__(
        self, record: Record, in_initial_list: bool = False, final_state_unknown: bool = False
    ) -> None:
        self._record = record
        self._body: Body | None = None
        self._in_initial_list = in_initial_list
        self._final_state_unknown = final_state_unknown

    @staticmethod
    def of(kind: Kind[T], body: T | Mapping[str, Any]) -> "Object[T]":
        """A view of `body`, a dict or a model, as if it had come from the server."""
        resource = Resource.of(kind)
        return plain_object(
            Format(resource, local=True), msgspec.json.encode(to_wire(body, resource))
        )

    # The header

    @property
    def resource(self) -> Resource[T_co]:
        return self._record.format.resource

    @property
    def key(self) -> str:
        """`namespace/name`, or `name` for a cluster-scoped object."""
        return self._record.key

    @property
    def name(self) -> str:
        return self._record.key.rpartition("/")[2]

    @property
    def namespace(self) -> str:
        """Empty for a cluster-scoped object."""
        return self._record.key.rpartition("/")[0]

    @property
    def uid(self) -> str:
        return self._record.uid

    @property
    def resource_version(self) -> str:
        return self._record.resource_version

    @property
    def generation(self) -> int:
        """0 for kinds that do not count generations."""
        return self._record.generation

    @property
    def labels(self) -> Mapping[str, str]:
        """Read-only; see `set_label`."""
        return self._record.labels

    @property
    def owners(self) -> tuple[Owner, ...]:
        return self._record.owners

    @property
    def controller(self) -> Owner | None:
        """The owner that is marked as the controller."""
        return next((owner for owner in self._record.owners if owner.controller), None)

    @property
    def finalizers(self) -> tuple[str, ...]:
        return self._record.finalizers

    @property
    def deletion_timestamp(self) -> datetime | None:
        return _parse_time(self._record.deletion_timestamp)

    @property
    def in_initial_list(self) -> bool:
        """In `on_add`: the object was already there when the informer or the handler began."""
        return self._in_initial_list

    @property
    def final_state_unknown(self) -> bool:
        """In `on_delete`: a relist inferred the delete, and this is the last state that we saw."""
        return self._final_state_unknown

    # The stored JSON

    @property
    def annotations(self) -> Mapping[str, str]:
        """Read-only; see `set_annotation`."""
        return Annotations(self.field("metadata", "annotations", default={}))

    @property
    def creation_timestamp(self) -> datetime | None:
        return _parse_time(self.field("metadata", "creationTimestamp"))

    def field(self, *path: str | int, default: Any = None) -> Any:
        """The stored value at a path of wire names and list positions, with no model built.

        `pod.field("spec", "containers", 0, "image")`. An absent or null value gives `default`.
        Lists and dicts are the caller's own copies.
        """
        memo = self._record.fields
        value = _NOT_CACHED if memo is None else memo.get(path, _NOT_CACHED)
        if value is _NOT_CACHED:
            raw = self._find(path)
            value = None if raw is None else _json.decode(raw, self)
            if memo is not None:  # containers are kept as JSON, so that each reader gets its own
                memo[path] = msgspec.json.encode(value) if isinstance(value, dict | list) else value
        elif isinstance(value, bytes):
            value = _json.decode(value, self)
        return default if value is None else value

    def read(self, shape: type[Shape]) -> Shape:
        """The stored object as `shape`, a frozen `msgspec.Struct` of just the fields that you want.

        It is the fastest typed read. Under `cache_fields=True` the result is kept for the next
        reader, unless the shape holds a list, a dict or anything else that could be changed.
        Raises `DecodeError` if the object does not fit.
        """
        memo = self._record.fields
        value: Shape | None = memo.get(shape) if memo else None
        if value is None:
            reader = reader_of(shape)
            for name in reader.sections if self._record.format.metadata_only else ():
                self._warn_if_metadata_only(name)
            value = reader.decode(self._record)
            if memo is not None and reader.can_share(value):
                memo[shape] = value
        return value

    def _find(self, path: tuple[str | int, ...]) -> _json.Json | None:
        if path in ((), ("kind",), ("apiVersion",)):
            return _json.find(msgspec.json.encode(self._record.stored()), path)
        found = _json.find(self._record.json(), path)
        if found is None:
            if "." in str(path[0]):
                steps = ", ".join(map(repr, str(path[0]).split(".")))
                raise ValueError(f"a path is given step by step, as in field({steps})")
            self._warn_if_metadata_only(str(path[0]))
        return found

    def _warn_if_metadata_only(self, name: str) -> None:
        if self._record.format.metadata_only and name not in _IN_METADATA_ONLY:
            reporter.report(
                (self.resource, self.namespace, name),
                f"{self} was read with metadata_only=True, so its {name} looks empty whatever the "
                "server holds: read obj.metadata, or get the whole object with client.get",
            )

    # The editable body

    @property
    def _editable(self) -> Body:
        if self._body is None:
            self._body = Body(self._record)
        return self._body

    @property
    def model(self) -> T_co:
        """The body: the resource's model, or a dict. Raises `DecodeError` if it does not fit."""
        self._warn_if_metadata_only("body")
        return cast(T_co, self._editable.whole())

    def _section(self, name: str) -> Any:
        self._warn_if_metadata_only(name)
        return self._editable.section(name)

    @overload
    def ensure_status(self: "Object[dict[str, Any]]") -> Any: ...
    @overload
    def ensure_status(self: "Object[_sections.HasStatus[S | None]]") -> S: ...
    def ensure_status(self) -> Any:
        """The body's `status`, which is made first if it is absent, with its model's defaults."""
        self._editable.require("status")
        if self._section("status") is None:
            self._editable.assign("status", {}, _sections.write)
        return self._section("status")

    @property
    def secret_data(self) -> MutableMapping[str, bytes]:
        """A Secret's `data` as raw bytes, to read and to edit like a dict."""
        if not self._record.is_secret:
            raise TypeError(f"only a Secret has secret_data, and this is a {self.resource.kind}")
        return SecretData(self.model)

    def to_dict(self) -> dict[str, Any]:
        """A new dict in wire form: the stored JSON, unknown fields included, plus the edits."""
        if self._body is None:
            return self._record.stored()
        wire = self._body.with_changes(self._body.changes()[0])
        return cast(dict[str, Any], _json.decode(wire, self))

    @property
    def modified(self) -> bool:
        """Whether the body differs from the stored object."""
        return self._body is not None and bool(self._body.changes()[0])

    def original(self) -> "Object[T_co]":
        """A fresh view of the stored object, without this view's edits."""
        return Object(self._record)

    def controller_reference(self) -> "V1OwnerReference":
        """For a child's `ownerReferences`, in a dict or a model: names this as its controller."""
        from kubernetes.client import V1OwnerReference

        return V1OwnerReference.model_validate(controller_reference_to(self))

    # Edits that work on any body, even one that does not fit its model

    def set_label(self, name: str, value: str | None) -> bool:
        """Set a label in the body, or with None remove it. False if that changed nothing."""
        return _shorthands.set_entry(self._editable, "labels", name, value)

    def set_annotation(self, name: str, value: str | None) -> bool:
        """Like `set_label`, for an annotation."""
        return _shorthands.set_entry(self._editable, "annotations", name, value)

    def add_finalizer(self, name: str) -> bool:
        """Add a finalizer to the body. False if it was already there."""
        return _shorthands.set_finalizer(self._editable, name, present=True)

    def remove_finalizer(self, name: str) -> bool:
        """Remove a finalizer from the body. False if it was not there."""
        return _shorthands.set_finalizer(self._editable, name, present=False)

    def condition(self, type: str) -> Condition | None:
        """The entry of `status.conditions` with that type, if any. It shows this view's edits."""
        self._warn_if_metadata_only("status")
        status = self._body.status() if self._body else self._record.field("status")
        wire = _conditions.find(status, type)
        return None if wire is None else _conditions.parse(wire)

    def set_condition(
        self,
        type: str,
        status: bool | str | None,
        *,
        reason: str,
        message: str = "",
        now: datetime | None = None,
    ) -> bool:
        """Set one of the body's `status.conditions`. False if that changed nothing.

        `status` is True, False or None for unknown, or their wire spellings. The condition's
        `lastTransitionTime` moves only when its status does; `observedGeneration` is filled in.
        """
        wanted = _conditions.wanted(type, status, reason, message, self.generation)
        return _shorthands.set_condition(self._editable, wanted, _conditions.timestamp(now))

    def remove_condition(self, type: str) -> bool:
        """Remove one of the body's `status.conditions`. False if it was not there."""
        return _shorthands.remove_condition(self._editable, type)

    def __eq__(self, other: object) -> bool:
        """Views are equal when their wire forms are."""
        if not isinstance(other, Object):
            return NotImplemented
        if self._record is other._record and self._body is None and other._body is None:
            return True
        return self.key == other.key and _json.same(self.to_dict(), other.to_dict())

    def __copy__(self) -> "Object[T_co]":
        return copy.deepcopy(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Object[T_co]":
        twin: Object[T_co] = Object(self._record, self._in_initial_list, self._final_state_unknown)
        twin._body = copy.deepcopy(self._body, memo)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = (self._record, self._in_initial_list, self._final_state_unknown)
        return Object, arguments, (None, {"_body": self._body})

    def __repr__(self) -> str:
        """Never shows the body, which may be a Secret's."""
        return repr(self._record)


explain_misuse(Object)


def plain_object(format: Format, data: _json.Json) -> Object[Any]:
    """A view of uncompressed JSON, for objects that are not cached."""
    return Object(plain_record(format, data))


def _parse_time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


# For the library's other packages. As attributes of `Object`, these would be public.

record_of: Callable[[Object[Any]], Record] = attrgetter("_record")
"""The stored form of the object that a view shows."""

key_of: Callable[[Object[Any]], str] = attrgetter("_record.key")
"""`Object.key`, without the cost of a call into Python."""


def body_of(obj: Object[Any]) -> Body:
    """The view's editable body, which is made on first use."""
    return obj._editable


def controller_reference_to(obj: Object[Any]) -> dict[str, Any]:
    """An entry of `ownerReferences`, in wire form, that names `obj` as the controller."""
    return {
        "apiVersion": obj.resource.api_version,
        "kind": obj.resource.kind,
        "name": obj.name,
        "uid": obj.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }
