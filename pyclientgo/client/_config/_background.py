"""Work for a client that may outlast the call which needed it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import Context
from typing import TypeVar

from pyclientgo._cancel import Cancel

R = TypeVar("R")

_CLOSE_TIMEOUT = 0.5  # enough to end a plugin that ignores SIGTERM


class BackgroundTasks:
    """Thread-safe. Each task has a thread, and only `close` cancels it."""

    def __init__(self) -> None:
        self._closed = Cancel()
        self._threads: set[threading.Thread] = set()

    def start(self, task: Callable[[Cancel], R]) -> Future[R]:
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
        """Cancel the background, and give them a moment to end, so that no process is left behind."""
        if self._closed.cancelled:
            return
        self._closed.cancel()
        deadline = time.monotonic() + _CLOSE_TIMEOUT
        for thread in self._threads.copy():
            if thread.is_alive() and thread is not threading.current_thread():
                thread.join(max(deadline - time.monotonic(), 0))
