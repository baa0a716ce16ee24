"""How an informer's events become keys in a controller's queue."""

import copy
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias

from pyclientgo._checks import check_function, check_seconds
from pyclientgo._reporter import Reporter
from pyclientgo.controller._predicates import Predicate, T
from pyclientgo.errors import Error, UnknownKind
from pyclientgo.informers import Registration, SharedInformer
from pyclientgo.informers._internal import core_of
from pyclientgo.objects import Object, Resource
from pyclientgo.objects._internal import record_of
from pyclientgo.workqueue import Queue

Keys: TypeAlias = Callable[[Object[T]], Iterable[str]]
Watchable: TypeAlias = type[T] | Resource[T] | SharedInformer[T]

LOW_PRIORITY = -100  # for the first list and for resyncs, so that real changes go first


@dataclass(frozen=True)
class Watch(Generic[T]):
    """Another kind or informer whose changes make a Manager's controller reconcile.

    `keys` returns the keys to reconcile for a changed object; the default is the object's own.
    `when(old, new)` filters the changes first. In `owns`, use `Watch(child, when=...)` to filter
    the changes of children.
    """

    source: Watchable[T]
    keys: Keys[T] | None = None
    when: Predicate[T] | None = None

    def __post_init__(self) -> None:
        resource_of(self.source)
        check_callbacks(self.keys, self.when)


def resource_of(source: Watchable) -> Resource[Any]:
    return source.resource if isinstance(source, SharedInformer) else Resource.of(source)


def check_callbacks(keys: Keys | None, when: Predicate | None) -> None:
    if keys is not None:
        check_function("keys", keys, takes=("obj",))
    if when is not None:
        check_function("when", when, takes=("old", "new"))


class Trigger:
    """Feeds one informer's changes to a queue. Its methods run on the handler's thread."""

    def __init__(
        self,
        informer: SharedInformer[Any],
        queue: Queue[str],
        keys: Keys | None,
        when: Predicate | None,
        resync: float | None,
    ) -> None:
        if not isinstance(informer, SharedInformer):
            raise TypeError(
                f"a Controller watches informers, such as factory.informer(V1Pod), not {informer!r}"
            )
        check_callbacks(keys, when)
        self.informer = informer
        self._store = core_of(informer).cache.store
        self._queue = queue
        self._add: Callable[[str, int], None] = queue.add
        self._keys = keys
        self._when = when
        self._resync = None if resync is None else check_seconds("resync", resync)

    def prepare(self) -> None:
        """Find out what `connect` needs to know. It may call the server, and may be repeated."""
        if isinstance(self._keys, OwnerKeys):
            self._keys.prepare()

    def connect(self) -> Registration:
        return self.informer.add_handler(
            name=f"of the controller {self._queue.name}",
            on_add=self._added,
            on_update=self._updated,
            on_delete=self._deleted,
            resync=self._resync,
        )

    def feeding(self, add: Callable[[str, int], None]) -> "Trigger":
        """A copy that calls `add(key, priority)` in place of the queue's."""
        trigger = copy.copy(self)
        trigger._add = add
        return trigger

    def has_object(self, key: str) -> bool:
        """Whether a cached object has this key. Always false if there is a `keys` function."""
        return self._keys is None and isinstance(key, str) and key in self._store

    def replay(self, reporter: Reporter) -> None:
        """Treat each cached object as an initial add, on the calling thread."""
        for stored in self._store.list():
            try:
                self._added(Object(record_of(stored), True))
            except BaseException as error:
                reporter.raised(f"{self._queue.name}: keys= or when=", stored.key, error)

    def _added(self, new: Object[Any]) -> None:
        self._changed(None, new, LOW_PRIORITY if new.in_initial_list else 0)

    def _updated(self, old: Object[Any], new: Object[Any]) -> None:
        self._changed(old, new, LOW_PRIORITY if old.resource_version == new.resource_version else 0)

    def _deleted(self, old: Object[Any]) -> None:
        self._changed(old, None, 0)

    def _changed(self, old: Object[Any] | None, new: Object[Any] | None, priority: int) -> None:
        # If `when` or `keys` raises, the informer logs the error. The keys that can still be found
        # are queued first, because an extra reconcile is harmless and a missed one is not.
        wanted = True
        try:
            wanted = self._when is None or self._when(old, new)
        finally:
            if wanted:
                self._enqueue(old, new, priority)

    def _enqueue(self, old: Object[Any] | None, new: Object[Any] | None, priority: int) -> None:
        # Remove duplicates first. If a key were added twice, a worker could take it between the two
        # adds, and it would be reconciled twice.
        keys: dict[str, None] = {}
        try:
            try:
                self._gather(old, keys)
            finally:
                self._gather(new, keys)
        finally:
            for key in keys:
                self._add(key, priority)

    def _gather(self, obj: Object[Any] | None, keys: dict[str, None]) -> None:
        if obj is not None:
            found = obj.key if self._keys is None else self._keys(obj)
            # A str is an Iterable[str], so a type checker would not object to a bare key.
            keys.update(dict.fromkeys([found] if isinstance(found, str) else found))


class OwnerKeys:
    """Maps a child to the keys of its owners of one group and kind, whatever their version."""

    def __init__(
        self, children: SharedInformer[Any], owner: Watchable, controller_only: bool
    ) -> None:
        self._children = children
        self._owner = resource_of(owner)
        self._kind = (self._owner.group, self._owner.kind)
        owners = core_of(owner) if isinstance(owner, SharedInformer) else None
        self._optional = owners if owners is not None and owners.settings.optional else None
        self._scope_is_known = self._owner.namespaced is not None
        self._controller_only = controller_only

    def prepare(self) -> None:
        """Learn the owner's scope. If its kind is optional and absent, do so at the first child."""
        with suppress(UnknownKind) if self._optional else nullcontext():
            self._learn_scope()

    def _learn_scope(self) -> None:
        """Ask the server whether the owner is namespaced, as an owner reference does not say."""
        if not self._scope_is_known:
            self._owner = core_of(self._children).source.resolve(self._owner)
            self._scope_is_known = True

    def __call__(self, child: Object[Any]) -> list[str]:
        names = [
            owner.name
            for owner in child.owners
            if (owner.group, owner.kind) == self._kind
            and (owner.controller or not self._controller_only)
        ]
        if not names or not child.namespace:
            return names
        keys = [f"{child.namespace}/{name}" for name in names]
        if self._optional is not None:  # its CRD may have come back with another scope
            store = self._optional.cache.store
            cached = [key for key in (*keys, *names) if key in store]
            if len(cached) == len(names):
                return cached
        try:
            self._learn_scope()
        except UnknownKind:
            return []  # the child has outlived its owner's kind
        except Error:
            return [*keys, *names]  # a spare reconcile is harmless, and a missed one is not
        return names if self._owner.namespaced is False else keys
