"""The loop that takes keys from a queue and reconciles them."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from contextvars import copy_context
from typing import Any, Self, TypeAlias, TypeVar

from pyclientgo._cancel import Cancel
from pyclientgo._checks import (
    check_clock,
    check_count,
    check_flag,
    check_function,
    check_name,
    check_timeout,
)
from pyclientgo._waiting import as_cancel, wait_for_any
from pyclientgo.client._internal import journal, role
from pyclientgo.clock import Clock
from pyclientgo.controller._bridge import Bridge
from pyclientgo.controller._host import Host, current_host
from pyclientgo.controller._logging import log, log_scope
from pyclientgo.controller._metrics import ControllerMetrics
from pyclientgo.controller._outcomes import OnGiveUp, Outcomes, Requeue
from pyclientgo.controller._own_writes import OwnWrites
from pyclientgo.controller._predicates import Predicate
from pyclientgo.controller._sharded_keys import ShardedKeys, on_one_replica
from pyclientgo.controller._startup import Startup
from pyclientgo.controller._triggers import Keys, OwnerKeys, Trigger, Watchable
from pyclientgo.errors import ShutDown
from pyclientgo.informers import Registration, SharedInformer
from pyclientgo.informers._internal import InformerCore, core_of
from pyclientgo.workqueue import ExponentialRateLimiter, RateLimiter, RateLimitingQueue
from pyclientgo.workqueue._internal import KeyQueue

T = TypeVar("T")

_FALLBACK_DELAY = 10

Reconcile: TypeAlias = Callable[[str], Requeue | Awaitable[Requeue | None] | None]


class Controller:
    """Calls `reconcile(key)` whenever something that it watches changes.

    Up to `workers` keys are reconciled at once, and never one key twice at once. `reconcile` may be
    a coroutine function. It returns None when done, or a `Requeue`. If it raises, the key is
    retried after the delay of `rate_limiter`, by default 5 ms doubling up to 1000 s.

    A `TerminalError`, or a failure after `max_retries` retries in a row, ends the retries and calls
    `on_give_up(key, error)`. The key's next change is reconciled as usual.

    A reconcile sees the writes that earlier reconciles of its key made. To ensure that, the key
    waits in the queue until the watched informers show those writes. Under a `Manager`, it waits
    for all of the manager's informers. `consistent=False` turns this off.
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
        consistent: bool = True,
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
        self._sync_timeout = check_timeout("sync_timeout", sync_timeout)
        self._clock = check_clock(clock)
        self._queue = KeyQueue(rate_limiter, name=name, clock=clock)
        self._metrics = ControllerMetrics(name)
        self._outcomes = Outcomes(name, self._queue, self._metrics, max_retries)
        if on_give_up is not None:
            self._outcomes.on_give_up.append(on_give_up)
        self._consistent = check_flag("consistent", consistent)
        self._own_writes = OwnWrites(name, self._queue, self._informers, self._metrics, self._clock)
        self._host: Host | None = None  # set by `run`, before there are workers
        self._sharded: ShardedKeys | None = None  # likewise

        self._lock = threading.Lock()  # guards the fields below
        self._started = False
        self._triggers: list[Trigger] = []  # those given before the start
        self._registrations: list[Registration] | None = None  # a list while running
        self._connected: tuple[Trigger, ...] = ()
        self._watched: tuple[SharedInformer[Any], ...] = ()  # replaced whole, and read freely

    @property
    def name(self) -> str:
        return self._name

    @property
    def queue(self) -> RateLimitingQueue[str]:
        """The queue of keys. Add to it to reconcile a key for a cause outside the cluster.

        When a reconcile starts, a pending `add_after` for its key is cancelled.
        """
        return self._queue

    def watch(
        self,
        informer: SharedInformer[T],
        keys: Keys[T] | None = None,
        when: Predicate[T] | None = None,
        *,
        resync: float | None = None,
    ) -> Self:
        """When an object changes, reconcile its key, or else the keys that `keys(obj)` returns.

        On an update, `keys` is called for both the old and the new object. `when(old, new)` filters
        changes. `resync` overrides the informer's period. If a watch is added while the controller
        runs, the workers do not wait for its informer to sync.
        """
        trigger = Trigger(informer, self._queue, keys, when, resync)
        with self._lock:
            self._watched = (*self._watched, informer)
            if not self._started:
                self._triggers.append(trigger)
                return self
        trigger.prepare()
        self._attach(trigger)
        return self

    def owns(
        self,
        informer: SharedInformer[T],
        owner: Watchable,
        when: Predicate[T] | None = None,
        *,
        controller_only: bool = True,
    ) -> Self:
        """Reconcile a changed child's controlling owner, if that is of the kind `owner`.

        With `controller_only` false, every owner of that kind is reconciled.
        """
        return self.watch(informer, OwnerKeys(informer, owner, controller_only), when)

    def run(self, stop: threading.Event) -> None:
        """Wait for the informers to sync, then work until `stop` is set. Call it only once.

        Starting the informers is up to the caller. After `stop` is set, no new reconcile starts,
        and this returns when the running ones have finished. Raises `WaitTimeout` if syncing takes
        more than `sync_timeout` real seconds.
        """
        if not callable(getattr(stop, "is_set", None)) or isinstance(stop, asyncio.Event):
            raise TypeError(f"stop must be a threading.Event, not {stop!r}")
        with self._lock:
            if self._started:
                raise RuntimeError(f"the controller {self._name!r} has already run")
            self._started = True
            self._registrations = []
        self._host = current_host.get()
        with log_scope(self._name), self._following_shards(), as_cancel(stop) as stopping:
            try:
                if self._connect(stop, stopping):
                    self._run_workers(stop, stopping)
            finally:
                self._queue.shutdown()
                self._disconnect()
                self._own_writes.close()

    def _following_shards(self) -> AbstractContextManager[None]:
        if self._host is None or (ownership := self._host.ownership) is None:
            return nullcontext()
        if not ownership.is_around_all_work(role.get()):
            raise on_one_replica(self._name)
        self._sharded = ShardedKeys(self._name, ownership, self._queue, self._connected_triggers)
        return ownership.listening(self._sharded)

    def _connected_triggers(self) -> tuple[Trigger, ...]:
        with self._lock:
            return self._connected

    def _informers(self) -> set[InformerCore]:
        """The informers that a reconcile may read, and that must therefore show its writes."""
        managed = () if self._host is None else self._host.informers
        return set(map(core_of, (*self._watched, *managed)))

    def _connect(self, stop: threading.Event, stopping: Cancel) -> bool:
        """Wait for the caches, then add the handlers. Returns False if a stop came first."""
        # Handlers are added this late for two reasons. On a standby replica, they would fill the
        # queue with every key that ever changed. And `keys` functions may read the other caches.
        start = Startup(self._name, self._sync_timeout, stop, stopping)
        return (
            all(start.wait_for(trigger.informer) for trigger in self._triggers)
            and all(start.retry(trigger.prepare) for trigger in self._triggers)
            and all(start.wait_for(handler) for handler in self._attach(*self._triggers))
        )

    def _attach(self, *triggers: Trigger) -> list[Registration]:
        with self._lock:
            if self._registrations is None:
                return []
            for trigger in triggers:
                feeder = trigger if self._sharded is None else trigger.feeding(self._sharded.add)
                self._registrations.append(feeder.connect())
            self._connected += triggers
            return list(self._registrations)

    def _disconnect(self) -> None:
        with self._lock:
            registrations, self._registrations = self._registrations or [], None
        for registration in registrations:
            registration.remove(wait=True)

    def _run_workers(self, stop: threading.Event, stopping: Cancel) -> None:
        with ExitStack() as stack:
            if self._host is None:
                bridge = Bridge()
                stack.callback(bridge.close)
            else:
                bridge = self._host.bridge
            active, waiting = lambda: len(self._queue.held()), self._own_writes.waiting
            stack.enter_context(self._metrics.running(self._workers, active, waiting))
            try:
                for number in range(self._workers):
                    # A daemon, so that a stuck reconcile cannot keep the process alive after it has
                    # lost the Lease.
                    worker = threading.Thread(
                        target=copy_context().run,
                        args=(self._work, stop, bridge),
                        name=f"pyclientgo-worker-{self._name}-{number}",
                        daemon=True,
                    )
                    worker.start()
                    stack.callback(worker.join)
                log.info("%s: started %d workers", self._name, self._workers)
                wait_for_any(stopping, self._queue.closed)
            finally:
                self._queue.shutdown()
                if held := self._queue.held():
                    log.info("%s: stopping once it has reconciled %s", self._name, held)

    def _work(self, stop: threading.Event, bridge: Bridge) -> None:
        while True:
            try:
                key = self._queue.offer()
            except ShutDown:
                return
            if self._is_stopping(stop):
                self._queue.done(key)
                if stop.is_set():  # it may be cleared again before `run` sees it
                    self._queue.shutdown()
                return
            with log_scope(self._name, key):
                if (until := self._blocked_until(key)) is not None:
                    self._queue.set_aside(key, until)
                elif self._sharded is None:
                    self._queue.start(key)
                    self._process(key, bridge)
                else:
                    self._process_if_owned(key, bridge)

    def _blocked_until(self, key: str) -> float | None:
        try:
            return self._own_writes.blocked_until(key)
        except Exception:
            # Perhaps an object is malformed. That must neither end the worker nor lose the key.
            log.exception("%s: cannot tell whether the writes for %s show", self._name, key)
            self._own_writes.forget(key)
            return None

    def _is_stopping(self, stop: threading.Event) -> bool:
        # A manager first stops the functions that run on every replica, and sets `stop` only then.
        # No new reconcile should start meanwhile.
        draining = self._host is not None and self._host.is_stopping()
        return draining or stop.is_set() or self._queue.is_shut_down

    def _process_if_owned(self, key: str, bridge: Bridge) -> None:
        assert self._sharded is not None
        with self._sharded.working_on(key) as shard_lost:
            if shard_lost is not None:
                self._process(key, bridge.limited_by(shard_lost))
                return
        try:
            self._outcomes.forget(key)
        except Exception:
            log.exception("%s: the rate limiter failed for %s", self._name, key)
        self._queue.done(key)

    def _process(self, key: str, bridge: Bridge) -> None:
        token = journal.set(self._own_writes.journal(key) if self._consistent else None)
        try:
            self._call(key, bridge)
        except Exception:
            # A user's rate limiter that raises must neither end the worker nor lose the key.
            log.exception("%s: the rate limiter failed for %s", self._name, key)
            self._queue.add_after(key, _FALLBACK_DELAY)
        finally:
            journal.reset(token)
            self._queue.done(key)

    def _call(self, key: str, bridge: Bridge) -> None:
        began = self._clock.monotonic()
        try:
            result = bridge.result(self._reconcile(key))
            if result is not None and not isinstance(result, Requeue):
                raise TypeError(
                    f"reconcile must return None or a Requeue, not {type(result).__name__}"
                )
        except BaseException as error:
            self._outcomes.raised(key, error, self._clock.monotonic() - began, bridge)
        else:
            self._outcomes.returned(key, result, self._clock.monotonic() - began)
