"""Reading cached objects."""

import builtins
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar, final

from pyclientgo.errors import UnknownIndex
from pyclientgo.listers._indexer import Indexer
from pyclientgo.listers._scope import Scope
from pyclientgo.objects import LabelSelector, Object, split_key
from pyclientgo.objects._internal import Record, as_label_selector, record_of

T = TypeVar("T")

NAMESPACE_INDEX = "namespace"
_CONTROLLER_INDEX = "pyclientgo/controller-uid"

_view: Callable[[Record], Object[Any]] = Object  # for `map`, which is faster than a loop


@final
class Lister(Generic[T]):
    """Reads a cache, never the server. Thread-safe, and each result is the caller's own to edit.

    The cost of a lookup by namespace or index grows with its result, not with the cache. Lists come
    in no particular order. An informer's lister logs a warning about a read that can never find
    anything, such as one in a namespace that the informer does not watch.
    """

    def __init__(self, indexer: Indexer[Object[T]]) -> None:
        indexer.add_index(NAMESPACE_INDEX, _namespace)
        self._indexer = indexer
        self._scope: Scope | None = None  # see `scoped_lister`

    def get(self, key: str) -> Object[T] | None:
        """The object with the key `namespace/name`, or `name` if it is cluster-scoped."""
        stored = self._indexer.get(key) if isinstance(key, str) else None
        if stored is None:
            namespace, _ = split_key(key)  # a malformed key is an error, not an absence
            if self._scope is not None:
                self._scope.check("the key", key, namespace)
            return None
        return Object(record_of(stored))

    def list(
        self, *, namespace: str | None = None, selector: str | LabelSelector | None = None
    ) -> builtins.list[Object[T]]:
        """The objects in one namespace, or in all, whose labels match `selector`."""
        matches = None if selector is None else as_label_selector(selector).matches
        indexer = self._indexer
        stored = indexer.by_index(NAMESPACE_INDEX, namespace) if namespace else indexer.list()
        if not stored and namespace and self._scope is not None:
            self._scope.check("a list of the namespace", namespace, namespace)
        if matches is not None:
            stored = [obj for obj in stored if matches(record_of(obj).labels)]
        return _views(stored)

    def owned_by(self, parent: Object[Any]) -> builtins.list[Object[T]]:
        """The objects whose controlling owner is `parent`.

        Owners are compared by UID, so the children of a deleted parent with the same name are left
        out.

        As in Kubernetes, a namespaced parent can own only objects in its own namespace. The first
        call builds an index, so later calls do not scan the cache.
        """
        if not isinstance(parent, Object):
            raise TypeError(f"owned_by takes the parent's Object, not {type(parent).__name__}")
        if not parent.uid:
            raise ValueError(f"{parent} has no UID: pass an object that came from the server")
        try:
            stored = self._indexer.by_index(_CONTROLLER_INDEX, parent.uid)
        except UnknownIndex:
            self._indexer.add_index(_CONTROLLER_INDEX, _controller_uid)
            stored = self._indexer.by_index(_CONTROLLER_INDEX, parent.uid)
        if namespace := parent.namespace:
            stored = [obj for obj in stored if obj.namespace == namespace]
            if not stored and self._scope is not None:
                self._scope.check("a search for the children of", parent.key, namespace)
        return _views(stored)

    def by_index(self, name: str, value: str) -> builtins.list[Object[T]]:
        """The objects for which the index function returned `value`. Raises `UnknownIndex`."""
        return _views(self._indexer.by_index(name, value))

    def index_values(self, name: str) -> builtins.list[str]:
        """The values of an index that at least one object has. Raises `UnknownIndex`."""
        return self._indexer.index_values(name)

    def keys(self) -> builtins.list[str]:
        return self._indexer.keys()

    def __len__(self) -> int:
        return len(self._indexer)

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def __iter__(self) -> Iterator[Object[T]]:
        """Yields the objects one at a time, so a scan need not keep all their decoded bodies."""
        return map(_view, map(record_of, self._indexer.list()))


def scoped_lister(indexer: Indexer[Object[T]], scope: Scope) -> Lister[T]:
    """An informer's lister, which warns of reads that lie outside `scope`."""
    lister = Lister(indexer)
    lister._scope = scope
    return lister


def _namespace(obj: Object[Any]) -> tuple[str]:
    return (record_of(obj).key.rpartition("/")[0],)


def _controller_uid(obj: Object[Any]) -> list[str]:
    return [owner.uid for owner in obj.owners if owner.controller]


def _views(stored: Iterable[Object[T]]) -> list[Object[T]]:
    return [*map(_view, map(record_of, stored))]
