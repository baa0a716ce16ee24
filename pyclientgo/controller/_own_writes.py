"""Holding a key back until the caches show what its earlier reconciles wrote."""

import logging
import math
import os
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec.structs import replace

from pyclientgo._reporter import Reporter
from pyclientgo.client import Client
from pyclientgo.client._internal import Finish, Journal, Request, Write, may_lack_version
from pyclientgo.clock import Clock
from pyclientgo.controller._logging import log, log_scope
from pyclientgo.controller._metrics import ControllerMetrics
from pyclientgo.controller._pending_writes import PendingWrite, PendingWrites
from pyclientgo.informers._internal import InformerCore, KeyTrail, covers
from pyclientgo.objects import Object, Resource
from pyclientgo.workqueue._internal import KeyQueue

_TTL = 300.0
_SLOW_WAIT = 10.0
_REPEAT_WARNING_AFTER = 60.0
_RECHECK_HEALTH_AFTER = 5.0  # while an overdue write waits for an unhealthy informer
# A task that a reconcile leaves behind may never stop writing, and must not starve the key. So a
# write that begins this long into a wait does not prolong it.
_LATE_WRITE = 10.0


@dataclass
class _Wait:
    """One key's wait for its writes. Only the worker that holds the key uses it."""

    since: float
    warn_at: float
    counted: bool = False
    cancel: Callable[[], None] | None = None  # ends the request to be woken by a cache


