"""Work queues: each item is handled by one worker at a time, and no change to it is missed."""

from pyclientgo.errors import ShutDown
from pyclientgo.workqueue._delaying import DelayingQueue, RateLimitingQueue
from pyclientgo.workqueue._limiters import (
    BucketRateLimiter,
    ExponentialRateLimiter,
    FastSlowRateLimiter,
    MaxOfRateLimiter,
    MaxWaitRateLimiter,
    RateLimiter,
    default_controller_rate_limiter,
)
from pyclientgo.workqueue._queue import Queue

__all__ = [
    "BucketRateLimiter",
    "DelayingQueue",
    "ExponentialRateLimiter",
    "FastSlowRateLimiter",
    "MaxOfRateLimiter",
    "MaxWaitRateLimiter",
    "Queue",
    "RateLimiter",
    "RateLimitingQueue",
    "ShutDown",
    "default_controller_rate_limiter",
]
