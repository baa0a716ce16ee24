"""The source of time, which tests replace with `pyclientgo.testing.FakeClock`."""

import threading
import time
from datetime import UTC, datetime

__all__ = ["Clock"]


class Clock:
    """Real time. Durations are measured on `monotonic`; `now` is for API timestamps."""

    def monotonic(self) -> float:
        """Seconds since an arbitrary start; never goes back."""
        return time.monotonic()

    def now(self) -> datetime:
        """The wall-clock time, in UTC."""
        return datetime.now(UTC)

    def wait_until(self, condition: threading.Condition, deadline: float | None) -> None:
        """Wait on a held `condition` until it is notified or `monotonic` reaches `deadline`.

        It may return early, so call it in a loop. The deadline is absolute so that a fake clock
        which moves between the caller's check and this call cannot be missed.
        """
        if deadline is None:
            condition.wait()
        else:
            condition.wait(min(max(deadline - self.monotonic(), 0), threading.TIMEOUT_MAX))

    def sleep(self, seconds: float) -> None:
        """Block for `seconds`."""
        deadline = self.monotonic() + seconds
        condition = threading.Condition()
        with condition:
            while self.monotonic() < deadline:
                self.wait_until(condition, deadline)
