"""What follows from the result of a reconcile: a requeue, a retry, or giving up."""

import asyncio
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from pyclientgo._cancel import ambient
from pyclientgo._checks import check_seconds
from pyclientgo.controller._bridge import Bridge
from pyclientgo.controller._logging import log
from pyclientgo.controller._metrics import ControllerMetrics
from pyclientgo.errors import AlreadyExists, Conflict, Stopped, TerminalError
from pyclientgo.workqueue._internal import KeyQueue

_ROUTINE_CONFLICTS = 5


@dataclass(frozen=True)
class Requeue:
    """Return it to reconcile the key again in `after` seconds, or else after the limiter's delay.

    If the object changes before then, it is reconciled at once. This requeue is then cancelled, and
    the result of that reconcile counts instead.
    """

    after: float | None = None

    def __post_init__(self) -> None:
        if self.after is not None:
            check_seconds("after", self.after)


OnGiveUp: TypeAlias = Callable[[str, Exception], object]


class Outcomes:
    """Requeues, retries or gives up on a key. Only the worker that holds the key calls it."""

    def __init__(
        self, name: str, queue: KeyQueue, metrics: ControllerMetrics, max_retries: int | None
    ) -> None:
        self.on_give_up: list[OnGiveUp] = []  # filled before the controller runs
        self._name = name
        self._queue = queue
        self._metrics = metrics
        self._max_retries = max_retries
        self._lock = threading.Lock()  # guards _failures
        self._failures: dict[str, int] = {}  # failures in a row; not every limiter counts them

    def returned(self, key: str, result: Requeue | None, seconds: float) -> None:
        with self._lock:
            self._failures.pop(key, None)
        if result is None:
            self._metrics.returned("success", seconds)
            self._queue.forget(key)
        elif result.after is None:
            self._metrics.returned("requeue", seconds)
            self._queue.add_rate_limited(key, self._queue.priority(key))
        else:
            self._metrics.returned("requeue_after", seconds)
            self._queue.forget(key)
            self._queue.add_after(key, result.after, self._queue.priority(key))

    def forget(self, key: str) -> None:
        """The key has gone to another replica. If it comes back, its retries start afresh."""
        with self._lock:
            self._failures.pop(key, None)
        self._queue.forget(key)

    def raised(self, key: str, raised: BaseException, seconds: float, bridge: Bridge) -> None:
        if _was_interrupted(raised, bridge):
            log.info("%s: the reconcile of %s was interrupted by the stop", self._name, key)
            return
        error = _as_exception(raised)
        with self._lock:
            attempt = self._failures.pop(key, 0) + 1
            allowed = self._max_retries is None or attempt <= self._max_retries
            if retry := allowed and not isinstance(error, TerminalError):
                self._failures[key] = attempt
        # A conflict usually means only that the cache lagged, so the first few are not errors.
        lost_race = isinstance(error, Conflict | AlreadyExists)
        if routine := retry and lost_race and attempt <= _ROUTINE_CONFLICTS:
            self._metrics.conflicted(seconds)
        else:
            self._metrics.raised(error, seconds)
        if not retry:
            self._give_up(key, error, attempt, bridge)
            return
        log.log(
            logging.INFO if routine else logging.ERROR,
            "%s: attempt %d at %s failed and will be retried: %s",
            *(self._name, attempt, key, error),
            exc_info=None if routine else error,
        )
        self._queue.add_rate_limited(key, self._queue.priority(key))

    def _give_up(self, key: str, error: Exception, attempt: int, bridge: Bridge) -> None:
        log.error(
            "%s: gave up on %s at attempt %d: %s", self._name, key, attempt, error, exc_info=error
        )
        if not isinstance(error, TerminalError):
            self._queue.forget(key)
        for callback in self.on_give_up:
            try:
                bridge.result(callback(key, error))
            except BaseException as failure:
                if not _was_interrupted(failure, bridge):
                    log.exception("%s: on_give_up failed for %s", self._name, key)


def _was_interrupted(error: BaseException, bridge: Bridge) -> bool:
    if isinstance(error, Stopped):
        fence = ambient.get()
        return fence is not None and fence.cancelled
    return isinstance(error, asyncio.CancelledError) and bridge.cancelled


def _as_exception(error: BaseException) -> Exception:
    """Wrap an error such as SystemExit, which would silently end the worker, as a failure."""
    if isinstance(error, Exception):
        return error
    wrapped = RuntimeError(f"reconcile raised {error!r}")
    wrapped.__cause__ = error
    return wrapped
