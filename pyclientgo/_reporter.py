"""Logging for failures that repeat: the first in full, then a summary now and then."""

import logging
import threading
import traceback
from dataclasses import dataclass

from cachetools import LRUCache

from pyclientgo._fork import on_fork
from pyclientgo.clock import Clock

_SUMMARY_PERIOD = 60.0
_OLD_NEWS = 5.0  # a summary that comes later than this says how late it is


@dataclass
class _Repeats:
    level: int
    message: str
    logged_at: float
    unlogged: int = 0
    last_at: float = 0  # when the last of those happened


class Reporter:
    """Logs a failure in full the first time, and its repeats at most once a minute, with a count.

    Failures count as repeats if they have the same `signature`, which is any hashable value.
    Thread-safe.
    """

    def __init__(self, logger: logging.Logger, clock: Clock) -> None:
        self._logger = logger
        self._clock = clock
        self._lock = threading.RLock()  # guards `_repeats`
        self._repeats: LRUCache[object, _Repeats] = LRUCache(maxsize=64)
        on_fork(self)

    def report(
        self,
        signature: object,
        message: str,
        *,
        level: int = logging.WARNING,
        exc_info: BaseException | None = None,
    ) -> bool:
        """Log one failure, or count it if it is a repeat. Returns True if something was logged."""
        now = self._clock.monotonic()
        with self._lock:
            repeats = self._repeats.get(signature)
            if repeats is not None and now - repeats.logged_at < _SUMMARY_PERIOD:
                repeats.message = message
                repeats.unlogged += 1
                repeats.last_at = now
                return False
            self._repeats[signature] = _Repeats(level, message, now)
        if repeats is not None and repeats.unlogged:
            self._summarise(_Repeats(level, message, repeats.logged_at, repeats.unlogged + 1, now))
        else:
            self._logger.log(level, "%s", message, exc_info=exc_info)
        return True

    def raised(self, what: str, subject: object, error: BaseException) -> None:
        """Report that a user's function failed. The same error from the same line is a repeat."""
        lines = tuple((f.f_code, line) for f, line in traceback.walk_tb(error.__traceback__))
        message = f"{what} raised {type(error).__name__} for {subject}"
        self.report((what, type(error), lines), message, level=logging.ERROR, exc_info=error)

    def flush(self) -> None:
        """Log the repeats that have only been counted so far, and forget all failures."""
        with self._lock:
            pending = list(self._repeats.values())
            self._repeats.clear()
        for repeats in pending:
            if repeats.unlogged:
                self._summarise(repeats)

    def _summarise(self, repeats: _Repeats) -> None:
        count = f"{repeats.unlogged} more times in {repeats.last_at - repeats.logged_at:.0f} s"
        if (age := self._clock.monotonic() - repeats.last_at) >= _OLD_NEWS:
            count += f", the last of them {age:.0f} s ago"
        self._logger.log(repeats.level, "%s (%s)", repeats.message, count)
