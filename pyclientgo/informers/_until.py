"""Waiting until one object of a cache satisfies a predicate.

The cache only queues each state, so the predicate runs on the caller's thread and under no lock.
`block_until` and `await_until` return the state that satisfied it. They return False if the time
runs out or the cache is closed, after testing the states that had been queued by then.
"""

import asyncio
import inspect
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Literal, TypeAlias

from pyclientgo.informers._cache import Cache
from pyclientgo.informers._followers import Follower
from pyclientgo.objects import Object
from pyclientgo.objects._internal import Record

Predicate: TypeAlias = Callable[[Object[Any] | None], object]
Result: TypeAlias = Object[Any] | Literal[False] | None

_LONGEST_WAIT = 86400.0  # locks refuse a timeout that is too large


def block_until(cache: Cache, key: str, predicate: Predicate, timeout: float | None) -> Result:
    began = time.monotonic()
    wakeups: SimpleQueue[None] = SimpleQueue()  # safe in a signal handler
    with Follower(cache.followers, key, lambda: wakeups.put(None)) as follower:
        cache.follow(follower)
        while True:
            is_last_check = follower.closed or _time_left(timeout, began) <= 0
            if (found := _first_match(follower.states, predicate)) is not False or is_last_check:
                return found
            with suppress(Empty):
                wakeups.get(timeout=_time_left(timeout, began))


async def await_until(
    cache: Cache, key: str, predicate: Predicate, timeout: float | None
) -> Result:
    began, changed = time.monotonic(), asyncio.Event()
    with Follower(cache.followers, key, waker(changed)) as follower:
        if not cache.follow(follower, blocking=False):  # a large batch must not hold up the loop
            await asyncio.to_thread(cache.follow, follower)
        while True:
            changed.clear()
            is_last_check = follower.closed or _time_left(timeout, began) <= 0
            if (found := _first_match(follower.states, predicate)) is not False or is_last_check:
                return found
            with suppress(TimeoutError):
                async with asyncio.timeout(_time_left(timeout, began)):
                    await changed.wait()


def waker(event: asyncio.Event) -> Callable[[], None]:
    """A function that sets `event` from any thread. Call this on the event's loop."""
    loop = asyncio.get_running_loop()

    def wake() -> None:
        with suppress(RuntimeError):  # the loop has been closed
            loop.call_soon_threadsafe(event.set)

    return wake


def _first_match(states: deque[Record | None], predicate: Predicate) -> Result:
    """Test only the states that are queued now, so that a busy key cannot outlast the timeout."""
    for _ in range(len(states)):
        record = states.popleft()
        obj: Object[Any] | None = None if record is None else Object(record)
        if inspect.iscoroutine(answer := predicate(obj)):  # which would count as true
            answer.close()
            raise TypeError("the predicate returned a coroutine: use a plain function")
        if answer:
            return obj
    return False


def _time_left(timeout: float | None, began: float) -> float:
    left = _LONGEST_WAIT if timeout is None else timeout - (time.monotonic() - began)
    return min(max(left, 0), _LONGEST_WAIT)
