"""An informer's store, and the fan-out of its changes to the handlers' inboxes.

Locks are taken in the order DeltaFIFO, cache, store, inbox. Handlers run outside all of them.
"""

import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from pyclientgo._cancel import Cancel
from pyclientgo.informers._delta_fifo import Delta, DeltaFIFO, DeltaType
from pyclientgo.informers._followers import Follower, Followers
from pyclientgo.informers._inbox import Change, Inbox
from pyclientgo.informers._metrics import LATENCY
from pyclientgo.informers._progress import Progress
from pyclientgo.listers import Indexer
from pyclientgo.listers._internal import NAMESPACE_INDEX
from pyclientgo.objects import Object
from pyclientgo.objects._internal import key_of, record_of


class Cache:
    """The store, and the inboxes of the handlers that follow it.

    One lock covers changing the store and telling the inboxes. So an inbox that subscribes late
    neither misses a change nor gets one twice.
    """

    def __init__(self, namespaces: Iterable[str | None], metric_labels: tuple[str, ...]) -> None:
        self.store: Indexer[Object[Any]] = Indexer(key_of)
        self._transaction = self.store.transaction()
        self.partitions = {namespace: Partition(self, namespace) for namespace in namespaces}
        self._metric_labels = metric_labels
        self.followers = Followers()  # told under the lock, like the inboxes
        self.end_of_sync = Cancel()
        """Set once the cache has synced, or has been closed and so never will."""
        self.lock = threading.RLock()  # guards the fields below, and writes to the store
        self._changed = threading.Condition(self.lock)
        self._waiters = 0
        self.progress = Progress()
        self.has_synced = False
        self.versions: dict[str | None, str] = {}  # the resourceVersion of each synced partition
        self.inboxes: tuple[Inbox, ...] = ()  # replaced whole, so that it can be read at any time
        self._closed = False

    def subscribe(self, inbox: Inbox) -> None:
        """Replay the store as initial adds, then pass on every change."""
        with self.lock:
            self.inboxes = (*(other for other in self.inboxes if not other.closed), inbox)
            if self._closed:
                inbox.close()
            inbox.put([Change(None, record_of(obj), True) for obj in self.store], snapshot=True)
            if self.has_synced:
                inbox.end_initial_list()

    def follow(self, follower: Follower, *, blocking: bool = True) -> bool:
        """Give `follower` its key's state once the cache has synced, and then every later one.

        Returns False, having done nothing, if `blocking` is false and the lock is taken.
        """
        if not self.lock.acquire(blocking):
            return False
        try:
            self.followers.add(follower)
            if self.has_synced:
                self._send_state_locked(follower)
        finally:
            self.lock.release()
        return True

    def _send_state_locked(self, follower: Follower) -> None:
        stored = self.store.get(follower.key)
        follower.put(None if stored is None else record_of(stored))

    def resync(self, inbox: Inbox) -> None:
        with self.lock:
            inbox.put([Change(record_of(obj), record_of(obj)) for obj in self.store], snapshot=True)

    def close(self) -> None:
        """Close every inbox, and wake the waiters.

        If a large batch holds the lock, this waits only briefly for it. The reflector's thread then
        wakes the waiters as it ends.
        """
        self._closed = True
        for inbox in self.inboxes:
            inbox.close()
        self.followers.close()
        self.end_of_sync.cancel()
        self.wake_waiters(timeout=0.1)

    def wait_for(self, condition: Callable[[], bool], timeout: float | None) -> None:
        """Block until `condition`, which is tested under the lock after each change."""
        with self.lock:
            self._waiters += 1
            try:
                self._changed.wait_for(condition, timeout)
            finally:
                self._waiters -= 1

    def wake_waiters(self, timeout: float = -1) -> None:
        if self.lock.acquire(timeout=timeout):
            try:
                self._changed.notify_all()
                self.progress.wake_all_locked()
            finally:
                self.lock.release()

    def apply(
        self, namespace: str | None, snapshot: bool, deltas: list[Delta[Object[Any]]], version: str
    ) -> None:
        """Write one batch to the store, and tell everyone who follows or waits for the cache.

        `snapshot` is true if the batch comes from a list, and false if it comes from a watch.
        """
        began = time.perf_counter()
        with self.lock:
            initial = namespace not in self.versions
            changes: list[Change] = []
            with self._transaction:
                for delta in deltas:
                    self._apply_locked(delta, initial, changes)
            self.versions[namespace] = version
            self.progress.applied_locked(namespace, snapshot, deltas, version)
            if self._waiters:
                self._changed.notify_all()
            if self.followers.by_key and self.has_synced:
                self.followers.tell(changes)
            if snapshot:
                self._deliver_snapshot_locked(self.partitions[namespace], changes)
            elif changes:
                for inbox in self.inboxes:
                    inbox.put(changes)
            if initial and len(self.versions) == len(self.partitions):
                self.has_synced = True
                for inbox in self.inboxes:
                    inbox.end_initial_list()
                for follower in self.followers.all():
                    self._send_state_locked(follower)
                self.end_of_sync.cancel()
        if deltas:
            LATENCY.observe(time.perf_counter() - began, *self._metric_labels)

    def _apply_locked(
        self, delta: Delta[Object[Any]], initial: bool, changes: list[Change]
    ) -> None:
        obj, stored = delta.item, self.store.get(delta.key)
        old = None if stored is None else record_of(stored)
        if old is not None and old.uid != record_of(obj).uid:
            changes.append(Change(old, None, True))  # another object has taken the name
            old = None
        if delta.type is DeltaType.DELETED:
            self.store.delete(obj)
            if old is not None:
                changes.append(Change(record_of(obj), None, delta.final_state_unknown))
            return
        if stored is not None:  # share one string for the key, to save memory
            record_of(obj).key = record_of(stored).key
        if obj is not stored:
            self.store.add(obj)
        changes.append(Change(old, record_of(obj), initial))

    def _deliver_snapshot_locked(self, partition: "Partition", changes: list[Change]) -> None:
        # Deletes go first. A new object may be the replacement for a deleted one.
        changes.sort(key=lambda change: change.new is not None)
        news = [change for change in changes if change.old is not change.new]
        for inbox in self.inboxes:
            inbox.put(changes if inbox.wants_resync else news, snapshot=True, partition=partition)


