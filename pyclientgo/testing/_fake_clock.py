"""A clock that moves only when a test moves it."""

import threading
from datetime import UTC, datetime, timedelta

from pyclientgo.clock import Clock
from pyclientgo.errors import WaitTimeout


class FakeClock(Clock):
    """A clock that stands still until `advance` is called. Thread-safe.

    `now` is the initial wall-clock time, by default the start of 2025 in UTC.
    """

    def __init__(self, now: datetime | None = None) -> None:
        if now is not None and now.tzinfo is None:
            raise ValueError(f"now needs a time zone, but is the naive {now.isoformat()}")
        self._start = (now or datetime(2025, 1, 1, tzinfo=UTC)).astimezone(UTC)
        self._changed = threading.Condition()  # guards the two fields below
        self._elapsed = 0.0
        self._sleepers: dict[object, tuple[float, threading.Condition]] = {}

    def monotonic(self) -> float:
        with self._changed:
            return self._elapsed

    def now(self) -> datetime:
        return self._start + timedelta(seconds=self.monotonic())

    def wait_until(self, condition: threading.Condition, deadline: float | None) -> None:
        if deadline is None:
            condition.wait()
            return
        ticket = object()
        with self._changed:
            if deadline <= self._elapsed:
                return
            self._sleepers[ticket] = (deadline, condition)
            self._changed.notify_all()
        try:
            condition.wait()
        finally:
            with self._changed:
                self._sleepers.pop(ticket, None)

    def advance(self, seconds: float) -> None:
        """Move time forward, and wake the threads whose deadline has passed.

        This does not wait for those threads. Use `eventually` to wait for what they do next.
        """
        if not seconds >= 0:
            raise ValueError(f"a clock cannot go back, but seconds is {seconds}")
        with self._changed:
            self._elapsed += seconds
            due = [t for t, (deadline, _) in self._sleepers.items() if deadline <= self._elapsed]
            conditions = [self._sleepers.pop(ticket)[1] for ticket in due]
        for condition in conditions:
            with condition:
                condition.notify_all()

    @property
    def next_deadline(self) -> float | None:
        """The earliest `monotonic` time that a thread is waiting for, or None if there is none."""
        with self._changed:
            return min((deadline for deadline, _ in self._sleepers.values()), default=None)

    def wait_for_sleepers(self, count: int = 1, timeout: float = 10) -> None:
        """Block until at least `count` threads are waiting for a later time on this clock.

        Raises `WaitTimeout` after `timeout` real seconds.
        """
        with self._changed:
            if not self._changed.wait_for(lambda: len(self._sleepers) >= count, timeout):
                raise WaitTimeout(
                    f"{len(self._sleepers)} of {count} threads wait on the clock after {timeout} s"
                )
