"""What a Manager offers to the controllers that run under it, whoever made them."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, NamedTuple

from pyclientgo.controller._bridge import Bridge
from pyclientgo.controller._ownership import Ownership
from pyclientgo.informers import SharedInformer


class Host(NamedTuple):
    """A controller's `run` finds this in `current_host`. Without a manager, that is None."""

    bridge: Bridge  # so that all controllers share one event loop
    informers: Iterable[SharedInformer[Any]]  # each iteration yields the current ones
    is_stopping: Callable[[], bool]
    ownership: Ownership | None = None  # for a controller that is to serve only some shards


current_host: ContextVar[Host | None] = ContextVar("pyclientgo_host", default=None)