class Partition:
    """The part of the cache that one reflector writes to: one namespace, or all of them.

    Changes go into a DeltaFIFO, which the reflector's own thread drains into the store at each
    commit. So no other thread is woken for each object, and a slow store slows the reading instead
    of filling memory.
    """

    def __init__(self, cache: Cache, namespace: str | None) -> None:
        self._apply_snapshot = partial(cache.apply, namespace, True)
        self._apply_changes = partial(cache.apply, namespace, False)
        self.fifo = DeltaFIFO[Object[Any]](_Slice(cache.store, namespace), key=key_of)
        self.add, self.update, self.delete = self.fifo.add, self.fifo.update, self.fifo.delete
        self.get = self.fifo.get

    def replace(self, items: Iterable[Object[Any]], resource_version: str) -> None:
        self.fifo.replace(items, resource_version)
        self.fifo.drain(self._apply_snapshot)

    def commit(self, resource_version: str) -> None:
        self.fifo.bookmark(resource_version)
        self.fifo.drain(self._apply_changes)


class _Slice:
    """The store's objects in one namespace, so that a relist there deletes no others."""

    def __init__(self, store: Indexer[Object[Any]], namespace: str | None) -> None:
        self._store = store
        self._namespace = namespace
        self.get = store.get

    def keys(self) -> list[str]:
        if self._namespace is None:
            return self._store.keys()
        return self._store.index_keys(NAMESPACE_INDEX, self._namespace)
