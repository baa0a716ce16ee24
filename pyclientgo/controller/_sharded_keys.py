"""What becomes of one controller's keys when the replica owns only some shards."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager
from typing import NamedTuple

from pyclientgo._cancel import Cancel, ambient
from pyclientgo._reporter import Reporter
from pyclientgo.client._internal import Fence, role
from pyclientgo.controller._logging import log
from pyclientgo.controller._ownership import Ownership
from pyclientgo.controller._shard_record import shard_of
from pyclientgo.controller._triggers import Trigger
from pyclientgo.workqueue._internal import KeyQueue

_MAX_PARKED = 100_000
_MAX_RECENT = 10_000
_RECENT_SECONDS = 120.0
_DECLARE_IT = "declare it before the manager runs, or in manager.add(function, leader_only=False)"


class _Place(NamedTuple):
    shard: int
    is_cached: bool  # if so, a new owner of the shard finds the key by itself


def on_one_replica(name: str) -> RuntimeError:
    return RuntimeError(
        f"the controller {name!r} comes from a leader's function or a reconcile, so it would exist "
        f"on this replica alone, and nobody would serve its keys in other shards: {_DECLARE_IT}"
    )


def check_declared_everywhere(name: str, ownership: Ownership) -> None:
    """Raise if the calling code runs on this replica alone. Warn if we cannot tell."""
    if isinstance(role.get(), Fence):
        raise on_one_replica(name)
    if ownership.may_have_started_caller():
        log.warning(
            "%s: declared by the thread %s. Unless every replica does that, nobody serves its "
            "keys in other shards: %s",
            *(name, threading.current_thread().name, _DECLARE_IT),
        )


class ShardedKeys:
    """Keeps the keys of closed shards, and queues them when their shard opens.

    A key from an informer can be found again in the cache, unless its object was deleted. So it is
    kept, in `_recent`, only for long enough to cover a handover. Any other key, such as a requeue,
    goes into `_parked` when a worker finds its shard closed, and stays there until the shard opens.

    A key that is in no cache counts as unfinished in its shard's tenure, from each add until the
    next reconcile starts. Both happen under the ownership's lock, so the count follows the queue.
    """

    def __init__(
        self,
        name: str,
        ownership: Ownership,
        queue: KeyQueue,
        triggers: Callable[[], Iterable[Trigger]],
    ) -> None:
        self._name = name
        self._ownership = ownership
        self._clock = ownership.clock
        self._queue = queue
        self._triggers = triggers
        self._reporter = Reporter(log, self._clock)
        # Both are guarded by the ownership's lock, and have the oldest first.
        self._parked = OrderedDict[str, tuple[_Place, int]]()  # with the priority
        self._recent = OrderedDict[str, tuple[_Place, float]]()  # with the time
        self._enqueue = queue.add  # the plain method, before the next line wraps it
        queue.around_each_add(self._adding)

    def add(self, key: str, priority: int) -> None:
        """Add a key for a change that an informer has seen."""
        place = self._place(key)
        with self._ownership.lock:
            if self._ownership.is_serving_locked(place.shard):
                self._enqueue(key, priority)
                self._note_pending_locked(key, place)
            elif priority >= 0:  # a lower priority means the first list or a resync
                self._recent[key] = place, self._clock.monotonic()
                self._note_pending_locked(key, place)
                self._recent.move_to_end(key)
                if len(self._recent) > _MAX_RECENT:
                    self._recent.popitem(last=False)

    @contextmanager
    def working_on(self, key: str) -> Iterator[Cancel | None]:
        """Start the key, and keep its shard for the block. Writes stop if the shard is lost.

        It yields a flag that is set on such a loss. If the shard is closed, it parks the key and
        yields None.
        """
        ownership, priority = self._ownership, self._queue.priority(key)
        place, began = self._place(key), self._clock.monotonic()
        with ownership.lock:
            self._queue.start(key)
            if (tenure := ownership.enter_locked(place.shard, began)) is None:
                self._parked[key] = place, priority
                self._note_pending_locked(key, place)
            else:
                tenure.unfinished.discard((self._name, key))
        if tenure is None:
            self._limit_parked()
            yield None
            return
        fence = tenure.fence
        role_token, ambient_token = role.set(fence), ambient.set(fence.cut)
        try:
            yield fence.cut
        finally:
            role.reset(role_token)
            ambient.reset(ambient_token)
            with ownership.lock:
                if may_be_cut_short := fence.is_closed():
                    self._parked[key] = place, priority
                ownership.exit_locked(place.shard, began)
            if may_be_cut_short and not place.is_cached:
                log.warning(
                    "%s: the shard of %s was lost during its reconcile. The key is in no cache, so "
                    "the new owner may never reconcile it",
                    *(self._name, key),
                )

    def resume_locked(self, shards: Set[int]) -> None:
        since = self._clock.monotonic() - _RECENT_SECONDS
        for key in [key for key, (place, _) in self._recent.items() if place.shard in shards]:
            place, seen_at = self._recent.pop(key)
            if seen_at >= since:
                self._enqueue(key, 0)
                self._note_pending_locked(key, place)
        for key in [key for key, (place, _) in self._parked.items() if place.shard in shards]:
            place, priority = self._parked.pop(key)
            self._enqueue(key, priority)
            self._note_pending_locked(key, place)

    def replay(self, shards: Set[int]) -> None:
        """Queue the key of every cached object, as a new leader would, but only in these shards."""

        def add(key: str, priority: int) -> None:
            if shard_of(key, self._ownership.count) in shards:
                self._enqueue(key, priority)

        for trigger in self._triggers():
            trigger.feeding(add).replay(self._reporter)

    def _place(self, key: str) -> _Place:
        """Call this without the ownership's lock. It takes the stores' locks, which come first."""
        is_cached = any(trigger.has_object(key) for trigger in self._triggers())
        return _Place(shard_of(key, self._ownership.count), is_cached)

    def _note_pending_locked(self, key: str, place: _Place) -> None:
        if (tenure := self._ownership.tenure_locked(place.shard)) is not None:
            if place.is_cached:
                tenure.unfinished.discard((self._name, key))
            else:
                tenure.unfinished.add((self._name, key))

    @contextmanager
    def _adding(self, key: str) -> Iterator[None]:
        """Wraps each requeue, and each add by the program."""
        place = self._place(key)
        with self._ownership.lock:
            yield
            self._note_pending_locked(key, place)
            is_ours = self._ownership.tenure_locked(place.shard) is not None
        if not is_ours:
            self._warn_if_out_of_reach(key)

    def _warn_if_out_of_reach(self, key: str) -> None:
        """Warn if only this replica has added the key, since the shard's owner will not know."""
        fence = role.get()
        is_certain = isinstance(fence, Fence) and not fence.is_closed()
        if is_certain or self._ownership.may_have_started_caller():
            self._reporter.report(
                "out of reach",
                f"{self._name}: {key} was added to the queue, but is parked until this replica "
                f"owns its shard. Unless every replica adds it as the thread "
                f"{threading.current_thread().name} did here, its owner will not hear of it: add "
                "it on every replica, or change an object that is watched",
            )

    def _limit_parked(self) -> None:
        with self._ownership.lock:
            if len(self._parked) <= _MAX_PARKED:
                return
            key, _ = self._parked.popitem(last=False)
        self._reporter.report(
            "full",
            f"{self._name}: over {_MAX_PARKED} keys wait for shards of other replicas, so {key} "
            "is forgotten here; add so many keys again and again, each time only those for which "
            "manager.owns_key(key) is true",
        )