class OwnWrites:
    """Records each key's writes, and decides whether the key's next reconcile may start."""

    def __init__(
        self,
        name: str,
        queue: KeyQueue,
        informers: Callable[[], Iterable[InformerCore]],
        metrics: ControllerMetrics,
        clock: Clock,
    ) -> None:
        self._name = name
        self._queue = queue
        self._informers = informers
        self._metrics = metrics
        self._clock = clock
        self._pending = PendingWrites(clock, _TTL, self._lapsed, skip_stopped=True)
        self._reporter = Reporter(log, clock)
        self._lock = threading.Lock()  # guards the two fields below
        self._in_flight: dict[str, list[float]] = {}  # by key: when each write began
        self._waits: dict[str, _Wait] = {}

    def journal(self, key: str) -> Journal:
        """The hook through which the client reports the writes of a reconcile of `key`."""
        return partial(self._begin, os.getpid(), key)

    def blocked_until(self, key: str) -> float | None:
        """None if `key` may be reconciled now. Otherwise, the time at which to ask again.

        The key is woken in the queue before that time if a cache catches up.
        """
        with self._lock:
            wait = self._waits.get(key)
            begun_by = math.inf if wait is None else wait.since + _LATE_WRITE
            # Read `_in_flight` before `_pending`. A write is added to `_pending` before it is
            # removed from `_in_flight`, so in this order it cannot be missed.
            in_flight = any(began <= begun_by for began in self._in_flight.get(key, ()))
        if wait is not None and wait.cancel is not None:
            wait.cancel()
        blocker = None if in_flight else self._pending.blocker(key, begun_by)
        if not in_flight and blocker is None:
            if wait is not None:
                with self._lock:
                    del self._waits[key]
            return None

        now = self._clock.monotonic()
        if wait is None:
            with self._lock:
                wait = self._waits[key] = _Wait(now, now + _SLOW_WAIT)
        if now >= wait.warn_at:
            self._warn(key, wait, blocker, now)
        if blocker is None:
            return wait.warn_at
        wait.cancel = blocker.awaited.on_progress(partial(self._queue.wake, key))
        if blocker.informer.stopped:  # it has just stopped, so we may have missed its last wake-up
            return now
        return min(
            wait.warn_at,
            blocker.lapses_at if now < blocker.lapses_at else now + _RECHECK_HEALTH_AFTER,
        )

    def forget(self, key: str) -> None:
        self._pending.forget(key)
        with self._lock:
            self._waits.pop(key, None)

    def waiting(self) -> int:
        with self._lock:
            return len(self._waits)

    def close(self) -> None:
        """Stop waiting on the informers, which may outlive us. The workers must have ended."""
        with self._lock:
            waits, self._waits = self._waits, {}
        for wait in waits.values():
            if wait.cancel is not None:
                wait.cancel()
        self._reporter.flush()

    def _begin(self, pid: int, key: str, server: str, request: Request) -> Finish | None:
        if os.getpid() != pid:
            return None  # a forked child has the reconcile's context, but our locks may be stuck
        target = request.target
        assert target is not None

        def covering() -> list[InformerCore]:
            # An informer that has not started will list after the write, so it needs no wait.
            return [
                informer
                for informer in self._informers()
                if covers(informer.settings, target.resource, target.namespace)
                and informer.started
                and not _is_unserved_version(informer, target.resource)
                and isinstance(informer.source, Client)
                and informer.source.server == server
            ]

        if not (before := covering()):
            return None
        trails = {i: KeyTrail(i.cache, target.key) for i in before if may_lack_version(request)}
        pod = _whole_object(before, target.key) if target.subresource == "binding" else None
        lists = {informer: informer.cache.progress.snapshots for informer in before}
        began = self._clock.monotonic()
        with self._lock:
            self._in_flight.setdefault(key, []).append(began)

        def finish(writes: list[Write]) -> None:
            try:
                if pod is not None:
                    writes = [_as_bound(write, pod) for write in writes]
                for informer in covering():  # one may have started meanwhile
                    for write in writes:
                        awaited = self._pending.add(
                            key, informer, write, trails.get(informer), began
                        )
                        # The reconcile may be counting on an event for what it has created.
                        awaited.if_skipped(lists.get(informer, 0), partial(self._queue.add, key))
            finally:
                with self._lock:
                    self._in_flight[key].remove(began)
                    if not self._in_flight[key]:
                        del self._in_flight[key]
                self._queue.wake(key)

        return finish

    def _warn(self, key: str, wait: _Wait, blocker: PendingWrite | None, now: float) -> None:
        if not wait.counted:
            self._metrics.waited_long()
        wait.counted, wait.warn_at = True, now + _REPEAT_WARNING_AFTER
        if blocker is None:
            informer, what = "", "the answer to a write that its last reconcile left running"
        else:
            informer, health = blocker.informer.name, blocker.informer.health()
            what = f"the informer {informer} to show {blocker.awaited}"
            if not health.healthy:
                what += (
                    f"; the informer is unhealthy: {health.last_error or 'it has not caught up'}"
                )
        message = f"{self._name}: {key} has waited {now - wait.since:.0f} s for {what}"
        self._reporter.report(("slow", informer), message, level=logging.WARNING)

    def _lapsed(self, key: str, entries: list[PendingWrite]) -> None:
        with log_scope(self._name, key):
            for entry in entries:
                self._metrics.write_lapsed()
                informer = entry.informer.name
                self._reporter.report(
                    ("lapsed", informer),
                    f"{self._name}: {key} no longer waits for the informer {informer} to show "
                    f"{entry.awaited}",
                )


def _is_unserved_version(informer: InformerCore, written: Resource[Any]) -> bool:
    """Whether it is an optional informer of another version, which the server does not have."""
    return (
        informer.kind_was_absent and informer.settings.resource.api_version != written.api_version
    )


def _whole_object(informers: list[InformerCore], key: str) -> Object[Any] | None:
    whole = (i for i in informers if not (i.settings.metadata_only or i.settings.transform))
    return next(filter(None, (informer.cache.store.get(key) for informer in whole)), None)


def _as_bound(write: Write, pod: Object[Any]) -> Write:
    """Add the bound Pod to a binding's write. It tells which informers' selectors now match."""
    if not write.node:
        return write
    body = pod.original().to_dict()
    body["spec"]["nodeName"] = write.node
    return replace(write, uid=pod.uid, obj=Object.of(pod.resource, body))
