"""How an informer's events become keys in a controller's queue."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias

from pyclientgo._checks import check_function, check_seconds
from pyclientgo.controller._predicates import Predicate, T
from pyclientgo.informers import Registration, SharedInformer
from pyclientgo.objects import Object, Resource
from pyclientgo.workqueue import Queue

Keys: TypeAlias = Callable[[Object[T]], Iterable[str]]
Watchable: TypeAlias = type[T] | Resource[T] | SharedInformer[T]

LOW_PRIORITY = -100  # of the start-up and resync floods, so that real changes overtake them


@dataclass(frozen=True)
class Watch(Generic[T]):
    """A further kind or informer whose changes wake a Manager's controller.

    `keys` gives the keys to reconcile for a changed object; the default is the object's own.
    `when(old, new)` filters the changes first. In `owns`, it gives a kind of children a `when`.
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


class Source:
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
        self._queue = queue
        self._keys = keys
        self._when = when
        self._resync = None if resync is None else check_seconds("resync", resync)

    def prepare(self) -> None:
        """Find out what `connect` needs to know. It may call the server, and may be repeated."""
        if isinstance(self._keys, OwnerKeys):
            self._keys.learn_scope(self.informer)

    def connect(self) -> Registration:
        return self.informer.add_handler(
            name=f"of the controller {self._queue.name}",
            on_add=self._added,
            on_update=self._updated,
            on_delete=self._deleted,
            resync=self._resync,
        )

    def _added(self, new: Object[Any]) -> None:
        self._changed(None, new, LOW_PRIORITY if new.in_initial_list else 0)

    def _updated(self, old: Object[Any], new: Object[Any]) -> None:
        self._changed(old, new, LOW_PRIORITY if old.resource_version == new.resource_version else 0)

    def _deleted(self, old: Object[Any]) -> None:
        self._changed(old, None, 0)

    def _changed(self, old: Object[Any] | None, new: Object[Any] | None, priority: int) -> None:
        # A callback that raises is reported by the informer. A spare reconcile is harmless and a
        # missed one is not, so the keys that can still be found are queued first.
        wanted = True
        try:
            wanted = self._when is None or self._when(old, new)
        finally:
            if wanted:
                self._enqueue(old, new, priority)

    def _enqueue(self, old: Object[Any] | None, new: Object[Any] | None, priority: int) -> None:
        # Gathered first: a key added twice could be taken in between, and be reconciled twice.
        keys: dict[str, None] = {}
        try:
            try:
                self._gather(old, keys)
            finally:
                self._gather(new, keys)
        finally:
            for key in keys:
                self._queue.add(key, priority)

    def _gather(self, obj: Object[Any] | None, keys: dict[str, None]) -> None:
        if obj is not None:
            found = obj.key if self._keys is None else self._keys(obj)
            # A str is an Iterable[str], so a type checker would not object to a bare key.
            keys.update(dict.fromkeys([found] if isinstance(found, str) else found))


class OwnerKeys:
    """Maps a child to the keys of its owners of one group and kind, whatever their version."""

    def __init__(self, owner: Watchable, controller_only: bool) -> None:
        self._owner = resource_of(owner)
        self._kind = (self._owner.group, self._owner.kind)
        self._controller_only = controller_only

    def learn_scope(self, children: SharedInformer[Any]) -> None:
        """A reference does not say whether a custom owner has a namespace, so ask the server."""
        if self._owner.namespaced is None:
            self._owner = children._source.resolve(self._owner)

    def __call__(self, child: Object[Any]) -> list[str]:
        namespaced = child.namespace and self._owner.namespaced is not False
        return [
            f"{child.namespace}/{owner.name}" if namespaced else owner.name
            for owner in child.owners
            if (owner.group, owner.kind) == self._kind
            and (owner.controller or not self._controller_only)
        ]
