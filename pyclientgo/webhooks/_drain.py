"""How long a server that has been told to stop must go on serving."""

import math
import threading

from pyclientgo.clock import Clock

_QUIET_PERIOD = 1.0
_MAX_DELAYS = 3  # times the delay, if requests keep coming


class Drain:
    """A Service takes a while to learn that a Pod is stopping, and sends requests until then.

    So the drain lasts `delay` seconds, and after that until no request has come for a moment.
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
