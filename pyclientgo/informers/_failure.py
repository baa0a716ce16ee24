"""Telling an owner that an informer has stopped for good."""

import threading
from collections.abc import Callable

from pyclientgo._fork import on_fork
from pyclientgo.informers._health import log

FailureCallback = Callable[[Exception], object]


class Failure:
    """An error that is set at most once, and the callbacks that wait for it. Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # guards the fields below
        self.error: Exception | None = None
        self._callbacks: list[FailureCallback] = []
        on_fork(self)

    def subscribe(self, callback: FailureCallback) -> None:
        """Call `callback` once with the error: now, if it is set already."""
        with self._lock:
            if (error := self.error) is None:
                self._callbacks.append(callback)
                return
        _call(callback, error)

    def set(self, error: Exception) -> None:
        with self._lock:
            if self.error is not None:
                return
            self.error = error
            callbacks, self._callbacks = self._callbacks, []
        for callback in callbacks:
            _call(callback, error)


def _call(callback: FailureCallback, error: Exception) -> None:
    try:
        callback(error)
    except Exception:
        log.exception("a callback failed while being told that %s", error)
