"""A flag that interrupts sleeps, waits and blocked sockets when it is set."""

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
    """A flag that is set once, from any thread or from a signal handler, and is never cleared.

    Unlike `threading.Event` it can call back, so a thread can wait for it and for something else at
    once: see `calling`, and `_waiting.py`.

    It also holds a request's `deadline`, on the monotonic clock. The flag is not set when the
    deadline passes. Instead, code that blocks limits its waits to `time_left`.
    """

    before_send: Callable[[], None] | None = None
    """A backend calls this just before it sends each attempt at the request. It may raise."""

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
        """Raise `Stopped` if the flag is set."""
        if self.cancelled:
            raise Stopped("the call was interrupted: its client was closed or its owner stopped")

    def time_left(self) -> float:
        return self.deadline - time.monotonic()

    def sleep(self, seconds: float, clock: Clock | None = None) -> bool:
        """Wait for `seconds`. Returns False if the flag is set first."""
        clock = clock or _REAL_CLOCK
        deadline = clock.monotonic() + seconds
        changed = threading.Condition(self._lock)
        with changed, self.calling(changed.notify):
            while not self.cancelled and clock.monotonic() < deadline:
                clock.wait_until(changed, deadline)
            return not self.cancelled

    def calling(self, callback: Callable[[], object]) -> "Subscription":
        """Call `callback` when the flag is set, or now if it is set already.

        The callback runs under this flag's lock, on the thread that sets the flag, so it must not
        block. Closing the returned subscription removes the callback, and so does a fork.
        """
        subscription = Subscription(self._lock, self._callbacks)
        with self._lock:
            self._callbacks[subscription] = callback
            if self.cancelled:
                callback()
        return subscription

    def _forget_callbacks(self) -> None:
        """In a forked child, the callbacks would shut down sockets that the parent is using."""
        self._callbacks.clear()


class Subscription:
    """A callback's place on a `Cancel`. Leaving its `with` block closes it.

    Once it is closed, the callback is not running and will not run.
    """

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
    """A `Cancel` that is set as soon as one of `signals` is, until its `with` block ends.

    Entering the block raises `Stopped` if one of them is set already.
    """

    def __init__(self, deadline: float, *signals: Cancel | None) -> None:
        super().__init__(deadline)
        self._signals = signals
        self._subscriptions = [s.calling(self.cancel) for s in signals if s is not None]

    def check(self) -> None:
        if self.cancelled:
            for signal in filter(None, self._signals):
                signal.check()  # a subclass may raise a more specific error
            super().check()

    def __enter__(self) -> Self:
        if self.cancelled:
            self.__exit__()
            self.check()
        return self

    def __exit__(self, *exc_info: object) -> None:
        # `before_send` refers to this object. Only the garbage collector could free that cycle.
        self.before_send = None
        for subscription in self._subscriptions:
            subscription.close()


ambient: ContextVar[Cancel | None] = ContextVar("pyclientgo_cancel", default=None)
"""Setting the `Cancel` in this variable interrupts every client call in the context.

That is how the work of a leader that has lost its Lease is stopped.
"""
