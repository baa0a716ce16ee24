"""Keeping track of the calls that a coroutine runs with `asyncio.to_thread`.

Cancelling the coroutine ends its `await` at once, but the call goes on running on its thread. A
reconcile must not count as finished until that call has returned, or its key could be reconciled
twice at the same time.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class ThreadJobs:
    """The unfinished jobs of one task, and of the tasks that it creates. Thread-safe."""

    def __init__(self) -> None:
        self._changed = threading.Condition()  # guards _unfinished
        self._unfinished = 0

    def add(self, job: Future[Any]) -> None:
        with self._changed:
            self._unfinished += 1
        job.add_done_callback(self._finished)

    def wait(self) -> None:
        """Block until each job has returned, or was cancelled before it began."""
        with self._changed:
            self._changed.wait_for(lambda: not self._unfinished)

    def _finished(self, job: Future[Any]) -> None:
        with self._changed:
            self._unfinished -= 1
            self._changed.notify_all()


current_jobs: ContextVar[ThreadJobs | None] = ContextVar("pyclientgo_jobs", default=None)


class TrackingExecutor(ThreadPoolExecutor):
    """As a loop's default executor, it adds each job to the `current_jobs` of the calling task."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        job = super().submit(fn, *args, **kwargs)
        if (jobs := current_jobs.get()) is not None:
            jobs.add(job)
        return job
