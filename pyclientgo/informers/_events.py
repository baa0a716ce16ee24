"""An informer's changes as an asyncio stream."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from pyclientgo.informers._cache import Cache
from pyclientgo.informers._inbox import Change, Inbox
from pyclientgo.informers._until import waker
from pyclientgo.objects import Object

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Event(Generic[T]):
    """One change. `object` is the new state, or for a delete the last; updates also have `old`."""

    type: Literal["added", "updated", "deleted"]
    object: Object[T]
    old: Object[T] | None = None


async def stream_events(cache: Cache, name: str) -> AsyncGenerator[Event[Any], None]:
    arrived = asyncio.Event()
    inbox = Inbox(name, waker(arrived))
    try:
        await asyncio.to_thread(cache.subscribe, inbox)  # it waits for the cache's lock
        while not inbox.closed:
            arrived.clear()
            if (change := inbox.take()) is not None:
                yield _event(change)
                await asyncio.sleep(0)  # a long backlog must not starve the other tasks
            elif not inbox.closed:
                await arrived.wait()
    finally:
        inbox.close()


def _event(change: Change) -> Event[Any]:
    old, new, from_list = change.old, change.new, change.from_list
    if new is None:
        assert old is not None
        return Event("deleted", Object(old, final_state_unknown=from_list))
    if old is None:
        return Event("added", Object(new, in_initial_list=from_list))
    return Event("updated", Object(new), Object(old))
