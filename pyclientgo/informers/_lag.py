"""How far a reflector is behind a watch that keeps delivering.

Hearing from the server proves nothing then, as what is heard may have waited for minutes in the
buffers on the way. A pause in the stream does prove that nothing is left. Between pauses, there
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
from pyclientgo._fork import on_fork
from pyclientgo.informers._threads import join_all, make_thread
from pyclientgo.objects._keys import version_reached

_log = logging.getLogger("pyclientgo.informer")

_PAUSE_SECONDS = 1.0
_ASK_SECONDS = 10.0
_LIMIT_SECONDS = 15.0
_WARN_SECONDS = 60.0


class Lag:
    """The reflector's thread reports each read, and any thread may ask for the result.

    `present_version` asks the server how far it has come. It is called on a short-lived thread,
    so that a slow answer never holds up the stream.
    """

    def __init__(
        self,
        who: str,
        present_version: Callable[[Cancel], str],
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self._who = who
        self._present_version = present_version
        self._now = now
        self._askers: list[threading.Thread] = []  # at most one
        self._warn_at = -math.inf
        self._lock = threading.RLock()  # guards the fields below; a signal handler may re-enter
        self._reading = True  # as opposed to applying what was read
        self._since = now()  # when it began to do that
        self._applied_in = 0.0  # the seconds that the last batch took
        self._busy_since = self._since
        self._goal: tuple[str, float] | None = None  # the server's version, and when it had it
        self._last_delay = 0.0  # how long the last goal took to reach
        self._ask_at = self._since + _ASK_SECONDS
        on_fork(self)

    def caught_up(self) -> None:
        """The store has just been replaced."""
        with self._lock:
            self._reading, self._since = True, self._now()
            self._reset_locked(self._since)

    def batch_read(self) -> None:
        now = self._now()
        with self._lock:
            waited = now - self._since
            self._reading, self._since = False, now
            if waited >= _PAUSE_SECONDS:
                self._reset_locked(now)
            elif waited > self._applied_in:
                self._busy_since = now

    def batch_applied(self, version: str, cancel: Cancel) -> None:
        now = self._now()
        with self._lock:
            self._applied_in = now - self._since
            self._reading, self._since = True, now
            if self._goal is None and now < self._ask_at:
                return
            if self._goal is not None and _has_reached(version, self._goal[0]):
                self._last_delay = now - self._goal[1]
                self._busy_since = max(self._busy_since, self._goal[1])
                self._goal = None
            if ask := self._goal is None and now >= self._ask_at:
                self._ask_at = now + _ASK_SECONDS
        if ask and not any(thread.is_alive() for thread in self._askers):
            self._askers = [make_thread("pyclientgo-lag", partial(self._ask, version, cancel))]
            self._askers[0].start()
        self._warn_if_behind(now)

    def measure(self) -> tuple[float, bool]:
        """About how many seconds the store is behind, and whether that is too many."""
        now = self._now()
        with self._lock:
            if self._reading and now - self._since >= _PAUSE_SECONDS:
                return 0, False
            since = min(self._busy_since, now if self._goal is None else self._goal[1])
            seconds = max(now - since, self._last_delay)
        return seconds, seconds >= _LIMIT_SECONDS

    def join(self) -> None:
        """Wait for the request in flight, which the caller has cancelled."""
        join_all(self._askers, None)

    def _reset_locked(self, now: float) -> None:
        self._busy_since, self._goal, self._last_delay = now, None, 0.0
        self._ask_at = now + _ASK_SECONDS

    def _ask(self, version: str, cancel: Cancel) -> None:
        try:
            present = self._present_version(cancel)
        except errors.Error as error:  # the watch itself will show any lasting trouble
            _log.debug("%s: could not ask how far the server has come: %s", self._who, error)
            present = ""
        with self._lock:
            if _has_reached(present, version):
                self._goal = present, self._now()
            else:  # this answer is of no use, which leaves only the first sign
                self._last_delay = 0.0

    def _warn_if_behind(self, now: float) -> None:
        seconds, too_many = self.measure()
        if too_many and now >= self._warn_at:
            self._warn_at = now + _WARN_SECONDS
            _log.warning(
                "%s is about %.0f s behind its watch: speed up transforms and index functions, "
                "give the process more CPU, or select fewer objects",
                self._who,
                seconds,
            )


def _has_reached(version: str, wanted: str) -> bool:
    try:
        return version_reached(version, wanted)
    except ValueError:  # an aggregated server's versions need not be numbers
        return False
