"""A one-way signal that interrupts sleeps and blocked sockets."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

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
        self._changed = threading.Condition(threading.RLock())
        self._callbacks: dict[object, Callable[[], object]] = {}
        self.cancelled = False
        on_fork(self, Cancel._forget_callbacks)

    def cancel(self) -> None:
        with self._changed:
            if self.cancelled:
                return
            self.cancelled = True
            self._changed.notify_all()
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
        with self._changed:
            while not self.cancelled and clock.monotonic() < deadline:
                clock.wait_until(self._changed, deadline)
            return not self.cancelled

    @contextmanager
    def calling(self, callback: Callable[[], object]) -> Iterator[None]:
        """Call `callback`, which must not block, if cancelled before the block ends."""
        ticket = object()
        with self._changed:
            self._callbacks[ticket] = callback
            if self.cancelled:
                callback()
        try:
            yield
        finally:
            with self._changed:
                self._callbacks.pop(ticket, None)

    def _forget_callbacks(self) -> None:
        """They would interrupt the parent's calls."""
        self._callbacks.clear()


ambient: ContextVar[Cancel | None] = ContextVar("pyclientgo_cancel", default=None)
"""Also interrupts every client call in this context. It fences off a leader that lost its Lease."""
