"""Getting a fair share of the GIL beside threads that compute.

Reading a watch releases the GIL several times for each object: `ssl` does so for every TLS record,
and `zlib` for every call. A thread that computes then keeps the GIL for the interpreter's whole
switch interval, 5 ms, and so does each other such thread that is waiting. Beside four of them, an
informer would handle about a hundred events a second.

So while an informer's thread has work to do and is being held up in that way, the interval is
shortened, and compression is deferred. A program that has set an interval of its own is left alone.
"""

import math
import sys
import threading
import time
from contextlib import suppress

from pyclientgo._cancel import Cancel
from pyclientgo._fork import on_fork
from pyclientgo.informers._threads import join_all, make_thread

_DEFAULT_INTERVAL = 0.005
_SHORT_INTERVAL = 0.00005
_CHECK_SECONDS = 0.2
_COMPUTING = 0.1  # the share of a core below which other threads hold nobody up for long
_CHECKS_IN_A_ROW = 3  # threads that mostly wait for I/O can cause one long wait, but hardly three
_IDLE_SECONDS = 0.1  # longer than reading one batch takes; by then the thread has caught up
_LONGEST_SECONDS = 2.0  # the interval is restored after this long, even if the owner is busy

_held_up_until = -math.inf  # replaced whole, by any informer's thread


def was_held_up() -> bool:
    """Whether any informer's thread was held up in the last few seconds."""
    return time.monotonic() < _held_up_until


class GilShare:
    """Shortens the switch interval while one thread, its owner, is being held up.

    The owner calls `busy` and `idle` as it works, and `close` at the end.

    A short-lived thread restores the interval, since the owner may be blocked by then.
    """

    def __init__(self) -> None:
        self._check_at = 0.0
        self._others_cpu = -math.inf  # the seconds that other threads had used at the last check
        self._restorers: list[threading.Thread] = []  # at most one
        self._closed = Cancel()
        self._idle_since = math.inf  # the restorer reads it; replaced whole, so it needs no lock
        self._shortened = False
        on_fork(self, GilShare._restore)

    def busy(self) -> None:
        """The owner has work to do. Call it again for each part of a long job."""
        idle_since, self._idle_since = self._idle_since, math.inf
        now = time.monotonic()
        # Skip the check after a long idle period, which shows that there is no backlog.
        if self._check_at <= now < idle_since + _CHECK_SECONDS and _interval_is(_DEFAULT_INTERVAL):
            self._check_at = now + _CHECK_SECONDS
            self._check()

    def idle(self) -> None:
        """The thread is about to wait for work."""
        self._idle_since = time.monotonic()

    def close(self) -> None:
        self._closed.cancel()
        join_all(self._restorers, None)

    def _check(self) -> None:
        global _held_up_until
        before, self._others_cpu = self._others_cpu, time.process_time() - time.thread_time()
        if self._others_cpu - before < _COMPUTING * _CHECK_SECONDS:
            return  # so a quiet process never pays for the sleeps below
        if any(thread.is_alive() for thread in self._restorers):
            return
        if all(_is_held_up() for _ in range(_CHECKS_IN_A_ROW)):
            _held_up_until = time.monotonic() + 2 * _LONGEST_SECONDS
            self._restorers = [make_thread("pyclientgo-gil", self._shorten_for_a_while)]
            with suppress(RuntimeError):  # if no thread can be started, we only stay slow
                self._restorers[0].start()

    def _shorten_for_a_while(self) -> None:
        if not _interval_is(_DEFAULT_INTERVAL):
            return
        self._shortened = True
        sys.setswitchinterval(_SHORT_INTERVAL)
        end = time.monotonic() + _LONGEST_SECONDS
        while (left := min(end, self._idle_since + _IDLE_SECONDS) - time.monotonic()) > 0:
            # If the owner is busy, it cannot have been idle for long enough any sooner than this.
            if not self._closed.sleep(min(left, _IDLE_SECONDS)):
                break
        self._restore()

    def _restore(self) -> None:
        if self._shortened and _interval_is(_SHORT_INTERVAL):
            sys.setswitchinterval(_DEFAULT_INTERVAL)
        self._shortened = False


def _interval_is(seconds: float) -> bool:
    return math.isclose(sys.getswitchinterval(), seconds)


def _is_held_up() -> bool:
    """Give up the GIL for a moment, and see whether other threads keep it for a whole interval.

    A busy machine can cause a long wait too, but then our own process uses no CPU meanwhile.
    """
    began, cpu = time.monotonic(), time.process_time()
    time.sleep(0.0001)
    waited = time.monotonic() - began
    return waited >= _DEFAULT_INTERVAL and time.process_time() - cpu >= 0.8 * _DEFAULT_INTERVAL
