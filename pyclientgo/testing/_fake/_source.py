"""Feeds informers from a test. It reuses the fake's storage and watches, but not its rules."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar, final

from pyclientgo._cancel import Cancel
from pyclientgo.client._internal import Feed, Gap, Query, Request, Response, client_on, feed_of
from pyclientgo.errors import AlreadyExists, NotFound
from pyclientgo.objects import Kind, Object, Resource
from pyclientgo.testing._fake._backend import MemoryBackend
from pyclientgo.testing._fake._catalog import guess_plural
from pyclientgo.testing._fake._reads import Answer, Watch, listing
from pyclientgo.testing._fake._selection import Selection
from pyclientgo.testing._fake._shapes import Json
from pyclientgo.testing._fake._storage import Change, Collection, Storage

T = TypeVar("T")


@final
class FakeSource:
    """Replaces the client of an informer or a factory, so that a test can supply the objects.

    It fills in `uid` and `resourceVersion`, and honours namespaces, selectors and `metadata_only`.
    It is not an API server: there is no validation, defaulting or garbage collection, and only the
    test writes to it.
    """

    def __init__(self) -> None:
        self._storage = Storage()
        self._changed = self._storage.changed  # also guards the two fields below
        self._outages = 0
        self._oldest = 1  # a watch cannot resume from a version before this one
        self._client = client_on(MemoryBackend(self._answer, "memory://source"))

    def add(self, kind: Kind[T], body: T | Mapping[str, Any]) -> Object[T]:
        """Create an object, and return it as stored. Raises `AlreadyExists`."""
        obj = Object.of(kind, body)
        if not obj.name:
            raise ValueError("the body needs a metadata.name")
        with self._changed:
            if self._storage.get(_collection(obj.resource), obj.key) is not None:
                raise AlreadyExists(f"{obj.resource.kind} {obj.key} already exists")
            return self._put_locked(obj, obj.uid or str(uuid.uuid4()))

    def update(self, obj: Object[T]) -> Object[T]:
        """Store `obj` with its edits, without checking its resourceVersion. Raises `NotFound`."""
        with self._changed:
            old = self._stored_locked(obj.resource, obj.key)
            return self._put_locked(obj, old["metadata"]["uid"])

    def delete(self, kind: Kind[Any], key: str) -> None:
        """Remove an object at once, even if it has finalizers. Raises `NotFound`."""
        resource = Resource.of(kind)
        with self._changed:
            self._stored_locked(resource, key)
            self._storage.remove(_collection(resource), key)

    @contextmanager
    def outage(self) -> Iterator[None]:
        """Hide the changes made in a `with` block from informers, which list again after it."""
        with self._changed:
            self._outages += 1
        try:
            yield
        finally:
            with self._changed:
                self._outages -= 1
                self._storage.skip_version()
                self._oldest = self._storage.version

    def resolve(self, kind: Kind[T]) -> Resource[T]:
        """Like `Client.resolve`, but with no discovery.

        A custom kind's scope is known only if its `Resource` declares it.
        """
        return Resource.of(kind)

    def _feed(self, query: Query) -> Feed:
        # Treat every kind as namespaced, so that the client needs no discovery.
        given = query.resource
        plural = given.plural or guess_plural(given.kind)
        resource = Resource(given.api_version, given.kind, plural=plural, namespaced=True)
        return feed_of(self._client, replace(query, resource=resource))

    def _stored_locked(self, resource: Resource[Any], key: str) -> Json:
        if (stored := self._storage.get(_collection(resource), key)) is None:
            raise NotFound(f"{resource.kind} {key} does not exist")
        return stored

    def _put_locked(self, obj: Object[T], uid: str) -> Object[T]:
        wire = obj.to_dict()
        wire["metadata"]["uid"] = uid
        return Object.of(obj.resource, self._storage.put(_collection(obj.resource), obj.key, wire))

    def _answer(self, request: Request, cancel: Cancel) -> Response:
        assert request.target is not None
        storage = self._storage
        selection = Selection(request, _collection(request.target.resource))
        with storage.when(lambda: not self._outages, None, cancel):
            if request.is_watch:
                return _InterruptibleWatch(self, selection, request, cancel)
            # A list has a single page, with the objects in the order in which they were added.
            objects = storage.snapshot(selection.collection, storage.version).values()
            metadata = {"resourceVersion": str(storage.version)}
        return Answer(listing(selection, metadata, list(filter(selection.matches, objects))))


class _InterruptibleWatch(Watch):
    """A watch that blocks during an outage and fails after it. It never times out."""

    def __init__(
        self, source: FakeSource, selection: Selection, request: Request, cancel: Cancel
    ) -> None:
        query = {name: value for name, value in request.query.items() if name != "timeoutSeconds"}
        super().__init__(source._storage, selection, query, cancel)
        self._source = source

    def _changes_locked(self) -> list[Change]:
        self._storage.changed.wait_for(lambda: self._cancel.cancelled or not self._source._outages)
        self._cancel.check()
        if self.version < self._source._oldest:
            raise Gap("changes were missed during an outage")
        return super()._changes_locked()


def _collection(resource: Resource[Any]) -> Collection:
    return resource.group, resource.kind
