"""Repeating a read-modify-write that lost a race."""

import random
from collections.abc import Callable
from typing import TypeVar

from pyclientgo._checks import check_clock, check_count, check_seconds
from pyclientgo.clock import Clock
from pyclientgo.errors import Conflict

R = TypeVar("R")


def retry_on_conflict(
    attempt: Callable[[], R],
    *,
    attempts: int = 5,
    delay: float = 0.01,
    factor: float = 1.0,
    clock: Clock | None = None,
) -> R:
    """Call `attempt`, which must read the object afresh, until it does not raise `Conflict`.

    The first wait is `delay` seconds and each later one `factor` times the one before, plus up
    to a tenth of jitter. The last `Conflict` is raised; any other error is raised at once.
    """
    check_count("attempts", attempts, 1)
    check_seconds("delay", delay)
    if not factor >= 1:
        raise ValueError(f"factor must be at least 1, not {factor}")
    clock = check_clock(clock)
    for _ in range(attempts - 1):
        try:
            return attempt()
        except Conflict:
            clock.sleep(delay * (1 + random.random() / 10))
            delay *= factor
    return attempt()
