"""The informers that a Manager waits for and reports on."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

from pyclientgo.controller._triggers import Watchable
from pyclientgo.informers import SharedInformer, SharedInformerFactory
from pyclientgo.informers._internal import InformerCore, core_of, for_each_informer, informer_for


class Caches:
    """The informers of `factory`, and any others that a controller watches.

    The manager neither starts nor stops those others: whoever made them does.
    """

    def __init__(self, factory: SharedInformerFactory) -> None:
        self.factory = factory
        self._lock = threading.Lock()  # guards the fields below
        self._borrowed: list[SharedInformer[Any]] = []
        self._observer: Callable[[InformerCore], None] = lambda informer: None

    def for_each(self, observer: Callable[[InformerCore], None]) -> None:
        """Call `observer` once for each present and future informer. It must not block."""
        with self._lock:
            self._observer = observer
            present = self._borrowed.copy()
        for informer in present:
            observer(core_of(informer))
        for_each_informer(self.factory, observer)

    def informer(self, source: Watchable) -> SharedInformer[Any]:
        """The informer for a kind. Given an informer, keep track of that one and return it."""
        if not isinstance(source, SharedInformer):
            return informer_for(self.factory, source)
        if source not in self.factory:
            with self._lock:
                if source not in self._borrowed:
                    self._borrowed.append(source)
                    self._observer(core_of(source))
        return source

    def __iter__(self) -> Iterator[SharedInformer[Any]]:
        with self._lock:
            return iter([*self.factory, *self._borrowed])

    def unsynced(self) -> list[str]:
        """The name of each informer that has not synced, with the reason."""
        return [
            f"{health.name} ({health.last_error or 'no error so far; was it started?'})"
            for health in map(SharedInformer.health, self)
            if not health.synced
        ]
