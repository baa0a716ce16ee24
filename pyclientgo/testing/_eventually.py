"""Waits for a condition that another thread or process brings about."""

import time
from collections.abc import Callable
from typing import TypeVar

from pyclientgo.errors import NotFound

T = TypeVar("T")


def eventually(check: Callable[[], T | None], timeout: float = 30) -> T:
    """Call `check` repeatedly until it returns a truthy value, and return that value.

    An `AssertionError` or `NotFound` from `check` means "not yet". Any other exception is raised at
    once. After `timeout` real seconds, this raises an `AssertionError` that describes the last
    attempt. A check that consists of `assert` statements must end with `return True`.
    """
    __tracebackhide__ = True
    if not timeout >= 0:
        raise ValueError(f"timeout must not be negative, but is {timeout}")
    deadline = time.monotonic() + timeout
    pause = 0.002
    while True:
        cause: Exception | None = None
        try:
            if value := check():
                return value
            outcome = f"returned {value!r}"
        except (AssertionError, NotFound) as error:
            cause, outcome = error, f"raised {type(error).__name__}: {error}"
        remaining = deadline - time.monotonic()
        if remaining <= 0:
            name = getattr(check, "__name__", "the check")
            raise AssertionError(f"after {timeout:g} s, {name} still {outcome}") from cause
        # Polling is the only option, since `check` can depend on anything.
        time.sleep(min(pause, remaining))
        pause = min(pause * 1.5, 0.1)
