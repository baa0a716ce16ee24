"""What a reflector writes to."""

from collections.abc import Iterable
from typing import Generic, Protocol, TypeVar

V = TypeVar("V")


class _Writable(Protocol[V]):
    def add(self, item: V, /) -> None: ...
    def update(self, item: V, /) -> None: ...
    def delete(self, item: V, /) -> None: ...
    def replace(self, items: Iterable[V], resource_version: str, /) -> None: ...
    def get(self, key: str, /) -> V | None: ...


class Store(_Writable[V], Protocol[V]):
    """What the public `Reflector` takes: an `Indexer`, a `DeltaFIFO`, or a class of the user's."""

    def bookmark(self, resource_version: str, /) -> None:
        """Called after each run of changes that arrived together."""


class BatchedStore(_Writable[V], Protocol[V]):
    """A store that may hold adds, updates and deletes back until `commit`.

    `replace` is complete by itself, and is never called in the middle of a batch.
    """

    def commit(self, resource_version: str, /) -> None:
        """End a batch: make its changes visible, as the state at `resource_version`."""


class Unbatched(Generic[V]):
    """Adapts a `Store` to `BatchedStore`. Changes apply at once, and `commit` calls `bookmark`."""

    def __init__(self, store: Store[V]) -> None:
        self._store = store

    def add(self, item: V) -> None:
        self._store.add(item)

    def update(self, item: V) -> None:
        self._store.update(item)

    def delete(self, item: V) -> None:
        self._store.delete(item)

    def replace(self, items: Iterable[V], resource_version: str) -> None:
        self._store.replace(items, resource_version)

    def get(self, key: str) -> V | None:
        return self._store.get(key)

    def commit(self, resource_version: str) -> None:
        self._store.bookmark(resource_version)
