"""Decides how long the server goes on serving after it has been told to stop."""

import math
import threading

from pyclientgo.clock import Clock

_QUIET_PERIOD = 1.0
_MAX_DELAYS = 3  # if requests keep coming, the drain ends after this many times the delay


class Drain:
    """The period between a request to stop and the closing of the listener. Thread-safe.

    A Service takes a while to learn that a Pod is stopping, and routes requests to it until then.
    So the drain lasts at least `delay` seconds, and then until no request has arrived for a second.
    It lasts three times `delay` at most.
    """

    def __init__(self, delay: float, clock: Clock) -> None:
        self._delay = delay
        self._clock = clock
        self._lock = threading.Lock()  # guards the two fields below
        self._began = math.inf
        self._last_request = -math.inf

    def begin(self) -> None:
        with self._lock:
            self._began = min(self._began, self._clock.monotonic())

    def note_request(self) -> None:
        with self._lock:
            self._last_request = self._clock.monotonic()

    @property
    def has_begun(self) -> bool:
        with self._lock:
            return self._began < math.inf

    @property
    def is_over(self) -> bool:
        with self._lock:
            wanted = max(self._began + self._delay, self._last_request + _QUIET_PERIOD)
            return self._clock.monotonic() >= min(wanted, self._began + _MAX_DELAYS * self._delay)
