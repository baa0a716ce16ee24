"""Logging for failures that repeat: the first in full, then a summary now and then."""

import logging
import threading
import traceback
from dataclasses import dataclass

from cachetools import LRUCache

from pyclientgo.clock import Clock

_SUMMARY_PERIOD = 60.0


@dataclass
class _Tally:
    level: int
    message: str
    logged_at: float
    unlogged: int = 0


class Reporter:
    """Thread-safe. Failures with the same hashable signature count as repeats."""

    def __init__(self, logger: logging.Logger, clock: Clock) -> None:
        self._logger = logger
        self._clock = clock
        self._lock = threading.RLock()  # guards the tallies
        self._tallies: LRUCache[object, _Tally] = LRUCache(maxsize=64)

    def report(
        self,
        signature: object,
        message: str,
        *,
        level: int = logging.WARNING,
        exc_info: BaseException | None = None,
    ) -> bool:
        """Log or count one failure. True if something was logged."""
        now = self._clock.monotonic()
        with self._lock:
            tally = self._tallies.get(signature)
            if tally is not None and now - tally.logged_at < _SUMMARY_PERIOD:
                tally.message = message
                tally.unlogged += 1
                return False
            self._tallies[signature] = _Tally(level, message, now)
        if tally is not None and tally.unlogged:
            self._summarise(_Tally(level, message, tally.logged_at, tally.unlogged + 1))
        else:
            self._logger.log(level, "%s", message, exc_info=exc_info)
        return True

    def raised(self, what: str, subject: object, error: BaseException) -> None:
        """Report that a user's function failed. The same error from the same line is a repeat."""
        lines = tuple((f.f_code, line) for f, line in traceback.walk_tb(error.__traceback__))
        message = f"{what} raised {type(error).__name__} for {subject}"
        self.report((what, type(error), lines), message, level=logging.ERROR, exc_info=error)

    def flush(self) -> None:
        """Log the repeats that have only been counted so far."""
        with self._lock:
            tallies = list(self._tallies.values())
            self._tallies.clear()
        for tally in tallies:
            if tally.unlogged:
                self._summarise(tally)

    def _summarise(self, tally: _Tally) -> None:
        seconds = self._clock.monotonic() - tally.logged_at
        self._logger.log(
            tally.level, "%s (%d more times in %.0f s)", tally.message, tally.unlogged, seconds
        )
