"""One handler, and the thread that calls it."""

import inspect
import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any, final

from pyclientgo._cancel import Cancel
from pyclientgo._checks import check_timeout
from pyclientgo._reporter import Reporter
from pyclientgo._waiting import wait_for_any
from pyclientgo.clock import Clock
from pyclientgo.errors import Stopped, WaitTimeout
from pyclientgo.informers._cache import Cache
from pyclientgo.informers._gil import GilShare
from pyclientgo.informers._health import log
from pyclientgo.informers._inbox import Change, Inbox
from pyclientgo.informers._threads import join_all, make_thread
from pyclientgo.objects import Object

_MIN_RESYNC = 1.0

USE_EVENTS = "use a plain def, or `async for event in informer.events()`"


@final
class Registration:
    """What `SharedInformer.add_handler` returns. Use it to wait for the handler or remove it."""

    def __init__(
        self,
        name: str,
        cache: Cache,
        clock: Clock,
        resync: float,
        on_add: Callable[[Object[Any]], object] | None,
        on_update: Callable[[Object[Any], Object[Any]], object] | None,
        on_delete: Callable[[Object[Any]], object] | None,
    ) -> None:
        self._cache = cache
        self._clock = clock
        self._period = max(resync, _MIN_RESYNC) if resync and on_update is not None else None
        self._on_add, self._on_update, self._on_delete = on_add, on_update, on_delete
        self._reporter = Reporter(log, clock)
        self._wakeups: SimpleQueue[None] = SimpleQueue()  # far cheaper than a Condition
        self._timer = threading.Condition()  # what a clock can wait on, between resyncs
        wake = partial(self._wakeups.put, None) if self._period is None else self._interrupt_timer
        self._inbox = Inbox(name, wake, wants_resync=self._period is not None)
        self._thread = make_thread("pyclientgo-handler", self._run)
        self._resync_at: float | None = None

    @property
    def has_synced(self) -> bool:
        """Whether the informer has synced, and this handler has returned from every initial add."""
        return self._inbox.has_synced

    @property
    def backlog(self) -> int:
        """The number of changes that wait for this handler."""
        return len(self._inbox)

    def wait_for_sync(self, timeout: float | None = None) -> None:
        """Block until `has_synced`. Raises `WaitTimeout`, or `Stopped` if that cannot happen."""
        inbox, timeout = self._inbox, check_timeout("timeout", timeout)
        wait_for_any(inbox.end_of_sync, timeout=timeout)
        if inbox.has_synced:
            return
        if inbox.closed:
            raise Stopped(f"{inbox.name} was stopped before it synced")
        why = f"{self.backlog} changes wait" if self._cache.has_synced else "nor has its informer"
        raise WaitTimeout(f"{inbox.name} has not synced after {timeout} s: {why}")

    def flush(self, timeout: float | None = None) -> None:
        """Block until the handler has returned from every change that the cache shows by now.

        Use it when the handler keeps state of its own, such as the last states of deleted objects.
        Read the cache, call `flush`, and then read that state: it is at least as new as the cache
        was. Raises `WaitTimeout`, or `Stopped` if the handler has been removed.
        """
        inbox, timeout = self._inbox, check_timeout("timeout", timeout)
        if threading.current_thread() is self._thread:
            raise RuntimeError(f"{inbox.name} cannot flush itself: it would wait for ever")
        with self._cache.lock:
            pass  # a change shows in the store a moment before it is in the inbox
        if inbox.flush(timeout):
            return
        if inbox.closed:
            raise Stopped(f"{inbox.name} has been stopped")
        raise WaitTimeout(f"{inbox.name} has not caught up after {timeout} s")

    def remove(self, *, wait: bool = False) -> None:
        """Drop the backlog and make no more calls. It can be repeated, and called by the handler.

        With `wait`, a call that is running on another thread has ended when this returns.
        """
        self._inbox.close()
        if wait:
            join_all([self._thread], None)

    def _start(self) -> None:
        self._schedule_resync()
        self._thread.start()

    def _schedule_resync(self) -> None:
        if self._period is not None:
            self._resync_at = self._clock.monotonic() + self._period

    def _run(self) -> None:
        inbox, gil = self._inbox, GilShare()
        while True:
            if (change := inbox.take()) is not None:
                self._deliver(change)
                if (change := inbox.take()) is not None:
                    self._deliver_backlog(change, gil)
            if inbox.closed:
                gil.close()
                return self._reporter.flush()
            if self._resync_at is None:
                self._wakeups.get()
            elif self._clock.monotonic() >= self._resync_at:
                # Resync only when the inbox is empty, so that resyncs cannot pile up for a slow
                # handler.
                self._schedule_resync()
                self._cache.resync(inbox)
            else:
                with self._timer:
                    if not inbox.closed and not len(inbox):
                        self._clock.wait_until(self._timer, self._resync_at)

    def _deliver_backlog(self, change: Change | None, gil: GilShare) -> None:
        while change is not None:
            gil.busy()
            self._deliver(change)
            change = self._inbox.take()
        gil.idle()

    def _interrupt_timer(self) -> None:
        with self._timer:
            self._timer.notify()

    def _deliver(self, change: Change) -> None:
        old, new, from_list = change.old, change.new, change.from_list
        result = None
        try:
            if old is not None and new is not None:
                if self._on_update is not None:
                    result = self._on_update(Object(old), Object(new))
            elif new is not None:
                if self._on_add is not None:
                    result = self._on_add(Object(new, from_list))
            elif old is not None and self._on_delete is not None:
                result = self._on_delete(Object(old, False, from_list))
            if result is not None and inspect.iscoroutine(result):
                result.close()
                raise TypeError(f"a handler returned a coroutine that nothing awaits: {USE_EVENTS}")
        except BaseException as error:  # SystemExit too, which would end only this thread
            record = new or old
            self._reporter.raised(self._inbox.name, record and record.key, error)


def end_of_sync(registration: Registration) -> Cancel:
    """A flag that is set once the handler has synced, or has been removed and so never will."""
    return registration._inbox.end_of_sync
