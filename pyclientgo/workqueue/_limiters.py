"""Policies for how long a failed item waits. All are thread-safe, and work for any item type."""

import math
import threading
from collections.abc import Hashable
from typing import Generic, Protocol, runtime_checkable

from typing_extensions import TypeVar

from pyclientgo._checks import check_clock, check_count, check_positive, check_seconds
from pyclientgo.clock import Clock

T = TypeVar("T", bound=Hashable, default=Hashable)
T_contra = TypeVar("T_contra", bound=Hashable, contravariant=True, default=Hashable)


@runtime_checkable
class RateLimiter(Protocol[T_contra]):
    """What a `RateLimitingQueue` needs. Its methods are called from many threads."""

    def when(self, item: T_contra, /) -> float:
        """Count a failure of `item`, and return the seconds that it should wait."""

    def forget(self, item: T_contra, /) -> None:
        """Clear the failures of `item`."""

    def num_requeues(self, item: T_contra, /) -> int:
        """The failures of `item` since it was last forgotten."""


def check_limiter(name: str, limiter: RateLimiter[T]) -> RateLimiter[T]:
    if isinstance(limiter, type) or not isinstance(limiter, RateLimiter):
        raise TypeError(
            f"{name} must be an object with the methods when, forget and num_requeues, "
            f"not {limiter!r}"
        )
    return limiter


class _FailureCounts:
    def __init__(self) -> None:
        self._lock = threading.Lock()  # guards _failures
        self._failures: dict[Hashable, int] = {}

    def _fail(self, item: Hashable) -> int:
        """Count a failure, and return the number of earlier ones."""
        with self._lock:
            earlier = self._failures.get(item, 0)
            self._failures[item] = earlier + 1
            return earlier

    def forget(self, item: Hashable) -> None:
        with self._lock:
            self._failures.pop(item, None)

    def num_requeues(self, item: Hashable) -> int:
        with self._lock:
            return self._failures.get(item, 0)


class ExponentialRateLimiter(_FailureCounts):
    """An item waits `base` seconds after its first failure, and twice as long after each next.

    No wait is longer than `cap` seconds.
    """

    def __init__(self, base: float = 0.001, cap: float = 1000) -> None:
        super().__init__()
        self._base = check_seconds("base", base)
        self._cap = check_seconds("cap", cap)
        if cap < base:
            raise ValueError(f"cap must be at least base, but {cap} is below {base}")

    def when(self, item: Hashable) -> float:
        try:
            return min(math.ldexp(self._base, self._fail(item)), self._cap)
        except OverflowError:
            return self._cap


class FastSlowRateLimiter(_FailureCounts):
    """An item waits `fast` seconds after its first `fast_attempts` failures, then `slow`."""

    def __init__(self, fast: float, slow: float, fast_attempts: int) -> None:
        super().__init__()
        self._fast = check_seconds("fast", fast)
        self._slow = check_seconds("slow", slow)
        self._fast_attempts = check_count("fast_attempts", fast_attempts, minimum=0)

    def when(self, item: Hashable) -> float:
        return self._fast if self._fail(item) < self._fast_attempts else self._slow


class BucketRateLimiter:
    """All items share `qps` retries a second, after a first `burst` that need not wait.

    This is a token bucket. Each call to `when` reserves the next free slot, so the waits keep
    growing while failures come faster than `qps`. It does not count failures, so `num_requeues` is
    always 0.
    """

    def __init__(self, qps: float = 10, burst: int = 100, *, clock: Clock | None = None) -> None:
        self._qps = check_positive("qps", qps)
        self._burst = check_count("burst", burst, minimum=1)
        self._clock = check_clock(clock)
        self._lock = threading.Lock()  # guards the two fields below
        self._tokens = float(burst)  # negative while future slots are reserved
        self._counted_at = self._clock.monotonic()

    def when(self, item: Hashable) -> float:
        with self._lock:
            now = self._clock.monotonic()
            earned = (now - self._counted_at) * self._qps
            self._tokens = min(self._tokens + earned, self._burst) - 1
            self._counted_at = now
            return max(0.0, -self._tokens / self._qps)

    def forget(self, item: Hashable) -> None:
        pass

    def num_requeues(self, item: Hashable) -> int:
        return 0


class MaxOfRateLimiter(Generic[T]):
    """Asks every one of `limiters`, and returns the longest wait and the highest count."""

    def __init__(self, *limiters: RateLimiter[T]) -> None:
        if not limiters:
            raise ValueError("MaxOfRateLimiter needs at least one limiter")
        self._limiters = [check_limiter("each limiter", limiter) for limiter in limiters]

    def when(self, item: T) -> float:
        return max(limiter.when(item) for limiter in self._limiters)

    def forget(self, item: T) -> None:
        for limiter in self._limiters:
            limiter.forget(item)

    def num_requeues(self, item: T) -> int:
        return max(limiter.num_requeues(item) for limiter in self._limiters)


class MaxWaitRateLimiter(Generic[T]):
    """Limits each wait of `limiter` to `max_wait` seconds."""

    def __init__(self, limiter: RateLimiter[T], max_wait: float) -> None:
        self._limiter = check_limiter("limiter", limiter)
        self._max_wait = check_seconds("max_wait", max_wait)

    def when(self, item: T) -> float:
        return min(self._limiter.when(item), self._max_wait)

    def forget(self, item: T) -> None:
        self._limiter.forget(item)

    def num_requeues(self, item: T) -> int:
        return self._limiter.num_requeues(item)


def default_controller_rate_limiter(clock: Clock | None = None) -> RateLimiter[Hashable]:
    """client-go's default limiter, which takes the longer of two waits.

    Each item backs off from 5 ms to 1000 s. All items together get 10 retries a second, after a
    burst of 100.
    """
    return MaxOfRateLimiter(
        ExponentialRateLimiter(base=0.005, cap=1000),
        BucketRateLimiter(qps=10, burst=100, clock=clock),
    )
