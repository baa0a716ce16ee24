"""Queues whose items can be added later: after a given delay, or after a limiter's."""

from collections.abc import Hashable
from typing import TypeVar

from pyclientgo._checks import check_count, check_finite
from pyclientgo.clock import Clock
from pyclientgo.workqueue._heap import KeyedHeap
from pyclientgo.workqueue._limiters import (
    RateLimiter,
    check_limiter,
    default_controller_rate_limiter,
)
from pyclientgo.workqueue._queue import Queue

T = TypeVar("T", bound=Hashable)


class DelayingQueue(Queue[T]):
    """A `Queue` with timers.

    It has no thread. Instead, each method first adds the items that are due, and a thread in `get`
    sleeps until the next timer. To callers, it looks as if every item was added exactly on time.
    """

    def __init__(self, *, name: str | None = None, clock: Clock | None = None) -> None:
        # Guarded by the queue's lock. Set first, since a scrape can come at any time after that.
        self._timers = KeyedHeap[T]()  # ranked by due time
        self._timer_priorities: dict[T, int] = {}
        super().__init__(name=name, clock=clock)

    def add_after(self, item: T, delay: float, priority: int = 0) -> None:
        """Add `item` in `delay` seconds, or now if that is zero or less.

        An item has at most one timer. After several calls, that has the earliest time and the
        highest priority of them all. A plain `add` leaves the timer alone, so the item comes out
        now and again when due. `shutdown` discards the timers.
        """
        check_finite("delay", delay)
        check_count("priority", priority)
        with self._lock:
            if self._shut_down_at is not None:
                return
            self._catch_up_locked()
            if delay <= 0:
                self._add_locked(item, priority)
            else:
                self._set_timer_locked(item, self._clock.monotonic() + delay, priority)
            if self._metrics:
                self._metrics.retried()

    def _set_timer_locked(self, item: T, due: float, priority: int) -> None:
        self._timer_priorities[item] = max(priority, self._timer_priorities.get(item, priority))
        pending = self._timers.entries.get(item)
        if pending is None or due < pending[0]:
            self._timers.put(item, due)
            if self._timers.first()[0] == due:
                self._available.notify()

    def _cancel_timer_locked(self, item: T) -> None:
        if self._timer_priorities.pop(item, None) is None:
            return
        if self._timers.first()[2] == item:
            self._available.notify_all()  # any of the idle threads may be sleeping until this timer
        self._timers.discard(item)

    def _catch_up_locked(self) -> float | None:
        timers = self._timers
        if not timers.entries:
            return None
        ended = self._shut_down_at
        now = self._clock.monotonic() if ended is None else ended
        while timers.entries and timers.first()[0] <= now:
            due, item = timers.pop()
            self._add_locked(item, self._timer_priorities.pop(item), due)
        if ended is not None:
            self._timers, self._timer_priorities = KeyedHeap(), {}
            return None
        return timers.first()[0] if timers.entries else None


class RateLimitingQueue(DelayingQueue[T]):
    """A `DelayingQueue` that asks a limiter how long a failed item should wait.

    The default limiter is `default_controller_rate_limiter`.
    """

    def __init__(
        self,
        rate_limiter: RateLimiter[T] | None = None,
        *,
        name: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        if rate_limiter is None:
            rate_limiter = default_controller_rate_limiter(clock)
        self._limiter = check_limiter("rate_limiter", rate_limiter)
        super().__init__(name=name, clock=clock)

    def add_rate_limited(self, item: T, priority: int = 0) -> None:
        """Count a failure of `item`, and add it after the limiter's delay."""
        check_count("priority", priority)
        self.add_after(item, self._limiter.when(item), priority)

    def forget(self, item: T) -> None:
        """Clear the failures of `item`. This neither removes the item nor cancels its timer."""
        self._limiter.forget(item)

    def num_requeues(self, item: T) -> int:
        """The failures of `item` since it was last forgotten."""
        return self._limiter.num_requeues(item)
