"""Feeding informers from a test, with no server."""

import builtins
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, final

from msgspec import Raw
from msgspec.json import encode

from pyclientgo._cancel import Cancel
from pyclientgo.client._feed import Feed, Gap, Query, Stream
from pyclientgo.client._framing import Event
from pyclientgo.errors import AlreadyExists, BadRequest, NotFound
from pyclientgo.objects import Kind, Object, Resource

T = TypeVar("T")
X = TypeVar("X")

_Body = Object[Any]
_Change = tuple[_Body | None, _Body | None]


@final
class FakeSource:
    """Stands in for the client of an informer or a factory. Only the test writes to it.

    It fills in `uid` and `resourceVersion`, and honours namespaces, selectors and `metadata_only`.
    It is no API server: nothing is validated, defaulted or collected.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()  # guards the fields below
        self._objects: dict[tuple[str, str, str], _Body] = {}
        self._history: list[_Change] = []  # the change at index i has resourceVersion i + 2
        self._outages = 0
        self._oldest = 1  # a watch cannot start before this version

    def add(self, kind: Kind[T], body: T | Mapping[str, Any]) -> Object[T]:
        """Create an object. Raises `AlreadyExists`."""
        obj = Object.of(kind, body)
        if not obj.name:
            raise ValueError("the body needs a metadata.name")
        with self._changed:
            if _slot(obj.resource, obj.key) in self._objects:
                raise AlreadyExists(f"{obj.resource.kind} {obj.key} already exists")
            return self._write_locked(None, obj, obj.uid or str(uuid.uuid4()))

    def update(self, obj: Object[T]) -> Object[T]:
        """Store a view with its edits, whatever its resourceVersion. Raises `NotFound`."""
        with self._changed:
            old = self._stored_locked(obj.resource, obj.key)
            return self._write_locked(old, obj, old.uid)

    def delete(self, kind: Kind[Any], key: str) -> None:
        """Remove an object at once, finalizers or not. Raises `NotFound`."""
        resource = Resource.of(kind)
        with self._changed:
            old = self._stored_locked(resource, key)
            del self._objects[_slot(resource, key)]
            self._history.append((self._stamped_locked(old, old.uid), None))
            self._changed.notify_all()

    @contextmanager
    def outage(self) -> Iterator[None]:
        """Informers miss the changes that are made inside the block, and list again after it."""
        with self._changed:
            self._outages += 1
        try:
            yield
        finally:
            with self._changed:
                self._outages -= 1
                self._history.append((None, None))
                self._oldest = self._version
                self._changed.notify_all()

    def resolve(self, kind: Kind[T]) -> Resource[T]:
        """As `Client.resolve`, except that a custom kind's scope is only what it declares."""
        return Resource.of(kind)

    def _feed(self, query: Query) -> Feed:
        return _FakeFeed(self, query)

    @property
    def _version(self) -> int:
        return len(self._history) + 1

    def _stored_locked(self, resource: Resource[Any], key: str) -> _Body:
        try:
            return self._objects[_slot(resource, key)]
        except KeyError:
            raise NotFound(f"{resource.kind} {key} does not exist") from None

    def _stamped_locked(self, obj: Object[T], uid: str) -> Object[T]:
        wire = obj.to_dict()
        wire["metadata"].update(uid=uid, resourceVersion=str(self._version + 1))
        return Object.of(obj.resource, wire)

    def _write_locked(self, old: _Body | None, obj: Object[T], uid: str) -> Object[T]:
        new = self._objects[_slot(obj.resource, obj.key)] = self._stamped_locked(obj, uid)
        self._history.append((old, new))
        self._changed.notify_all()
        return new.original()

    @contextmanager
    def _when(self, ready: Callable[[], bool], timeout: float, cancel: Cancel) -> Iterator[None]:
        """Hold the lock, once there is no outage and `ready` holds or `timeout` has passed."""

        def wake() -> None:
            with self._changed:
                self._changed.notify_all()

        with cancel.calling(wake), self._changed:
            self._changed.wait_for(lambda: cancel.cancelled or ready(), timeout)
            self._changed.wait_for(lambda: cancel.cancelled or not self._outages)
            cancel.check()
            yield


@dataclass
class _FakeFeed:
    source: FakeSource
    query: Query

    def list(
        self, convert: Callable[[Raw], X], *, cancel: Cancel, **_: object
    ) -> tuple[builtins.list[X], str]:
        with self.source._when(lambda: True, 0, cancel):
            objects, version = list(self.source._objects.values()), self.source._version
        return [convert(self.raw(obj)) for obj in objects if self.selects(obj)], str(version)

    def present_version(self, **_: object) -> str:
        with self.source._changed:
            return str(self.source._version)

    @contextmanager
    def watch(
        self, parameters: dict[str, str], *, timeout: float, cancel: Cancel
    ) -> Iterator[Stream]:
        if "sendInitialEvents" in parameters:
            raise BadRequest("a FakeSource has no streaming lists")
        yield _FakeStream(self, int(parameters["resourceVersion"]), cancel)

    def selects(self, obj: _Body) -> bool:
        query = self.query
        return (
            _slot(obj.resource, "") == _slot(query.resource, "")
            and query.namespace in (None, obj.namespace)
            and query.labels.matches(obj.labels)
            and query.fields.matches(obj)
        )

    def raw(self, obj: _Body) -> Raw:
        wire = obj.to_dict()
        return Raw(encode({"metadata": wire["metadata"]} if self.query.metadata_only else wire))


@dataclass
class _FakeStream:
    feed: _FakeFeed
    version: int
    cancel: Cancel

    def read(self, timeout: float) -> Iterator[Event]:
        source = self.feed.source
        with source._when(lambda: source._version > self.version, timeout, self.cancel):
            if self.version < source._oldest:
                raise Gap("changes were missed during an outage")
            changes, self.version = source._history[self.version - 1 :], source._version
        bookmark = Raw(encode({"metadata": {"resourceVersion": str(self.version)}}))
        return iter([*filter(None, map(self._event, changes)), ("BOOKMARK", bookmark)])

    def _event(self, change: _Change) -> Event | None:
        old, new = (obj if obj is not None and self.feed.selects(obj) else None for obj in change)
        if new is not None:
            return "ADDED" if old is None else "MODIFIED", self.feed.raw(new)
        return None if old is None else ("DELETED", self.feed.raw(old))


def _slot(resource: Resource[Any], key: str) -> tuple[str, str, str]:
    return resource.group, resource.kind, key
