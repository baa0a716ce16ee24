"""Runs coroutines for worker threads, so that one controller serves `def` and `async def`."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from typing import Generic, TypeVar

from pyclientgo._cancel import Cancel, Subscription
from pyclientgo.controller._thread_jobs import ThreadJobs, TrackingExecutor, current_jobs
from pyclientgo.errors import Stopped

T = TypeVar("T")


class Bridge:
    """Runs awaitables on `loop`. If none is given, it starts its own when one is first needed."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._cancel = Cancel()
        self._lock = threading.Lock()  # guards the fields below
        self._loop = loop
        self._own: tuple[threading.Thread, asyncio.Future[None]] | None = None

    @property
    def cancelled(self) -> bool:
        return self._cancel.cancelled

    def cancel(self) -> None:
        """Cancel each awaitable that is running, and each that comes later. Does not block."""
        self._cancel.cancel()

    def on_cancel(self, callback: Callable[[], object]) -> Subscription:
        """Call `callback` if `cancel` is called before the subscription is closed."""
        return self._cancel.calling(callback)

    def limited_by(self, cancel: Cancel) -> "Bridge":
        """A bridge to the same loop. Its awaitables are also cancelled when `cancel` is set."""
        return _Limited(self, cancel)

    def result(self, value: T | Awaitable[T]) -> T:
        """Return `value`. If it is awaitable, await it on the loop, in this thread's context.

        Even after `cancel` this blocks until the awaitable has ended, `finally` blocks included.
        """
        return self._wait(value, self._cancel) if inspect.isawaitable(value) else value

    def _wait(self, awaitable: Awaitable[T], cancel: Cancel) -> T:
        call = _Call[T](awaitable)
        try:
            if cancel.cancelled:
                raise asyncio.CancelledError
            loop = self.running_loop()
            loop.call_soon_threadsafe(call.start)
        except BaseException:
            call.discard()
            raise

        def interrupt() -> None:
            with suppress(RuntimeError):  # a closed loop has nothing left to cancel
                loop.call_soon_threadsafe(call.interrupt)

        try:
            with cancel.calling(interrupt):
                return call.outcome.result()
        finally:
            if cancel.cancelled:
                call.jobs.wait()

    def close(self, timeout: float | None = None) -> None:
        """End the loop if it is our own, cancelling the tasks that were left on it."""
        self.cancel()
        with self._lock:
            own, self._own = self._own, None
        if own is not None:
            thread, closing = own
            closing.get_loop().call_soon_threadsafe(closing.set_result, None)
            thread.join(timeout)

    def running_loop(self) -> asyncio.AbstractEventLoop:
        """The loop, which is started now if it is our own and has not been needed yet."""
        with self._lock:
            if self._loop is None:
                if self.cancelled:  # `close` may have run, and then nothing would stop a new loop
                    raise asyncio.CancelledError
                loop = self._loop = asyncio.new_event_loop()
                loop.set_default_executor(TrackingExecutor(thread_name_prefix="asyncio"))
                closing = loop.create_future()
                thread = threading.Thread(
                    target=_run_until, args=(closing,), name="pyclientgo-asyncio", daemon=True
                )
                thread.start()
                self._own = (thread, closing)
            return self._loop


class _Limited(Bridge):
    def __init__(self, whole: Bridge, limit: Cancel) -> None:
        super().__init__()
        self._whole = whole
        self._limit = limit

    @property
    def cancelled(self) -> bool:
        return self._whole.cancelled or self._limit.cancelled

    def _wait(self, awaitable: Awaitable[T], cancel: Cancel) -> T:
        with self._whole.on_cancel(cancel.cancel), self._limit.calling(cancel.cancel):
            return self._whole._wait(awaitable, cancel)


def is_on_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


async def await_thread(name: str, run: Callable[[], None], on_cancel: Callable[[], None]) -> None:
    """Like `asyncio.to_thread`, but each cancellation calls `on_cancel` and the wait goes on.

    `CancelledError` is raised once `run` has ended. But if `run` raised an error other than
    `Stopped`, that error is raised instead.
    """
    loop = asyncio.get_running_loop()
    outcome: asyncio.Future[BaseException | None] = loop.create_future()

    def report() -> None:
        failure = None
        try:
            run()
        except BaseException as error:
            failure = error
        with suppress(RuntimeError):  # the loop has been closed meanwhile
            loop.call_soon_threadsafe(outcome.set_result, failure)

    thread = threading.Thread(target=copy_context().run, args=(report,), name=name, daemon=True)
    thread.start()
    cancelled = None
    while not outcome.done():
        try:
            await asyncio.shield(outcome)
        except asyncio.CancelledError as error:
            cancelled = error
            on_cancel()
    thread.join()  # it has nothing left to do but end
    failure = outcome.result()
    if cancelled is not None and (failure is None or isinstance(failure, Stopped)):
        raise cancelled
    if failure is not None:
        raise failure


def _run_until(closing: asyncio.Future[None]) -> None:
    with asyncio.Runner(loop_factory=closing.get_loop) as runner:
        runner.get_loop().run_until_complete(closing)


class _Call(Generic[T]):
    """One awaitable that runs on the loop. `start` and `interrupt` run on the loop."""

    def __init__(self, awaitable: Awaitable[T]) -> None:
        self._awaitable = awaitable
        self.outcome = Future[T]()
        self.jobs = ThreadJobs()

    def start(self) -> None:
        self._task = asyncio.create_task(self._await())
        self._task.add_done_callback(self._settle)

    def interrupt(self) -> None:
        self._task.cancel()

    def discard(self) -> None:
        if inspect.iscoroutine(self._awaitable):
            self._awaitable.close()

    async def _await(self) -> None:
        current_jobs.set(self.jobs)
        try:
            self.outcome.set_result(await self._awaitable)
        except BaseException as error:  # SystemExit included, which would stop the caller's loop
            self.outcome.set_exception(error)

    def _settle(self, task: asyncio.Task[None]) -> None:
        if not self.outcome.done():  # cancelled before its first step
            self.discard()
            self.outcome.set_exception(asyncio.CancelledError())
