"""The deadlines of `Client.deadline`.

They are kept in a context variable, so they also apply in new tasks, in `asyncio.to_thread` and in
`client.aio`.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class _Block:
    owner: object
    deadline: float


_blocks: ContextVar[tuple[_Block, ...]] = ContextVar("pyclientgo_deadlines", default=())


@contextmanager
def limit(owner: object, seconds: float) -> Iterator[None]:
    """Give `owner` a deadline in this context, until the block ends."""
    block = _Block(owner, time.monotonic() + seconds)
    _blocks.set((*_open_blocks(), block))
    try:
        yield
    finally:
        # A task that was started inside the block has a copy of the context, and may outlive the
        # block. Clearing the owner lifts the deadline in those copies too.
        block.owner = None
        _blocks.set(_open_blocks())


def current(owner: object) -> float:
    """The earliest deadline of `owner` on the monotonic clock, or infinity if it has none."""
    if not (blocks := _blocks.get()):
        return math.inf
    return min((b.deadline for b in blocks if b.owner is owner), default=math.inf)


def _open_blocks() -> tuple[_Block, ...]:
    return tuple(block for block in _blocks.get() if block.owner is not None)
