"""Running a client's slow logins on threads, so that they can outlive the call that began them."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import Context
from typing import TypeVar

from pyclientgo._cancel import Cancel

R = TypeVar("R")

_CLOSE_TIMEOUT = 0.5  # seconds; long enough to kill a plugin that ignores SIGTERM


class BackgroundTasks:
    """Runs each task on its own thread. Only `close` cancels a task. Thread-safe."""

    def __init__(self) -> None:
        self._closed = Cancel()
        self._threads: set[threading.Thread] = set()

    def start(self, task: Callable[[Cancel], R]) -> Future[R]:
        """Start `task`, passing it a `Cancel` that `close` sets. Raises `Stopped` if closed."""
        future = Future[R]()

        def run() -> None:
            try:
                self._closed.check()
                future.set_result(task(self._closed))
            except BaseException as error:
                future.set_exception(error)
            finally:
                self._threads.discard(thread)

        self._closed.check()
        thread = threading.Thread(
            target=Context().run, args=[run], name="pyclientgo-login", daemon=True
        )
        self._threads.add(thread)
        thread.start()
        return future

    def close(self) -> None:
        """Cancel the tasks, and wait briefly for them, so that no plugin is left running."""
        if self._closed.cancelled:
            return
        self._closed.cancel()
        deadline = time.monotonic() + _CLOSE_TIMEOUT
        for thread in self._threads.copy():
            if thread.is_alive() and thread is not threading.current_thread():
                thread.join(max(deadline - time.monotonic(), 0))
