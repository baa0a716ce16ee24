"""A one-way signal that interrupts sleeps and blocked sockets."""

import math
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Self

from pyclientgo._fork import on_fork
from pyclientgo.clock import Clock
from pyclientgo.errors import Stopped

_REAL_CLOCK = Clock()


class Cancel:
    """Set once, from any thread or from a signal handler.

    It also carries a request's `deadline`, on the monotonic clock. Passing that does not set it:
    code that blocks limits its waits to `time_left`.
    """

    before_send: Callable[[], None] | None = None
    """A backend calls it just before each attempt at the request goes out. It may raise."""

    def __init__(self, deadline: float = math.inf) -> None:
        self.deadline = deadline
        # Guards the two fields below. Re-entrant, as a signal handler may interrupt its holder.
        self._lock = threading.RLock()
        self._callbacks: dict[Subscription, Callable[[], object]] = {}
        self.cancelled = False
        on_fork(self, Cancel._forget_callbacks)

    def cancel(self) -> None:
        with self._lock:
            if self.cancelled:
                return
            self.cancelled = True
            for callback in tuple(self._callbacks.values()):
                callback()

    def check(self) -> None:
        if self.cancelled:
            raise Stopped("the call was interrupted: its client was closed or its owner stopped")

    def time_left(self) -> float:
        return self.deadline - time.monotonic()

    def sleep(self, seconds: float, clock: Clock | None = None) -> bool:
        """Wait for `seconds`. False means that the wait was cancelled."""
        clock = clock or _REAL_CLOCK
        deadline = clock.monotonic() + seconds
        changed = threading.Condition(self._lock)
        with changed, self.calling(changed.notify):
            while not self.cancelled and clock.monotonic() < deadline:
                clock.wait_until(changed, deadline)
            return not self.cancelled

    def calling(self, callback: Callable[[], object]) -> "Subscription":
        """Call `callback`, which must not block, if cancelled before the subscription is closed."""
        subscription = Subscription(self._lock, self._callbacks)
        with self._lock:
            self._callbacks[subscription] = callback
            if self.cancelled:
                callback()
        return subscription

    def _forget_callbacks(self) -> None:
        """They would interrupt the parent's calls."""
        self._callbacks.clear()


class Subscription:
    """A `with` block closes it. From then on, its callback is not running and will not run."""

    __slots__ = ("_callbacks", "_lock")

    def __init__(self, lock: "threading.RLock", callbacks: dict["Subscription", Any]) -> None:
        self._lock = lock
        self._callbacks = callbacks

    def close(self, *exc_info: object) -> None:
        with self._lock:
            self._callbacks.pop(self, None)

    def __enter__(self) -> None:
        pass

    __exit__ = close


class AnyOf(Cancel):
    """Inside a `with` block, it is set as soon as one of `signals` is. Entering checks it."""

    def __init__(self, deadline: float, *signals: Cancel | None) -> None:
        super().__init__(deadline)
        self._signals = signals
        self._subscriptions = [s.calling(self.cancel) for s in signals if s is not None]

    def check(self) -> None:
        if self.cancelled:
            for signal in filter(None, self._signals):
                signal.check()  # it may know more of the cause
            super().check()

    def __enter__(self) -> Self:
        if self.cancelled:
            self.__exit__()
            self.check()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.before_send = None  # it leads back here, and only a collection would free that circle
        for subscription in self._subscriptions:
            subscription.close()


ambient: ContextVar[Cancel | None] = ContextVar("pyclientgo_cancel", default=None)
"""Also interrupts every client call in this context. It fences off a leader that lost its Lease."""
