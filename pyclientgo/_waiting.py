"""Waiting for the first of several things to happen, without polling them.

Each of the things is a `Cancel`, which can call back. A `Wakeup` is what the waiting thread blocks
on, and what the callbacks wake. To wait for a `threading.Event` in the same way, pass it to
`as_cancel`.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import Context

from pyclientgo._cancel import Cancel

# Python runs signal handlers on the main thread only. If the system delivers a signal to another
# thread, the handler has to wait until the main thread wakes up by itself.
_LONGEST_MAIN_THREAD_WAIT = 0.25
_RELAY_PERIOD = 0.1


class Wakeup:
    """Lets one thread wait for a condition. Whoever may have made it true calls `wake`."""

    def __init__(self) -> None:
        # Released to wake the waiter. Unlike `Event.set`, that is safe in a signal handler.
        self._lock = threading.Lock()

    def wake(self) -> None:
        """Make the waiter test its condition again, even if it is not asleep yet. Never blocks."""
        with suppress(RuntimeError):  # a wake-up is pending already
            self._lock.release()

    def wait_for(
        self, condition: Callable[[], object], timeout: float | None, *, poll: float | None = None
    ) -> bool:
        """Block until `condition` is true. Returns False if `timeout` real seconds pass first.

        Pass `poll`, in seconds, only for a condition that can turn true with no call to `wake`.
        """
        longest = poll or threading.TIMEOUT_MAX
        if threading.current_thread() is threading.main_thread():
            longest = min(longest, _LONGEST_MAIN_THREAD_WAIT)
        began = time.monotonic()
        while not condition():
            left = longest if timeout is None else timeout - (time.monotonic() - began)
            if left <= 0:
                return False
            self._lock.acquire(timeout=min(left, longest))
        return True


def wait_for_any(*flags: Cancel, timeout: float | None = None) -> bool:
    """Block until one of `flags` is set. Returns False if `timeout` real seconds pass first."""
    wakeup = Wakeup()
    with ExitStack() as subscriptions:
        for flag in flags:
            subscriptions.enter_context(flag.calling(wakeup.wake))
        return wakeup.wait_for(lambda: any(flag.cancelled for flag in flags), timeout)


class StopEvent(threading.Event):
    """The `threading.Event` that the library passes to users' functions, to ask them to return.

    Such a function often passes it back to us, as in `controller.run(stop)`. This event has a
    `Cancel` of its own, so `as_cancel` needs no thread to follow it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.cancel = Cancel()

    def set(self) -> None:
        super().set()
        self.cancel.cancel()

    def clear(self) -> None:
        if self.cancel.cancelled:  # a Cancel cannot be cleared
            self.cancel = Cancel()
        super().clear()


@contextmanager
def as_cancel(event: threading.Event) -> Iterator[Cancel]:
    """A `Cancel` that is set as soon as `event` is, for the length of the block.

    If waiting on `event` raises, the `Cancel` is set too, and the error is raised as the block
    ends. That can happen with an event that lives in another process.
    """
    if isinstance(event, StopEvent):
        yield event.cancel
        return
    cancel, finished = Cancel(), Cancel()
    failures: list[Exception] = []

    def relay() -> None:
        # A plain Event cannot call back, and nothing else can end a wait on it. The timeout only
        # lets this thread end with the block: it does not delay noticing the event.
        try:
            while not event.wait(_RELAY_PERIOD):
                if finished.cancelled:
                    return
        except Exception as error:
            failures.append(error)
        cancel.cancel()

    thread = threading.Thread(
        target=Context().run, args=[relay], name="pyclientgo-stop", daemon=True
    )
    thread.start()
    try:
        yield cancel
    finally:
        finished.cancel()
        thread.join()
    if failures:
        raise failures[0]
