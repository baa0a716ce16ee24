"""The thread-safe store, with its indexes."""

import builtins
import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from operator import attrgetter
from typing import Generic, TypeVar, final

from pyclientgo._checks import check_function, check_name
from pyclientgo._reporter import Reporter
from pyclientgo.clock import Clock
from pyclientgo.errors import UnknownIndex
from pyclientgo.listers._index import Index

V = TypeVar("V")

_log = logging.getLogger("pyclientgo.informer")


@final
class Indexer(Generic[V]):
    """A thread-safe map from keys to items of any type, with indexes.

    `key` returns an item's key; the default reads its `key` attribute. Each read sees one
    consistent state, and returns a new list in no particular order. The items in it are shared: do
    not change them.
    """

    def __init__(self, key: Callable[[V], str] = attrgetter("key")) -> None:
        check_function("key", key)
        self._key = key
        self._reporter = Reporter(_log, Clock())
        self._lock = threading.RLock()  # guards the fields below
        self._items: dict[str, V] = {}
        self._indexes: dict[str, Index[V]] = {}
        self._resource_version = ""

    def transaction(self) -> AbstractContextManager[object]:
        """Lock the store for a `with` block, so that other threads see its changes all at once."""
        return self._lock

    def add(self, item: V) -> None:
        """Store `item`, in place of any other with its key."""
        key = self._key(item)
        with self._lock:
            self._items[key] = item
            for index in self._indexes.values():
                index.put(key, item)

    update = add

    def delete(self, item: V) -> None:
        """Remove whatever has `item`'s key, if anything does."""
        key = self._key(item)
        with self._lock:
            self._remove_locked(key)

    def replace(self, items: Iterable[V], resource_version: str = "") -> None:
        """Swap the whole contents in one step."""
        wanted = {self._key(item): item for item in items}
        with self._lock:
            for key in self._items.keys() - wanted.keys():
                self._remove_locked(key)
            self._items.update(wanted)
            for index in self._indexes.values():
                for key, item in wanted.items():
                    index.put(key, item)
            self._resource_version = resource_version

    def bookmark(self, resource_version: str) -> None:
        """Record that the contents are complete up to `resource_version`."""
        with self._lock:
            self._resource_version = resource_version

    @property
    def resource_version(self) -> str:
        """The resourceVersion that was passed to the last `replace` or `bookmark`."""
        with self._lock:
            return self._resource_version

    def get(self, key: str) -> V | None:
        with self._lock:
            return self._items.get(key)

    def list(self) -> builtins.list[V]:
        with self._lock:
            return list(self._items.values())

    def keys(self) -> builtins.list[str]:
        with self._lock:
            return list(self._items)

    def __len__(self) -> int:
        with self._lock:
            return len(self._items)

    def __contains__(self, key: str) -> bool:
        with self._lock:
            return key in self._items

    def __iter__(self) -> Iterator[V]:
        return iter(self.list())

    def add_index(self, name: str, function: Callable[[V], Iterable[str]]) -> None:
        """Index present and future items by the strings that `function` returns for each.

        The function runs under the store's lock, so it should be quick. If it raises, the error is
        logged. The item is then still stored, but is missing from this index. Adding the same
        function again does nothing.
        """
        check_name(name)
        check_function("an index function", function)
        with self._lock:
            if name in self._indexes:
                if self._indexes[name].function == function:
                    return
                raise ValueError(f"there is already an index named {name!r}")
            index = Index(name, function, self._reporter)
            for key, item in self._items.items():
                index.put(key, item)
            self._indexes[name] = index

    def by_index(self, name: str, value: str) -> builtins.list[V]:
        """The items for which the index function returned `value`. Raises `UnknownIndex`."""
        with self._lock:
            return list(self._bucket_locked(name, value).values())

    def index_keys(self, name: str, value: str) -> builtins.list[str]:
        """The sorted keys of `by_index`."""
        with self._lock:
            return sorted(self._bucket_locked(name, value))

    def index_values(self, name: str) -> builtins.list[str]:
        """The values of the index `name` that at least one item has."""
        with self._lock:
            return list(self._index_locked(name).buckets)

    def related(self, name: str, item: V) -> builtins.list[V]:
        """The items that share a value of the index with `item`, which need not be stored."""
        found: dict[str, V] = {}
        with self._lock:
            for value in self._index_locked(name).values_of(item):
                found.update(self._bucket_locked(name, value))
        return list(found.values())

    def _remove_locked(self, key: str) -> None:
        self._items.pop(key, None)
        for index in self._indexes.values():
            index.remove(key)

    def _index_locked(self, name: str) -> Index[V]:
        try:
            return self._indexes[name]
        except KeyError:
            known = ", ".join(map(repr, self._indexes)) or "none"
            raise UnknownIndex(f"there is no index named {name!r}; indexes: {known}") from None

    def _bucket_locked(self, name: str, value: str) -> dict[str, V]:
        if not isinstance(value, str):
            raise TypeError(f"index values are strings, not {type(value).__name__}")
        return self._index_locked(name).buckets.get(value, {})
