"""The informers that a Manager waits for and reports on."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

from pyclientgo.controller._sources import Watchable
from pyclientgo.informers import SharedInformer, SharedInformerFactory


class Caches:
    """Those of `factory`, and any others that a controller watches, which are not ours to run."""

    def __init__(self, factory: SharedInformerFactory) -> None:
        self.factory = factory
        self._lock = threading.Lock()  # guards _borrowed
        self._borrowed: list[SharedInformer[Any]] = []
        self._on_failure: Callable[[Exception], None] = lambda error: None

    def on_failure(self, callback: Callable[[Exception], None]) -> None:
        """Report each informer that stops for good by itself. Set it before `informer` is used."""
        self._on_failure = callback
        self.factory._on_failure(callback)

    def informer(self, source: Watchable) -> SharedInformer[Any]:
        if not isinstance(source, SharedInformer):
            return self.factory._informer_for(source)
        if source not in self.factory:
            with self._lock:
                if source not in self._borrowed:
                    self._borrowed.append(source)
                    source._on_failure(self._on_failure)
        return source

    def __iter__(self) -> Iterator[SharedInformer[Any]]:
        with self._lock:
            return iter([*self.factory, *self._borrowed])

    def unsynced(self) -> list[str]:
        """Each one that is not filled yet, with the reason."""
        return [
            f"{health.name} ({health.last_error or 'no error so far; was it started?'})"
            for health in map(SharedInformer.health, self)
            if not health.synced
        ]
