"""The loop that takes keys from a queue and reconciles them."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeAlias

from pyclientgo._cancel import ambient
from pyclientgo._checks import (
    check_clock,
    check_count,
    check_function,
    check_name,
    check_seconds,
    check_timeout,
)
from pyclientgo.clock import Clock
from pyclientgo.controller._bridge import Bridge, current_bridge
from pyclientgo.controller._meter import Meter
from pyclientgo.controller._predicates import Predicate
from pyclientgo.controller._sources import Keys, OwnerKeys, Source, Watchable
from pyclientgo.errors import (
    AlreadyExists,
    Conflict,
    Error,
    ShutDown,
    Stopped,
    TerminalError,
    WaitTimeout,
)
from pyclientgo.informers import Registration, SharedInformer
from pyclientgo.workqueue import ExponentialRateLimiter, RateLimiter, RateLimitingQueue

_log = logging.getLogger("pyclientgo.controller")

_SYNC_POLL = 0.05
_STOP_POLL = 0.5  # never delays a stop; only noticing that someone shut the queue down
_START_RETRY = 2
_QUIET_CONFLICTS = 5
_FALLBACK_DELAY = 10


@dataclass(frozen=True)
class Requeue:
    """Return it to reconcile the key again in `after` seconds, or else after the limiter's delay.

    A change that comes first is reconciled at once, and that reconcile's result replaces this one.
    """

    after: float | None = None

    def __post_init__(self) -> None:
        if self.after is not None:
            check_seconds("after", self.after)


Reconcile: TypeAlias = Callable[[str], Requeue | Awaitable[Requeue | None] | None]
OnGiveUp: TypeAlias = Callable[[str, Exception], object]


class _KeyQueue(RateLimitingQueue[str]):
    """Drops a key's timer when the key is taken, since that reconcile decides on the next.

    Otherwise each deleted object would leave its timer behind, for days if that was its delay.
    """

    def _take_locked(self) -> str:
        key = super()._take_locked()
        self._cancel_timer_locked(key)
        return key

    def priority(self, held: str) -> int:
        with self._lock:
            return self._held.get(held, 0)

    def held(self) -> list[str]:
        with self._lock:
            return list(self._held)


class Controller:
    """Calls `reconcile(key)` whenever something that it watches changes.

    Up to `workers` keys are reconciled at once, and never one key twice at once. `reconcile` may
    be a coroutine function. It returns None when done, or a `Requeue`. If it raises, the key is
    retried after the delay of `rate_limiter`, by default 5 ms doubling up to 1000 s.

    A `TerminalError`, or a failure after `max_retries` retries in a row, ends the retries and calls
    `on_give_up(key, error)`. The key's next change is reconciled as usual.
    """

    def __init__(
        self,
        name: str,
        reconcile: Reconcile,
        *,
        workers: int = 1,
        max_retries: int | None = None,
        on_give_up: OnGiveUp | None = None,
        rate_limiter: RateLimiter[str] | None = None,
        sync_timeout: float | None = 120,
        clock: Clock | None = None,
    ) -> None:
        self._name = check_name(name)
        check_function("reconcile", reconcile, takes=("key",), allow_async=True)
        if on_give_up is not None:
            check_function("on_give_up", on_give_up, takes=("key", "error"), allow_async=True)
        if max_retries is not None:
            check_count("max_retries", max_retries, minimum=0)
        if rate_limiter is None:
            rate_limiter = ExponentialRateLimiter(base=0.005, cap=1000)
        self._reconcile = reconcile
        self._workers = check_count("workers", workers, minimum=1)
        self._max_retries = max_retries
        self._on_give_up = on_give_up
        self._sync_timeout = check_timeout("sync_timeout", sync_timeout)
        self._clock = check_clock(clock)
        self._queue = _KeyQueue(rate_limiter, name=name, clock=clock)
        self._meter = Meter(name)

        self._lock = threading.Lock()  # guards the fields below
        self._started = False
        self._sources: list[Source] = []  # those given before the start
        self._registrations: list[Registration] | None = None  # a list while running
        self._failures: dict[str, int] = {}  # in a row; not every limiter counts them

    @property
    def name(self) -> str:
        return self._name

    @property
    def queue(self) -> RateLimitingQueue[str]:
        """For keys from outside the cluster. Starting a reconcile cancels that key's timer."""
        return self._queue

    def watch(
        self,
        informer: SharedInformer[Any],
        keys: Keys | None = None,
        when: Predicate | None = None,
        *,
        resync: float | None = None,
    ) -> Self:
        """Reconcile each changed object's own key, or else the keys that `keys(obj)` gives.

        On an update, `keys` is asked about both the old and the new object. `when(old, new)`
        filters changes. `resync` overrides the informer's period. A watch that is added while the
        controller runs does not hold up the workers until it has synced.
        """
        source = Source(informer, self._queue, keys, when, resync)
        with self._lock:
            if not self._started:
                self._sources.append(source)
                return self
        source.prepare()
        self._attach(source)
        return self

    def owns(
        self,
        informer: SharedInformer[Any],
        owner: Watchable,
        when: Predicate | None = None,
        *,
        controller_only: bool = True,
    ) -> Self:
        """Reconcile a changed child's controlling owner, if that is of the kind `owner`.

        With `controller_only` false, every owner of that kind is reconciled.
        """
        return self.watch(informer, OwnerKeys(owner, controller_only), when)

    def run(self, stop: threading.Event) -> None:
        """Wait for the informers to sync, then work until `stop` is set. It runs only once.

        Starting the informers is up to the caller. Reconciles in hand finish before this returns,
        and no others start. Raises `WaitTimeout` if syncing takes more than `sync_timeout` real
        seconds.
        """
        if not callable(getattr(stop, "is_set", None)) or isinstance(stop, asyncio.Event):
            raise TypeError(f"stop must be a threading.Event, not {stop!r}")
        with self._lock:
            if self._started:
                raise RuntimeError(f"the controller {self._name!r} has already run")
            self._started = True
            self._registrations = []
        try:
            if self._connect(stop):
                self._run_workers(stop)
        finally:
            self._queue.shutdown()
            self._disconnect()

    def _connect(self, stop: threading.Event) -> bool:
        # Handlers join only now: a standby replica's queue would collect every key it ever saw,
        # and `keys` functions may read the other caches, so those are filled first.
        began = time.monotonic()

        def complete(steps: Iterable[Callable[[], object]]) -> bool:
            return all(self._persist(step, stop, began) for step in steps)

        return (
            complete(partial(s.informer.wait_for_sync, _SYNC_POLL) for s in self._sources)
            and complete(source.prepare for source in self._sources)
            and complete(partial(r.wait_for_sync, _SYNC_POLL) for r in self._attach(*self._sources))
        )

    def _persist(self, step: Callable[[], object], stop: threading.Event, began: float) -> bool:
        """Repeat a step of the start until it works. False if a stop came first."""
        while not stop.is_set():
            try:
                step()
                return True
            except Stopped:
                if not stop.is_set():
                    raise
            except Error as error:
                limit = self._sync_timeout
                if limit is not None and time.monotonic() - began >= limit:
                    why = str(error).removeprefix(f"not synced after {_SYNC_POLL} s: ")
                    raise WaitTimeout(
                        f"the controller {self._name!r} could not start within {limit:g} s, "
                        f"waiting for: {why}"
                    ) from error
                if not isinstance(error, WaitTimeout):
                    _log.warning("%s: cannot start yet: %s", self._name, error)
                    stop.wait(_START_RETRY if limit is None else min(_START_RETRY, limit))
        return False

    def _attach(self, *sources: Source) -> list[Registration]:
        with self._lock:
            if self._registrations is None:
                return []
            for source in sources:
                self._registrations.append(source.connect())
            return list(self._registrations)

    def _disconnect(self) -> None:
        with self._lock:
            registrations, self._registrations = self._registrations or [], None
        for registration in registrations:
            registration.remove(wait=True)

    def _run_workers(self, stop: threading.Event) -> None:
        with ExitStack() as stack:
            bridge = current_bridge.get()
            if bridge is None:
                bridge = Bridge()
                stack.callback(bridge.close)
            stack.enter_context(self._meter.running(self._workers, lambda: len(self._queue.held())))
            try:
                for number in range(self._workers):
                    # A daemon, so that a stuck reconcile cannot keep a deposed leader alive.
                    worker = threading.Thread(
                        target=copy_context().run,
                        args=(self._work, stop, bridge),
                        name=f"pyclientgo-worker-{self._name}-{number}",
                        daemon=True,
                    )
                    worker.start()
                    stack.callback(worker.join)
                _log.info("%s: started %d workers", self._name, self._workers)
                while not stop.wait(_STOP_POLL) and not self._queue.is_shut_down:
                    pass
            finally:
                self._queue.shutdown()
                if held := self._queue.held():
                    _log.info("%s: stopping once it has reconciled %s", self._name, held)

    def _work(self, stop: threading.Event, bridge: Bridge) -> None:
        while True:
            try:
                key = self._queue.get()
            except ShutDown:
                return
            try:
                if stop.is_set() or self._queue.is_shut_down:
                    return
                self._process(key, bridge)
            except Exception:
                # It must cost us neither the worker nor the key.
                _log.exception("%s: the rate limiter failed for %s", self._name, key)
                self._queue.add_after(key, _FALLBACK_DELAY)
            finally:
                self._queue.done(key)

    def _process(self, key: str, bridge: Bridge) -> None:
        began = self._clock.monotonic()
        try:
            result = bridge.result(self._reconcile(key))
            if result is not None and not isinstance(result, Requeue):
                raise TypeError(
                    f"reconcile must return None or a Requeue, not {type(result).__name__}"
                )
        except BaseException as error:
            if _was_interrupted(error, bridge):
                _log.info("%s: the reconcile of %s was interrupted by the stop", self._name, key)
            else:
                self._meter.raised(error, self._clock.monotonic() - began)
                self._failed(key, _as_exception(error), bridge)
        else:
            seconds = self._clock.monotonic() - began
            self._meter.returned(self._succeeded(key, result), seconds)

    def _succeeded(self, key: str, result: Requeue | None) -> str:
        with self._lock:
            self._failures.pop(key, None)
        if result is not None and result.after is None:
            self._queue.add_rate_limited(key, self._queue.priority(key))
            return "requeue"
        self._queue.forget(key)
        if result is None or result.after is None:
            return "success"
        self._queue.add_after(key, result.after, self._queue.priority(key))
        return "requeue_after"

    def _failed(self, key: str, error: Exception, bridge: Bridge) -> None:
        terminal = isinstance(error, TerminalError)
        with self._lock:
            attempt = self._failures.pop(key, 0) + 1
            retry = not terminal and (self._max_retries is None or attempt <= self._max_retries)
            if retry:
                self._failures[key] = attempt
        if retry:
            # A write that loses to a newer one is what a cache that lags looks like.
            routine = isinstance(error, Conflict | AlreadyExists) and attempt <= _QUIET_CONFLICTS
            _log.log(
                logging.INFO if routine else logging.ERROR,
                "%s: attempt %d at %s failed and will be retried: %s",
                *(self._name, attempt, key, error),
                exc_info=None if routine else error,
            )
            self._queue.add_rate_limited(key, self._queue.priority(key))
            return
        _log.error(
            "%s: gave up on %s at attempt %d: %s", self._name, key, attempt, error, exc_info=error
        )
        if not terminal:
            self._queue.forget(key)
        if self._on_give_up is not None:
            try:
                bridge.result(self._on_give_up(key, error))
            except BaseException as failure:
                if not _was_interrupted(failure, bridge):
                    _log.exception("%s: on_give_up failed for %s", self._name, key)


def _was_interrupted(error: BaseException, bridge: Bridge) -> bool:
    if isinstance(error, Stopped):
        fence = ambient.get()
        return fence is not None and fence.cancelled
    return isinstance(error, asyncio.CancelledError) and bridge.cancelled


def _as_exception(error: BaseException) -> Exception:
    """SystemExit and its like would end only the worker, silently. They count as failures."""
    if isinstance(error, Exception):
        return error
    wrapped = RuntimeError(f"reconcile raised {error!r}")
    wrapped.__cause__ = error
    return wrapped
