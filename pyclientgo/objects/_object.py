"""The view through which every object is read and edited."""

import copy
from collections.abc import Mapping
from datetime import UTC, datetime
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, cast, final

from pyclientgo.errors import DecodeError
from pyclientgo.objects import _json, _model, _sections
from pyclientgo.objects._dumps import Dump, Path, list_items
from pyclientgo.objects._edits import Editor, same
from pyclientgo.objects._record import Format, Owner, Record, make_record, read_header
from pyclientgo.objects._resource import Kind, Resource, T, T_co

if TYPE_CHECKING:
    from kubernetes.client import V1OwnerReference

_NOT_CACHED = object()


class _Parts(dict[str, Any]):
    """The sections of a body that have been decoded ahead of the rest."""


@final
class Object(Generic[T_co]):
    """A cheap, private view of one stored object. The library makes them; tests use `Object.of`.

    The header properties and `field` describe the stored object and decode next to nothing.
    `model`, with its shorthands `metadata`, `spec` and `status`, is this view's own body: it is
    decoded on first use, and editing it changes no cache and no other view. `Client.update`
    sends the edits. A view is neither thread-safe nor hashable.
    """

    __slots__ = ("_body", "_final_state_unknown", "_in_initial_list", "_origins", "_record")
    __hash__: ClassVar[None] = None  # type: ignore[assignment]

    metadata = _sections.Metadata()
    spec = _sections.Spec()
    status = _sections.Status()

    def __init__(
        self, record: Record, in_initial_list: bool = False, final_state_unknown: bool = False
    ) -> None:
        self._record = record
        self._body: Any = None
        self._origins: tuple[tuple[object, Path], ...] = ()
        self._in_initial_list = in_initial_list
        self._final_state_unknown = final_state_unknown

    @staticmethod
    def of(kind: Kind[T], body: T | Mapping[str, Any]) -> "Object[T]":
        """A view of `body`, a dict or a model, as if it had come from the server."""
        return plain_object(Format(Resource.of(kind)), _model.encode(body))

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
        """Read-only; edit `metadata`."""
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
        """Read-only; edit `metadata`."""
        return MappingProxyType(self.field("metadata", "annotations", default={}))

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
                memo[path] = _model.encode(value) if isinstance(value, dict | list) else value
        elif isinstance(value, bytes):
            value = _json.decode(value, self)
        return default if value is None else value

    def _find(self, path: tuple[str | int, ...]) -> _json.Json | None:
        if path in ((), ("kind",), ("apiVersion",)):
            return _json.find(_model.encode(self._stored()), path)
        found = _json.find(self._record.json(), path)
        if found is None and "." in str(path[0]):
            steps = ", ".join(map(repr, str(path[0]).split(".")))
            raise ValueError(f"a path is given step by step, as in field({steps})")
        return found

    def _stored(self) -> dict[str, Any]:
        body: dict[str, Any] = _json.decode(self._record.json(), self)
        # List items lack these two, and metadata-only objects have another kind's.
        body["apiVersion"], body["kind"] = self.resource.api_version, self.resource.kind
        return body

    # The editable body

    @property
    def model(self) -> T_co:
        """The body: the resource's model, or a dict. Raises `DecodeError` if it does not fit."""
        if self._body is None or type(self._body) is _Parts:
            body = self._decode()
            if self._body:
                vars(body).update(self._body)  # their readers may have edited them, or may yet
            if self._has_own_model:
                # A partial model can make different items of a list look alike.
                self._origins = tuple(list_items(body))
            self._body = body
        return cast(T_co, self._body)

    @property
    def _has_own_model(self) -> bool:
        return self.resource.model is not None and not _model.is_official(self.resource.model)

    def _section(self, name: str) -> Any:
        """One field of `model`. Most readers want just one, so it is decoded alone if safe."""
        if self._body is None or type(self._body) is _Parts:
            if self._body and name in self._body:
                return self._body[name]
            model: Any = self.resource.model
            part_model = _model.section_model(model, name)
            if part_model is not None and (value := self.field(name)) is not None:
                return self._add_part(name, _model.validate(part_model, value, self))
        return _sections.read(self.model, name)

    def _add_part(self, name: str, part: object) -> object:
        self._body = self._body or _Parts()
        return self._body.setdefault(name, part)

    def _finalizable(self) -> object:
        """The body, or else its metadata: an object that does not fit must still be deletable."""
        try:
            return self.model
        except DecodeError:
            from kubernetes.client import V1ObjectMeta

            self._add_part("metadata", _model.validate(V1ObjectMeta, self.field("metadata"), self))
            return self._body

    def _decode(self) -> Any:
        format = self._record.format
        if format.resource.model is None:
            return self._stored()
        validate = _model.validate_metadata if format.metadata_only else _model.validate
        return validate(format.resource.model, self._stored(), self)

    def to_dict(self) -> dict[str, Any]:
        """A new dict in wire form: the stored JSON, unknown fields included, plus the edits."""
        if self._body is None:
            return self._stored()
        body, editor = self._body, Editor(self._origins, self)
        wire: dict[str, Any]
        if type(body) is _Parts:
            wire = self._stored()
            for name, part in body.items():
                fresh = _model.validate(type(part), wire[name], self)
                before, after = Dump(_model.to_wire(fresh)), Dump(_model.to_wire(part))
                wire[name] = editor.apply(wire[name], before, after, (name,))
        elif isinstance(body, dict):
            wire = _model.to_wire(body)
        else:
            fresh, own = self._decode(), self._has_own_model
            before = Dump(_model.to_wire(fresh), fresh if own else None)
            after = Dump(_model.to_wire(body), body if own else None)
            wire = editor.apply(self._stored(), before, after, ())
        return wire

    @property
    def modified(self) -> bool:
        """Whether the body differs from the stored object."""
        return self._edited() is not None

    def _edited(self) -> dict[str, Any] | None:
        """The wire form, if it differs from the stored object."""
        if self._body is None:
            return None
        wire = self.to_dict()
        return None if same(wire, self._stored()) else wire

    def original(self) -> "Object[T_co]":
        """A fresh view of the stored object, without this view's edits."""
        return Object(self._record)

    def controller_reference(self) -> "V1OwnerReference":
        """For a child's `ownerReferences`, in a dict or a model: names this as its controller."""
        from kubernetes.client import V1OwnerReference

        return V1OwnerReference.model_validate(self._controller_reference())

    def _controller_reference(self) -> dict[str, Any]:
        return {
            "apiVersion": self.resource.api_version,
            "kind": self.resource.kind,
            "name": self.name,
            "uid": self.uid,
            "controller": True,
            "blockOwnerDeletion": True,
        }

    def add_finalizer(self, name: str) -> bool:
        """Add a finalizer to the body. False if it was already there."""
        body = self._finalizable()
        names = _sections.read_list(body, "metadata", "finalizers")
        if name in names:
            return False
        _sections.write_list(body, "metadata", "finalizers", [*names, name])
        return True

    def remove_finalizer(self, name: str) -> bool:
        """Remove a finalizer from the body. False if it was not there."""
        body = self._finalizable()
        names = _sections.read_list(body, "metadata", "finalizers")
        if name not in names:
            return False
        _sections.write_list(body, "metadata", "finalizers", [n for n in names if n != name])
        return True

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
        text = "Unknown" if status is None else str(status)
        if text not in ("True", "False", "Unknown"):
            raise ValueError(f"a condition's status is True, False or None, not {status!r}")
        items = _sections.read_list(self.model, "status", "conditions")
        before = _model.to_wire(items)
        old: dict[str, Any] = next((c for c in before if c.get("type") == type), {})
        new = {**old, "type": type, "status": text, "reason": reason}
        if message or old.get("message") or not old:
            new["message"] = message
        if self.generation:
            new["observedGeneration"] = self.generation
        if old.get("status") != text or "lastTransitionTime" not in old:
            moment = (now or datetime.now(UTC)).astimezone(UTC)
            new["lastTransitionTime"] = moment.strftime("%Y-%m-%dT%H:%M:%SZ")
        after = [new if wire is old else item for wire, item in zip(before, items, strict=True)]
        _sections.write_list(self.model, "status", "conditions", after if old else [*items, new])
        if _model.to_wire(_sections.read_list(self.model, "status", "conditions")) != before:
            return True
        # The new item would count its defaults as assigned.
        _sections.write_list(self.model, "status", "conditions", items)
        return False

    def __eq__(self, other: object) -> bool:
        """Views are equal when their wire forms are."""
        if not isinstance(other, Object):
            return NotImplemented
        if self._record is other._record and self._body is None and other._body is None:
            return True
        return self.key == other.key and same(self.to_dict(), other.to_dict())

    def __copy__(self) -> "Object[T_co]":
        return copy.deepcopy(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Object[T_co]":
        twin: Object[T_co] = Object(self._record, self._in_initial_list, self._final_state_unknown)
        twin._body, twin._origins = copy.deepcopy((self._body, self._origins), memo)
        return twin

    def __repr__(self) -> str:
        """Never shows the body, which may be a Secret's."""
        return f"<{self.resource.kind} {self.key} @{self.resource_version}>"


def plain_object(format: Format, data: _json.Json) -> Object[Any]:
    """A view of uncompressed JSON, for objects that are not cached."""
    return Object(make_record(read_header(data), bytes(data), format))


def _parse_time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
