"""The queue between a reflector and a store."""

import enum
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Generic, Protocol, TypeVar, final

import msgspec

from pyclientgo._checks import check_function, check_timeout
from pyclientgo.errors import ShutDown, WaitTimeout

V = TypeVar("V")
V_co = TypeVar("V_co", covariant=True)
R = TypeVar("R")


class DeltaType(enum.Enum):
    """What happened to a key. `REPLACED` comes from `replace`, and `SYNC` from `resync`."""

    ADDED = "Added"
    UPDATED = "Updated"
    DELETED = "Deleted"
    REPLACED = "Replaced"
    SYNC = "Sync"


class Delta(msgspec.Struct, Generic[V], frozen=True):
    """One change to one key. `position` is its place in the order of all the queue's changes.

    `final_state_unknown` is true if `replace` inferred a delete, because the key was missing from
    its items. `item` is then the last state that was seen.
    """

    type: DeltaType
    key: str
    item: V
    position: int
    final_state_unknown: bool = False


class Known(Protocol[V_co]):
    """The items that the consumer has stored, such as an `Indexer`."""

    def get(self, key: str, /) -> V_co | None: ...

    def keys(self) -> Iterable[str]: ...


@final
class DeltaFIFO(Generic[V]):
    """Collects changes for one consumer, which takes them by key (`pop`) or all at once (`drain`).

    The consumer's callback runs under the queue's lock and should write to `known` before it
    returns. Otherwise a delete could find its key neither queued nor stored, and be dropped, which
    would leave the item in the store for ever.

    `key` returns an item's key, by default its `key` attribute. `transform` is applied to each item
    before it is queued.
    """

    def __init__(
        self,
        known: Known[V] | None = None,
        *,
        key: Callable[[V], str] = attrgetter("key"),
        transform: Callable[[V], V] | None = None,
    ) -> None:
        check_function("key", key)
        if transform is not None:
            check_function("transform", transform)
        self._known: Known[V] = {} if known is None else known
        self._key = key
        self._transform = transform
        self._lock = threading.RLock()  # guards the fields below
        self._changed = threading.Condition(self._lock)
        self._has_popper = False  # until `pop` has been called, there is nobody to wake
        self._queued: OrderedDict[str, list[Delta[V]]] = OrderedDict()  # no list is empty
        self._position = 0
        self._resource_version = ""
        self._initial: int | None = None  # how many keys of the first replace are still queued
        self._closed = False

    def add(self, item: V) -> None:
        self._put(DeltaType.ADDED, item)

    def update(self, item: V) -> None:
        self._put(DeltaType.UPDATED, item)

    def delete(self, item: V) -> None:
        """Queue a delete. It is ignored if the key is neither queued nor in `known`."""
        self._put(DeltaType.DELETED, item)

    def replace(self, items: Iterable[V], resource_version: str = "") -> None:
        """Queue every item, then a delete for each other key that is known or queued."""
        if self._transform is not None:
            items = map(self._transform, items)
        listed = {self._key(item): item for item in items}
        with self._lock:
            for key, item in listed.items():
                self._append_locked(DeltaType.REPLACED, key, item)
            for key in dict.fromkeys([*self._known.keys(), *self._queued]):
                if key not in listed and (last := self.get(key)) is not None:
                    self._append_locked(DeltaType.DELETED, key, last, final_state_unknown=True)
            self._resource_version = resource_version
            if self._initial is None:
                self._initial = len(self._queued)
            self._changed.notify_all()

    def resync(self) -> None:
        """Queue each known item again, unless something newer is queued for it."""
        with self._lock:
            for key in self._known.keys():  # noqa: SIM118 (it need not be iterable)
                if key not in self._queued and (item := self._known.get(key)) is not None:
                    self._append_locked(DeltaType.SYNC, key, item)
            self._changed.notify_all()

    def bookmark(self, resource_version: str) -> None:
        """Record that the changes queued so far reach up to `resource_version`."""
        with self._lock:
            self._resource_version = resource_version

    def get(self, key: str) -> V | None:
        """The newest item seen for `key`, queued or known."""
        with self._lock:
            deltas = self._queued.get(key)
            return deltas[-1].item if deltas else self._known.get(key)

    def pop(self, process: Callable[[list[Delta[V]], bool], R], timeout: float | None = None) -> R:
        """Wait for a key, and return `process(deltas, in_initial_list)`, oldest delta first.

        Keys come in the order of their first arrival, and are not queued again if `process`
        raises. Raises `WaitTimeout`, or `ShutDown` once the queue is closed and empty.
        """
        timeout = check_timeout("timeout", timeout)
        with self._lock:
            self._has_popper = True
            if not self._changed.wait_for(lambda: self._queued or self._closed, timeout):
                raise WaitTimeout(f"nothing was queued within {timeout} s")
            if not self._queued:
                raise ShutDown("the DeltaFIFO is closed")
            _, deltas = self._queued.popitem(last=False)
            try:
                return process(deltas, bool(self._initial))
            finally:
                if self._initial:
                    self._initial -= 1

    def drain(self, process: Callable[[list[Delta[V]], str], R]) -> R:
        """Return `process(deltas, resource_version)` for all that is queued, in arrival order.

        It does not wait, so `deltas` may be empty.
        """
        with self._lock:
            if len(self._queued) == 1:  # usual for a watch that is keeping up
                _, deltas = self._queued.popitem()
            else:
                deltas = [delta for deltas in self._queued.values() for delta in deltas]
                if len(deltas) > len(self._queued):
                    deltas.sort(key=attrgetter("position"))
                self._queued.clear()
            try:
                return process(deltas, self._resource_version)
            finally:
                if self._initial:
                    self._initial = 0

    @property
    def has_synced(self) -> bool:
        """Whether the first replace has been processed, or another change came before it."""
        with self._lock:
            return self._initial == 0

    def close(self) -> None:
        """Make `pop` raise `ShutDown` instead of waiting."""
        with self._lock:
            self._closed = True
            self._changed.notify_all()

    def __len__(self) -> int:
        """The number of queued keys."""
        with self._lock:
            return len(self._queued)

    def _put(self, type: DeltaType, item: V) -> None:
        if self._transform is not None:
            item = self._transform(item)
        key = self._key(item)
        with self._lock:
            if self._initial is None:
                self._initial = 0
            if type is not DeltaType.DELETED or self.get(key) is not None:
                self._append_locked(type, key, item)
                if self._has_popper:
                    self._changed.notify_all()

    def _append_locked(
        self, type: DeltaType, key: str, item: V, final_state_unknown: bool = False
    ) -> None:
        self._position += 1
        delta = Delta(type, key, item, self._position, final_state_unknown)
        deltas = self._queued.get(key)
        if deltas is None:
            self._queued[key] = [delta]
        elif type is not DeltaType.DELETED or deltas[-1].type is not DeltaType.DELETED:
            deltas.append(delta)
        elif deltas[-1].final_state_unknown:  # prefer a delete that has the final state
            deltas[-1] = delta
