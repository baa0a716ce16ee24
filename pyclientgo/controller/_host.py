"""What a Manager offers to the controllers that run under it, whoever made them."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, NamedTuple

from pyclientgo.controller._bridge import Bridge
from pyclientgo.controller._ownership import Ownership
from pyclientgo.informers import SharedInformer


class Host(NamedTuple):
    bridge: Bridge  # so that all of them share one event loop
    informers: Iterable[SharedInformer[Any]]  # it gives the present ones each time
    is_stopping: Callable[[], bool]
    ownership: Ownership | None = None  # for a controller that is to serve only some shards


current_host: ContextVar[Host | None] = ContextVar("pyclientgo_host", default=None)
