"""`Object`, the view through which every Kubernetes object is read and edited."""

import builtins
import copy
from collections.abc import Callable, Mapping, MutableMapping
from datetime import datetime
from operator import attrgetter, setitem
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast, final, overload

import msgspec

from pyclientgo.objects import _access, _common_edits, _conditions, _json, _sections
from pyclientgo.objects._body import Body
from pyclientgo.objects._conditions import Condition
from pyclientgo.objects._encoder import to_wire
from pyclientgo.objects._log import reporter
from pyclientgo.objects._misuse import Annotations, explain_misuse
from pyclientgo.objects._record import Format, Owner, Record, plain_record
from pyclientgo.objects._resource import Kind, Resource, T, T_co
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
    """A view of one stored Kubernetes object. It is cheap to make, and each reader gets its own.

    The client and the informers return these views. In tests, make one with `Object.of`.

    Properties such as `name` and `labels`, and the methods `field` and `read`, describe the object
    as it is stored. They decode little or nothing, and they do not show your edits.

    `model` is this view's editable body, and `metadata`, `spec` and `status` are shortcuts to its
    fields. The body is decoded on first use. Editing it changes neither the cache nor any other
    view, and `Client.update` sends the edits to the server.

    A view is not thread-safe, and is not hashable.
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
        """Make a view of `body`, a dict or a model, as if it had come from the server."""
        resource = Resource.of(kind)
        return plain_object(
            Format(resource, local=True), msgspec.json.encode(to_wire(body, resource))
        )

    # The header: metadata that was parsed when the object arrived.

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
        """The namespace, or "" for a cluster-scoped object."""
        return self._record.key.rpartition("/")[0]

    @property
    def uid(self) -> str:
        return self._record.uid

    @property
    def resource_version(self) -> str:
        return self._record.resource_version

    @property
    def generation(self) -> int:
        """`metadata.generation`, or 0 for a kind that does not count generations."""
        return self._record.generation

    @property
    def labels(self) -> Mapping[str, str]:
        """The stored labels, read-only. To change one, use `set_label`."""
        return self._record.labels

    @property
    def owners(self) -> tuple[Owner, ...]:
        return self._record.owners

    @property
    def controller(self) -> Owner | None:
        """The owner that is marked as the controller, or None."""
        return next((owner for owner in self._record.owners if owner.controller), None)

    @property
    def finalizers(self) -> tuple[str, ...]:
        return self._record.finalizers

    @property
    def deletion_timestamp(self) -> datetime | None:
        return _parse_time(self._record.deletion_timestamp)

    @property
    def in_initial_list(self) -> bool:
        """In `on_add`, whether the object already existed when the informer or handler started."""
        return self._in_initial_list

    @property
    def final_state_unknown(self) -> bool:
        """In `on_delete`, whether the informer missed the deletion and noticed it in a later list.

        The view then shows the last state that the informer saw, which may not be the final one.
        """
        return self._final_state_unknown

    # Reads of the stored JSON.

    @property
    def annotations(self) -> Mapping[str, str]:
        """The stored annotations, read-only. To change one, use `set_annotation`."""
        return Annotations(self.field("metadata", "annotations", default={}))

    @property
    def creation_timestamp(self) -> datetime | None:
        return _parse_time(self.field("metadata", "creationTimestamp"))

    def field(self, *path: str | int, default: Any = None) -> Any:
        """Return the stored value at a path, without building a model.

        The path is made of wire names and list positions, as in
        `pod.field("spec", "containers", 0, "image")`. Returns `default` if the value is absent or
        null. A list or a dict in the result is your own copy.
        """
        memo = self._record.field_cache
        value = _NOT_CACHED if memo is None else memo.get(path, _NOT_CACHED)
        if value is _NOT_CACHED:
            raw = self._find(path)
            value = None if raw is None else _json.decode(raw, self)
            if memo is not None:  # containers are cached as JSON, so each reader gets a copy
                memo[path] = msgspec.json.encode(value) if isinstance(value, dict | list) else value
        elif isinstance(value, bytes):
            value = _json.decode(value, self)
        return default if value is None else value

    def read(self, shape: builtins.type[Shape]) -> Shape:
        """Decode the stored object into `shape`. This is the fastest typed read.

        `shape` is a frozen `msgspec.Struct` that declares only the fields that you want. If the
        informer has `cache_fields=True`, the result is cached for the next reader, unless the shape
        holds something mutable, such as a list or a dict. Raises `DecodeError` if the object does
        not fit the shape.
        """
        memo = self._record.field_cache
        value: Shape | None = memo.get(shape) if memo else None
        if value is None:
            reader = reader_of(shape)
            for name in reader.top_level_keys if self._record.format.metadata_only else ():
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

    # The editable body.

    @property
    def _editable(self) -> Body:
        if self._body is None:
            self._body = Body(self._record)
        return self._body

    @property
    def model(self) -> T_co:
        """The editable body: the resource's model, or a dict if the resource has no model.

        Raises `DecodeError` if the object does not fit the model.
        """
        self._warn_if_metadata_only("body")
        return cast(T_co, self._editable.whole())

    def _section(self, name: str) -> Any:
        self._warn_if_metadata_only(name)
        return self._editable.section(name)

    def _assign_section(self, name: str, value: object) -> None:
        self._warn_if_metadata_only("body")
        self._editable.assign(name, value, setattr if self.resource.model else setitem)

    @overload
    def ensure_status(self: "Object[dict[str, Any]]") -> Any: ...
    @overload
    def ensure_status(self: "Object[_sections.HasStatus[S | None]]") -> S: ...
    def ensure_status(self) -> Any:
        """Return the body's `status`. If there is none, first create it with its defaults."""
        self._editable.require("status")
        if self._section("status") is None:
            self._editable.assign("status", {}, _access.write)
        return self._section("status")

    @property
    def secret_data(self) -> MutableMapping[str, bytes]:
        """A Secret's `data` as raw bytes instead of base64. Read and edit it like a dict."""
        if not self._record.is_secret:
            raise TypeError(f"only a Secret has secret_data, and this is a {self.resource.kind}")
        return SecretData(self.model)

    def to_dict(self) -> dict[str, Any]:
        """Return a new dict in wire form: the stored JSON with this view's edits applied.

        It includes the fields that the model does not declare.
        """
        if self._body is None:
            return self._record.stored()
        wire = self._body.with_changes(self._body.changes()[0])
        return cast(dict[str, Any], _json.decode(wire, self))

    @property
    def modified(self) -> bool:
        """Whether this view's edits have made the body differ from the stored object."""
        return self._body is not None and bool(self._body.changes()[0])

    def original(self) -> "Object[T_co]":
        """Return a new view of the stored object, without this view's edits."""
        return Object(self._record)

    def controller_reference(self) -> "V1OwnerReference":
        """Return an owner reference that names this object as the controller.

        Put it into a child's `ownerReferences`. It works in both dict and model bodies.
        """
        from kubernetes.client import V1OwnerReference

        return V1OwnerReference.model_validate(controller_reference_to(self))

    # Edits that work on any body, even one that does not fit its model.

    def set_label(self, name: str, value: str | None) -> bool:
        """Set a label in the body, or remove it if `value` is None.

        Returns whether the body changed.
        """
        return _common_edits.set_entry(self._editable, "labels", name, value)

    def set_annotation(self, name: str, value: str | None) -> bool:
        """Set an annotation in the body, or remove it if `value` is None.

        Returns whether the body changed.
        """
        return _common_edits.set_entry(self._editable, "annotations", name, value)

    def add_finalizer(self, name: str) -> bool:
        """Add a finalizer to the body. Returns False if it was already there."""
        return _common_edits.set_finalizer(self._editable, name, present=True)

    def remove_finalizer(self, name: str) -> bool:
        """Remove a finalizer from the body. Returns False if it was not there."""
        return _common_edits.set_finalizer(self._editable, name, present=False)

    def condition(self, type: str) -> Condition | None:
        """Return the entry of `status.conditions` that has this type, or None.

        The result includes this view's edits.
        """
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
        """Set one of the body's `status.conditions`. Returns whether the body changed.

        `status` is True, False, or None for unknown. The strings "True", "False" and "Unknown" work
        too. `lastTransitionTime` is updated only when the status changes. `observedGeneration` is
        set to the object's generation.
        """
        wanted = _conditions.wanted(type, status, reason, message, self.generation)
        return _common_edits.set_condition(self._editable, wanted, _conditions.timestamp(now))

    def remove_condition(self, type: str) -> bool:
        """Remove one of the body's `status.conditions`. Returns False if it was not there."""
        return _common_edits.remove_condition(self._editable, type)

    def __eq__(self, other: object) -> bool:
        """Two views are equal if their wire forms are, including their edits."""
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
        """Show the kind, key and resourceVersion, but never the body, which may be a Secret's."""
        return repr(self._record)


explain_misuse(Object)


def plain_object(format: Format, data: _json.Json) -> Object[Any]:
    """Make a view of uncompressed JSON, for an object that is not cached."""
    return Object(plain_record(format, data))


def _parse_time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


# The rest is for the library's other packages. These are functions because attributes of `Object`
# would be public.

record_of: Callable[[Object[Any]], Record] = attrgetter("_record")
"""Return the `Record` that a view shows."""

key_of: Callable[[Object[Any]], str] = attrgetter("_record.key")
"""`Object.key`, without the cost of a call into Python."""


def body_of(obj: Object[Any]) -> Body:
    """Return the view's editable `Body`, creating it on first use."""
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
