"""What becomes of one controller's keys when the replica owns only some shards."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager

from pyclientgo._cancel import Cancel, ambient
from pyclientgo._reporter import Reporter
from pyclientgo.client._fence import Fence, role
from pyclientgo.controller._key_queue import KeyQueue
from pyclientgo.controller._logging import log
from pyclientgo.controller._ownership import Ownership
from pyclientgo.controller._shard_record import shard_of
from pyclientgo.controller._sources import Source

_MAX_PARKED = 100_000
_MAX_RECENT = 10_000
_RECENT_SECONDS = 120.0


class ShardedKeys:
    """Keys of a closed shard are kept in two ways, and queued when it opens.

    A key from an informer can be found again in the cache, unless its object was deleted. So it
    is kept only for long enough to cover a handover. Any other key is parked when a worker finds
    its shard closed, and stays parked.
    """

    def __init__(
        self,
        name: str,
        ownership: Ownership,
        queue: KeyQueue,
        sources: Callable[[], Iterable[Source]],
    ) -> None:
        self._name = name
        self._ownership = ownership
        self._clock = ownership.clock
        self._queue = queue
        self._sources = sources
        self._reporter = Reporter(log, self._clock)
        # Both are guarded by the ownership's lock, and have the oldest first.
        self._parked = OrderedDict[str, tuple[int, int]]()  # with the shard and the priority
        self._recent = OrderedDict[str, tuple[int, float]]()  # with the shard and the time
        queue.before_each_add(self._warn_if_out_of_reach)

    def add(self, key: str, priority: int) -> None:
        """For a change that an informer has seen."""
        shard = shard_of(key, self._ownership.count)
        with self._ownership.lock:
            if self._ownership.is_serving_locked(shard):
                self._queue.add(key, priority)
            elif priority >= 0:  # and not a part of the first list, or of a resync
                self._recent[key] = shard, self._clock.monotonic()
                self._recent.move_to_end(key)
                if len(self._recent) > _MAX_RECENT:
                    self._recent.popitem(last=False)

    @contextmanager
    def working_on(self, key: str) -> Iterator[Cancel | None]:
        """Hold the key's shard, and fence the block with it. Gives what tells of the shard's loss.

        None means that the shard is closed, and that the key has been parked.
        """
        ownership, priority = self._ownership, self._queue.priority(key)
        shard, began = shard_of(key, ownership.count), self._clock.monotonic()
        with ownership.lock:
            if (tenure := ownership.enter_locked(shard, began)) is None:
                self._parked[key] = shard, priority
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
                if fence.is_closed():  # the reconcile may have been cut short
                    self._parked[key] = shard, priority
                ownership.exit_locked(shard, began)

    def resume_locked(self, shards: Set[int]) -> None:
        since = self._clock.monotonic() - _RECENT_SECONDS
        for key in [key for key, (shard, _) in self._recent.items() if shard in shards]:
            if self._recent.pop(key)[1] >= since:
                self._queue.add(key)
        for key in [key for key, (shard, _) in self._parked.items() if shard in shards]:
            self._queue.add(key, self._parked.pop(key)[1])

    def replay(self, shards: Set[int]) -> None:
        """Queue what a new leader would, but only in these shards."""

        def add(key: str, priority: int) -> None:
            if shard_of(key, self._ownership.count) in shards:
                self._queue.add(key, priority)

        for source in self._sources():
            source.feeding(add).replay(self._reporter)

    def _warn_if_out_of_reach(self, key: str) -> None:
        """A reconcile or a leader's function runs only here, so the key's owner will not hear."""
        if not isinstance(fence := role.get(), Fence) or fence.is_closed():
            return
        if not self._ownership.holds(shard_of(key, self._ownership.count)):
            self._reporter.report(
                "out of reach",
                f"{self._name}: {key} was added to the queue, but is parked until this replica "
                "owns its shard: add it on every replica, or change an object that is watched",
            )

    def _limit_parked(self) -> None:
        with self._ownership.lock:
            if len(self._parked) <= _MAX_PARKED:
                return
            key, _ = self._parked.popitem(last=False)
        self._reporter.report(
            "full",
            f"{self._name}: over {_MAX_PARKED} keys wait for shards of other replicas, so {key} "
            "is forgotten here; add a key only where manager.owns_key(key) is true",
        )
