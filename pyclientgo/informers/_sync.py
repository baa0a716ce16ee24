"""Waiting until informers have their first list in the cache."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from pyclientgo._checks import check_timeout
from pyclientgo._waiting import wait_for_any
from pyclientgo.errors import Stopped, WaitTimeout
from pyclientgo.informers._core import InformerCore
from pyclientgo.informers._health import log
from pyclientgo.informers._until import waker

# Seconds before we warn of an informer that is not started. Another thread may be about to start
# it.
_START_PATIENCE = 2.0


def wait_for_sync(informers: Sequence[InformerCore], timeout: float | None) -> None:
    timeout, began = check_timeout("timeout", timeout), time.monotonic()
    _require_following(informers)
    for informer in informers:
        left = None if timeout is None else max(timeout - (time.monotonic() - began), 0)
        if not informer.started and (left is None or left > _START_PATIENCE):
            wait_for_any(informer.cache.end_of_sync, timeout=_START_PATIENCE)
            if not informer.started and not informer.stopped:
                log.warning("waiting for informer %s: call start()", informer.describe())
            left = None if left is None else left - _START_PATIENCE
        wait_for_any(informer.cache.end_of_sync, timeout=left)
    _require_synced(informers, timeout)


async def synced(informers: Sequence[InformerCore], timeout: float | None) -> None:
    timeout = check_timeout("timeout", timeout)
    _require_following(informers)
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            for informer in informers:
                if not informer.cache.end_of_sync.cancelled:
                    ended = asyncio.Event()
                    with informer.cache.end_of_sync.calling(waker(ended)):
                        await ended.wait()
    _require_synced(informers, timeout)


def _require_following(informers: Sequence[InformerCore]) -> None:
    """Raise `Stopped` for an informer that was inherited in a fork, or has synced and stopped."""
    for informer in informers:
        informer.refuse_if_inherited()
        if informer.cache.has_synced:
            informer.refuse_if_stopped()


def _require_synced(informers: Sequence[InformerCore], timeout: float | None) -> None:
    late = [informer for informer in informers if not informer.cache.has_synced]
    states = "; ".join(informer.describe() for informer in late)
    if any(informer.stopped for informer in late):
        raise Stopped(f"stopped before syncing: {states}")
    if late:
        cause = late[0].health().last_error
        raise WaitTimeout(f"not synced after {timeout} s: {states}") from cause
