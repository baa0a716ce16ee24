"""Stores the objects, and every change that was ever made to them."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from pyclientgo._cancel import Cancel
from pyclientgo.testing._fake._shapes import Json

Collection: TypeAlias = tuple[str, str]  # group and kind


class Change(NamedTuple):
    version: int
    collection: Collection
    key: str
    old: Json | None
    new: Json | None


class Storage:
    """The caller must hold the lock `changed` for every method except `when`."""

    def __init__(self) -> None:
        self.changed = threading.Condition()  # guards the fields below
        self._objects: defaultdict[Collection, dict[str, Json]] = defaultdict(dict)
        self._history: list[Change] = []

    @property
    def version(self) -> int:
        """The latest resourceVersion. It starts at 1, since 0 means "any" in a request."""
        return len(self._history) + 1

    def get(self, collection: Collection, key: str) -> Json | None:
        return self._objects[collection].get(key)

    def put(self, collection: Collection, key: str, obj: Json) -> Json:
        """Store `obj`, and return it with its new resourceVersion."""
        obj = at_version(obj, self.version + 1)
        self._record(collection, key, self.get(collection, key), obj)
        self._objects[collection][key] = obj
        return obj

    def remove(self, collection: Collection, key: str) -> Json:
        """Remove an object, and return its last state with the resourceVersion of the removal."""
        old = self._objects[collection].pop(key)
        self._record(collection, key, old, None)
        return at_version(old, self.version)

    def skip_version(self) -> None:
        self._record(("", ""), "", None, None)

    def since(self, version: int, collection: Collection) -> list[Change]:
        return [
            change for change in self._history[version - 1 :] if change.collection == collection
        ]

    def snapshot(self, collection: Collection, version: int) -> dict[str, Json]:
        """Return the objects by key, as they were at `version`."""
        objects: dict[str, Json | None] = dict(self._objects[collection])
        objects |= {change.key: change.old for change in reversed(self.since(version, collection))}
        return {key: obj for key, obj in objects.items() if obj is not None}

    @contextmanager
    def when(
        self, ready: Callable[[], object], timeout: float | None, cancel: Cancel
    ) -> Iterator[None]:
        """Wait until `ready()` is true or `timeout` has passed, then hold the lock for the block.

        Raises `Stopped` if `cancel` is set.
        """

        def wake() -> None:
            with self.changed:
                self.changed.notify_all()

        limit = None if timeout is None else min(timeout, threading.TIMEOUT_MAX)
        with cancel.calling(wake), self.changed:
            self.changed.wait_for(lambda: cancel.cancelled or ready(), limit)
            cancel.check()
            yield

    def _record(self, collection: Collection, key: str, old: Json | None, new: Json | None) -> None:
        self._history.append(Change(self.version + 1, collection, key, old, new))
        self.changed.notify_all()


def at_version(obj: Json, version: int) -> Json:
    return obj | {"metadata": obj["metadata"] | {"resourceVersion": str(version)}}


def key_of(obj: Json) -> str:
    metadata = obj["metadata"]
    return f"{metadata.get('namespace') or ''}/{metadata['name']}".removeprefix("/")
