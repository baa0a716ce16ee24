"""How far a reflector is behind a watch that keeps delivering.

A steady flow of events does not prove that the cache is fresh: they may have waited for minutes in
buffers on the way. A pause in the stream does prove that nothing is waiting. Between pauses, there
are two signs of lag:

- Applying each batch takes longer than reading the next, as with a slow transform.
- The stream has not reached a resourceVersion that the server had some time ago. This also shows a
  slow network, and a thread that is starved of the CPU or the GIL. It costs one small request for
  every `_ASK_SECONDS` without a pause.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from functools import partial

from pyclientgo import errors
from pyclientgo._cancel import Cancel
from pyclientgo._reporter import Reporter
from pyclientgo.informers._progress import has_reached
from pyclientgo.informers._threads import join_all, make_thread

_log = logging.getLogger("pyclientgo.informer")

_PAUSE_SECONDS = 1.0
_ASK_SECONDS = 10.0
_LIMIT_SECONDS = 15.0


class Lag:
    """Measures the lag. The reflector's thread reports each read, and any thread may `measure`.

    `present_version` asks the server for its current resourceVersion. It is called on a short-lived
    thread, so that a slow answer never holds up the stream.
    """

    def __init__(
        self,
        who: str,
        present_version: Callable[[Cancel], str],
        reporter: Reporter,
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self._who = who
        self._present_version = present_version
        self._now = now
        self._version_requests: list[threading.Thread] = []  # at most one
        self._reporter = reporter
        self._read_at = 0.0  # when the last batch arrived
        self._applied_in = 0.0  # the seconds that it took to apply
        # A lock here would be paid for with every event. So `measure` reads the next four without
        # one: each is replaced whole, and `_waiting_since` is written last and read first.
        self._busy_since = start = now()
        self._goal: tuple[str, float] | None = None  # the server's version, and when it had it
        self._last_delay = 0.0  # how long the last goal took to reach
        self._waiting_since = start  # for the next batch; infinite while one is being applied
        self._ask_at = start + _ASK_SECONDS

    def caught_up(self) -> None:
        """The store has just been replaced."""
        self._reset(now := self._now())
        self._waiting_since = now

    def batch_read(self) -> None:
        self._read_at = now = self._now()
        waited = now - self._waiting_since
        if waited >= _PAUSE_SECONDS:
            self._reset(now)
        elif waited > self._applied_in:
            self._busy_since = now
        self._waiting_since = math.inf

    def batch_applied(self, version: str, cancel: Cancel) -> None:
        now = self._now()
        self._applied_in = now - self._read_at
        if self._goal is not None or now >= self._ask_at:
            self._review(version, now, cancel)
        self._waiting_since = now

    def measure(self) -> tuple[float, bool]:
        """About how many seconds the store is behind, and whether that is too many."""
        now = self._now()
        if now - self._waiting_since >= _PAUSE_SECONDS:
            return 0, False
        goal = self._goal
        since = min(self._busy_since, now if goal is None else goal[1])
        seconds = max(now - since, self._last_delay)
        return seconds, seconds >= _LIMIT_SECONDS

    def join(self) -> None:
        """Wait for the request in flight, which the caller has cancelled."""
        join_all(self._version_requests, None)

    def _reset(self, now: float) -> None:
        self._busy_since, self._goal, self._last_delay = now, None, 0.0
        self._ask_at = now + _ASK_SECONDS

    def _review(self, version: str, now: float, cancel: Cancel) -> None:
        if (goal := self._goal) is not None and has_reached(version, goal[0]):
            self._last_delay = now - goal[1]
            self._busy_since = max(self._busy_since, goal[1])
            self._goal = goal = None
        if goal is None and now >= self._ask_at:
            self._ask_at = now + _ASK_SECONDS
            if not any(thread.is_alive() for thread in self._version_requests):
                self._version_requests = [
                    make_thread("pyclientgo-lag", partial(self._ask, version, cancel))
                ]
                self._version_requests[0].start()
        self._warn_if_behind()

    def _ask(self, version: str, cancel: Cancel) -> None:
        try:
            present = self._present_version(cancel)
        except errors.Error as error:  # the watch itself will show any lasting trouble
            _log.debug("%s: could not ask how far the server has come: %s", self._who, error)
            present = ""
        if has_reached(present, version):
            self._goal = present, self._now()
        else:  # no usable answer, so only slow batches can show lag
            self._last_delay = 0.0

    def _warn_if_behind(self) -> None:
        seconds, too_many = self.measure()
        if too_many:
            self._reporter.report(
                "lag",
                f"{self._who} is about {seconds:.0f} s behind its watch: speed up transforms and "
                "index functions, give the process more CPU, or select fewer objects",
            )
