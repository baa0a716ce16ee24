"""A controller's queue, in which a key can wait for something other than a worker."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager

from pyclientgo._cancel import Cancel
from pyclientgo._checks import check_timeout
from pyclientgo.clock import Clock
from pyclientgo.workqueue._delaying import RateLimitingQueue
from pyclientgo.workqueue._limiters import RateLimiter


class KeyQueue(RateLimitingQueue[str]):
    """A queue whose workers can look at a key, and put it back if it is not ready for work.

    A worker calls `offer` to get a key, and then either `start` or `set_aside`.

    A key that is set aside keeps its priority, and is offered again after `wake`, an add, or its
    timer. The metrics count it as waiting for all of that time.

    Starting a key cancels its timer, since the reconcile decides when the next one is needed.
    Otherwise each deleted object would leave its timer behind, for days if that was its delay.
    """

    def __init__(self, rate_limiter: RateLimiter[str], *, name: str, clock: Clock | None) -> None:
        # Guarded by the queue's lock. Set first, since a scrape can come at any time after that.
        # `_offered` has the priority of each key that was offered, but not started.
        self._offered: dict[str, int] = {}
        self._woken: set[str] = set()  # keys that were woken while a worker was looking at them
        self.closed = Cancel()
        """Set by `shutdown`."""
        super().__init__(rate_limiter, name=name, clock=clock)

    def shutdown(self, drain: bool = False, *, timeout: float | None = None) -> None:
        check_timeout("timeout", timeout)
        if not self.is_shut_down:
            super().shutdown()
        self.closed.cancel()  # before a drain, which may take long
        super().shutdown(drain, timeout=timeout)

    def around_each_add(self, adding: Callable[[str], AbstractContextManager[None]]) -> None:
        """From now on, run each add inside the context manager `adding(key)`.

        This replaces the methods on the instance, so that queues without it pay nothing.
        """
        add, add_after = self.add, self.add_after

        def checked_add(item: str, priority: int = 0) -> None:
            with adding(item):
                add(item, priority)

        def checked_add_after(item: str, delay: float, priority: int = 0) -> None:
            with adding(item):
                add_after(item, delay, priority)

        self.add, self.add_after = checked_add, checked_add_after  # type: ignore[method-assign]

    def offer(self) -> str:
        """Like `get`, but the key does not count as being worked on yet."""
        with self._lock:
            self._await_item_locked(None)
            key, priority = self._waiting.pop()
            self._held[key] = self._offered[key] = priority
            return key

    def start(self, key: str) -> None:
        """Begin the work on an offered key. Call `done` afterwards."""
        with self._lock:
            self._held[key] = self._offered.pop(key)
            self._woken.discard(key)
            self._cancel_timer_locked(key)
            if self._metrics:
                self._metrics.taken(key)

    def set_aside(self, key: str, until: float) -> None:
        """Put an offered key back, to be offered again at the time `until` at the latest."""
        with self._lock:
            del self._held[key]
            self._cancel_timer_locked(key)
            self._set_timer_locked(key, until, self._offered[key])
            if key in self._woken:
                self._woken.remove(key)
                self.wake(key)
            self._drained.notify_all()

    def wake(self, key: str) -> None:
        """Offer a key again if it was set aside. Unlike an add, this causes no new reconcile."""
        with self._lock:
            if key in self._offered:
                self._add_locked(key, self._offered[key])

    def priority(self, held: str) -> int:
        with self._lock:
            return self._held.get(held, 0)

    def held(self) -> list[str]:
        """The keys that have been started, and are not done."""
        with self._lock:
            return [key for key in self._held if key not in self._offered]

    def _add_locked(self, item: str, priority: int, at: float | None = None) -> None:
        known = self._offered.get(item)
        if known is not None:
            priority = self._offered[item] = max(priority, known)
        if known is None or item in self._waiting.priorities:
            super()._add_locked(item, priority, at)
        elif item in self._held:
            self._woken.add(item)
        else:
            self._waiting.put(item, priority)
            self._available.notify()

    def _take_locked(self) -> str:
        key = super()._take_locked()
        self._offered.pop(key, None)
        self._cancel_timer_locked(key)
        return key

    def _depths(self) -> Counter[int]:
        with self._lock:
            depths, in_line = super()._depths(), self._waiting.priorities
            return depths + Counter(p for key, p in self._offered.items() if key not in in_line)
