"""Running a client's blocking calls on a bounded number of threads, for its coroutines."""

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext
from contextvars import Context, copy_context
from typing import TypeVar

from pyclientgo._cancel import Cancel, ambient
from pyclientgo._fork import on_fork
from pyclientgo.client._fence import calling_thread
from pyclientgo.errors import Stopped, TransportError

R = TypeVar("R")


class ThreadPool:
    """Runs jobs on up to `limit` threads.

    A thread ends as soon as the queue is empty, so the pool does not need closing.
    """

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._lock = threading.Lock()  # guards the two fields below
        self._jobs: deque[Callable[[], None]] = deque()
        self._running = 0
        on_fork(self, ThreadPool._forget_jobs)

    def _forget_jobs(self) -> None:
        """A forked child must not repeat the calls that its parent has queued."""
        self._jobs.clear()
        self._running = 0

    async def run(self, function: Callable[[], R], deadline: float = math.inf) -> R:
        """Call `function` on a thread, in a copy of this task's context.

        Cancelling the task aborts the function's requests.
        """
        cancel, context, future = Cancel(), copy_context(), Future[R]()
        context.run(calling_thread.set, threading.current_thread())

        def job() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(context.run(_cancellable, function, cancel))
                except BaseException as error:
                    future.set_exception(error)

        result = asyncio.wrap_future(future)
        self._submit(job)
        try:
            if deadline < math.inf:
                await asyncio.wait([result], timeout=deadline - time.monotonic())
                if future.cancel():  # a job that has started enforces the deadline itself
                    raise TransportError("timed out, waiting behind the client's other calls")
            return await result
        finally:
            future.cancel()
            result.cancel()
            cancel.cancel()

    def _submit(self, job: Callable[[], None]) -> None:
        with self._lock:
            self._jobs.append(job)
            if self._running < self._limit:
                threading.Thread(
                    target=Context().run, args=[self._work], name="pyclientgo-aio", daemon=True
                ).start()
                self._running += 1

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._jobs:
                    self._running -= 1
                    return
                job = self._jobs.popleft()
            job()


def _cancellable(function: Callable[[], R], cancel: Cancel) -> R:
    outer = ambient.get()
    with nullcontext() if outer is None else outer.calling(cancel.cancel):
        ambient.set(cancel)
        try:
            return function()
        except Stopped:
            if outer is not None:
                outer.check()  # the outer signal may raise a more specific error
            raise
