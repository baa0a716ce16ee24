"""Waking threads that wait for a cache to reach a state. It costs nothing while nobody waits."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

from pyclientgo.informers._delta_fifo import Delta
from pyclientgo.objects import Object
from pyclientgo.workqueue._internal import KeyedHeap


def as_number(version: str | None) -> int | None:
    """A resourceVersion as an int, or None: an aggregated server's need not be numbers."""
    return int(version) if version and version.isascii() and version.isdigit() else None


def has_reached(current: str | None, wanted: str) -> bool:
    """Whether one resourceVersion is at least another. False if they cannot be ordered."""
    ours, theirs = as_number(current), as_number(wanted)
    return ours is not None and theirs is not None and ours >= theirs


State: TypeAlias = tuple[str, str]
"""An object's UID and resourceVersion."""


class History:
    """The states that one key has had. They are recorded for as long as this object is alive."""

    def __init__(self) -> None:
        self.states: list[State] = []


class Waiter:
    """Waits for a change of `key`, or for the partition `namespace` to reach `version`."""

    def __init__(
        self, namespace: str | None, key: str, version: int | None, wake: Callable[[], None]
    ) -> None:
        self.namespace = namespace
        self.key = key
        self.version = version
        self.wake = wake  # called once, under the cache's lock


class Progress:
    """The waiters and the histories of one cache, whose lock guards them."""

    def __init__(self) -> None:
        self.snapshots = 0  # how many lists have been applied
        self._by_key: dict[str, set[Waiter]] = {}
        self._by_version: dict[str | None, KeyedHeap[Waiter]] = {}
        self._histories = WeakValueDictionary[str, History]()

    def history_locked(self, key: str) -> History:
        return self._histories.setdefault(key, History())

    def add_locked(self, waiter: Waiter) -> None:
        self._by_key.setdefault(waiter.key, set()).add(waiter)
        if waiter.version is not None:
            self._by_version.setdefault(waiter.namespace, KeyedHeap()).put(waiter, waiter.version)

    def remove_locked(self, waiter: Waiter) -> None:
        others = self._by_key.get(waiter.key, set())
        others.discard(waiter)
        if not others:
            self._by_key.pop(waiter.key, None)
        if heap := self._by_version.get(waiter.namespace):
            heap.discard(waiter)
            if not heap.entries:
                del self._by_version[waiter.namespace]

    def applied_locked(
        self, namespace: str | None, snapshot: bool, deltas: list[Delta[Object[Any]]], version: str
    ) -> None:
        if self._histories:
            for delta in deltas:
                if history := self._histories.get(delta.key):
                    history.states.append((delta.item.uid, delta.item.resource_version))
        if snapshot:
            self.snapshots += 1
            self.wake_all_locked()
        elif self._by_key:
            for delta in deltas:
                self._wake_locked(self._by_key.get(delta.key, ()))
            reached = as_number(version) or 0
            while (heap := self._by_version.get(namespace)) and heap.first()[0] <= reached:
                self._wake_locked([heap.first()[2]])

    def wake_all_locked(self) -> None:
        self._wake_locked(waiter for waiters in self._by_key.values() for waiter in waiters)

    def _wake_locked(self, waiters: Iterable[Waiter]) -> None:
        for waiter in list(waiters):
            self.remove_locked(waiter)
            waiter.wake()
