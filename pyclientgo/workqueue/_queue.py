"""The queue that hands each item to one worker at a time."""

import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from pyclientgo._checks import check_clock, check_count, check_name, check_timeout
from pyclientgo.clock import Clock
from pyclientgo.errors import ShutDown, WaitTimeout
from pyclientgo.workqueue._levels import Levels
from pyclientgo.workqueue._metrics import QueueMetrics

T = TypeVar("T", bound=Hashable)

_MAIN_THREAD_NAP = 0.1


class _Condition(threading.Condition):
    """A condition on which the main thread sleeps for only a short time before it checks again.

    Signal handlers run on the main thread, between any two of its steps. If a handler notifies
    after the waiter has checked its predicate but before it sleeps, the notification is lost. Short
    sleeps also let Ctrl-C through if the system delivers it to another thread, or cannot interrupt
    a lock.
    """

    def wait(self, timeout: float | None = None) -> bool:
        if threading.current_thread() is threading.main_thread():
            timeout = _MAIN_THREAD_NAP if timeout is None else min(timeout, _MAIN_THREAD_NAP)
        return super().wait(timeout)


class Queue(Generic[T]):
    """A thread-safe queue of hashable items, without duplicates.

    An item is *waiting* from `add` to `get`, and *held* from `get` to `done`. Higher priorities
    come out first, and equal ones in order of arrival. A held item is never handed to a second
    worker. If it is added while it is held, however often, it goes back into the queue once, at
    `done`.

    A queue with a `name` reports metrics. Timeouts are measured on `clock`.
    """

    def __init__(self, *, name: str | None = None, clock: Clock | None = None) -> None:
        self._clock = check_clock(clock)
        self._name = None if name is None else check_name(name)
        # Guards every field below. Re-entrant, so that a signal handler can call `shutdown` while
        # its thread is inside another method; `shutdown` therefore touches no container.
        self._lock = threading.RLock()
        self._available = _Condition(self._lock)  # threads in `get` wait here
        self._drained = _Condition(self._lock)
        self._waiting = Levels[T]()  # never has a held item
        self._held: dict[T, int] = {}  # with the priority at which each was taken
        self._again: dict[T, int] = {}  # held items that were added meanwhile, with their priority
        self._shut_down_at: float | None = None
        self._plain_shutdowns = 0  # calls without `drain`; each ends the waits for a drain
        self._metrics: QueueMetrics | None = None
        if name is not None:
            self._metrics = QueueMetrics(name, self._clock, self._lock, self._depths)
            self._metrics.publish_while_alive(self)

    @property
    def name(self) -> str | None:
        return self._name

    @property
    def is_shut_down(self) -> bool:
        return self._shut_down_at is not None

    def __len__(self) -> int:
        """The number of items that `get` could hand out now."""
        with self._lock:
            self._catch_up_locked()
            return len(self._waiting.priorities)

    def add(self, item: T, priority: int = 0) -> None:
        """Mark `item` as needing work. Never blocks, and is ignored after `shutdown`.

        An item that is already waiting keeps its place. But if `priority` is higher than the one it
        has, it moves to the end of the items with the new priority.
        """
        if type(priority) is not int:
            check_count("priority", priority)
        with self._lock:
            if self._shut_down_at is None:
                self._catch_up_locked()
                self._add_locked(item, priority)

    def get(self, timeout: float | None = None) -> T:
        """Take the next item, waiting for one if need be. Call `done` with it afterwards.

        Raises `ShutDown` once the queue is shut down and empty, and `WaitTimeout` after `timeout`.
        """
        if timeout is not None:
            timeout = check_timeout("timeout", timeout)
        with self._lock:
            self._catch_up_locked()
            if not self._waiting.priorities:
                self._await_item_locked(timeout)
            return self._take_locked()

    def done(self, item: T) -> None:
        """Release a held item. It has no effect on one that is not held."""
        with self._lock:
            self._catch_up_locked()
            if self._held.pop(item, None) is None:
                return
            priority = self._again.pop(item, None)
            if priority is not None:
                self._waiting.put(item, priority)
                self._available.notify()
            elif self._shut_down_at is not None:
                self._drained.notify_all()
            if self._metrics:
                self._metrics.finished(item)

    @contextmanager
    def processing(self, timeout: float | None = None) -> Iterator[T]:
        """`get` on entering the block and `done` on leaving it, however it is left."""
        item = self.get(timeout)
        try:
            yield item
        finally:
            self.done(item)

    def shutdown(self, drain: bool = False, *, timeout: float | None = None) -> None:
        """Ignore further adds and wake every thread in `get`. Waiting items still come out.

        Without `drain` it returns at once, and is safe in a signal handler. With `drain` it blocks
        until no item is waiting or held, so other threads must keep working. A later call without
        `drain` ends that wait early. So does `timeout`, by raising `WaitTimeout`.
        """
        timeout = check_timeout("timeout", timeout)
        with self._lock:
            if self._shut_down_at is None:
                self._shut_down_at = self._clock.monotonic()
            self._available.notify_all()
            if drain:
                self._await_drain_locked(timeout)
            else:
                self._plain_shutdowns += 1
                self._drained.notify_all()

    def _catch_up_locked(self) -> float | None:
        """Add the delayed items that are due. Returns when the next one is due, if there is one."""
        return None

    def _add_locked(self, item: T, priority: int, at: float | None = None) -> None:
        if item in self._held:
            known = self._again.get(item)
            self._again[item] = priority if known is None else max(priority, known)
            if known is not None:
                return
        elif (known := self._waiting.priorities.get(item)) is not None:
            if priority > known:
                self._waiting.remove(item)
                self._waiting.put(item, priority)
            return
        else:
            self._waiting.put(item, priority)
            self._available.notify()
        if self._metrics:
            self._metrics.added(item, at)

    def _take_locked(self) -> T:
        item, priority = self._waiting.pop()
        self._held[item] = priority
        if self._metrics:
            self._metrics.taken(item)
        return item

    def _await_item_locked(self, timeout: float | None) -> None:
        deadline = None if timeout is None else self._clock.monotonic() + timeout
        due = None
        try:
            while True:
                due = self._catch_up_locked()
                if self._waiting.priorities:
                    return
                if self._shut_down_at is not None:
                    raise ShutDown(f"{self._title} is shut down")
                if deadline is not None and self._clock.monotonic() >= deadline:
                    raise WaitTimeout(f"{self._title} had no item within {timeout} s")
                wake = min((time for time in (due, deadline) if time is not None), default=None)
                self._clock.wait_until(self._available, wake)
        except BaseException:
            self._available.notify()  # pass on a wake-up that was meant for this thread
            raise
        finally:
            if due is not None:
                # The timers have no thread of their own. This thread may be the only one that was
                # sleeping until the next timer, so wake another to take that over.
                self._available.notify()

    def _await_drain_locked(self, timeout: float | None) -> None:
        deadline = None if timeout is None else self._clock.monotonic() + timeout
        releases = self._plain_shutdowns
        self._catch_up_locked()
        while (self._waiting.priorities or self._held) and releases == self._plain_shutdowns:
            if deadline is not None and self._clock.monotonic() >= deadline:
                raise WaitTimeout(
                    f"{self._title} still has {len(self._waiting.priorities)} waiting and "
                    f"{len(self._held)} held items after {timeout} s"
                )
            self._clock.wait_until(self._drained, deadline)

    def _depths(self) -> Counter[int]:
        with self._lock:
            self._catch_up_locked()
            return Counter(self._waiting.sizes()) + Counter(self._again.values())

    @property
    def _title(self) -> str:
        return "the queue" if self._name is None else f"the queue {self._name!r}"
