"""Retrying a read-modify-write after a conflict with another writer."""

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
    """Call `attempt` until it does not raise `Conflict`, and return its result.

    `attempt` must read the object again each time. The first wait is `delay` seconds, and each
    later wait is `factor` times the one before. Up to 10% of jitter is added to each. After
    `attempts` calls, the last `Conflict` is raised. Any other error is raised at once.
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
