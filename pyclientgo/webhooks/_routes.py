"""One URL path of the server. Each has its own threads, so a slow handler delays no other."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context

from pyclientgo._cancel import Cancel, ambient
from pyclientgo._instruments import Counter, Gauge, Histogram

_REQUESTS = Counter(
    "controller_runtime_webhook_requests_total",
    "Total number of admission requests by HTTP status code.",
    ("webhook", "code"),
)
_LATENCY = Histogram(
    "controller_runtime_webhook_latency_seconds",
    "Histogram of the latency of processing admission requests",
    ("webhook",),
    (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10),
)
_IN_FLIGHT = Gauge(
    "controller_runtime_webhook_requests_in_flight",
    "Current number of admission requests being served.",
    ("webhook",),
)

THREADS = 64


class Route:
    """Calls `answer` on a new thread for each request, with at most `THREADS` running at once.

    `answer` takes the request's body and returns the response's. It runs in a copy of `context`.
    The methods of this class are called on the server's loop.
    """

    def __init__(
        self,
        path: str,
        answer: Callable[[bytes], bytes],
        context: Context,
        *,
        timeout: float,
        max_bytes: int,
    ) -> None:
        self.path = path
        self.timeout = timeout
        self.max_bytes = max_bytes
        self.in_flight = 0
        self.threads: set[threading.Thread] = set()
        self._answer = answer
        self._context = context
        self._free = asyncio.Semaphore(THREADS)

    def measure(self) -> Callable[[], None]:
        """Start exporting this route's metrics. Call the returned function to stop."""
        for code in ("200", "500"):
            _REQUESTS.declare(self.path, code)
        return _IN_FLIGHT.track(lambda: self.in_flight, self.path)

    def record(self, status: int, seconds: float) -> None:
        _REQUESTS.inc(self.path, str(status))
        _LATENCY.observe(seconds, self.path)

    async def answer(self, body: bytes) -> bytes:
        """Run the handler on a thread, and return the response's body.

        Cancelling this coroutine aborts the handler's client calls. The thread itself cannot be
        killed, so it counts towards `THREADS` until it ends.
        """
        loop, cancel = asyncio.get_running_loop(), Cancel()
        outcome: asyncio.Future[bytes | BaseException] = loop.create_future()

        def work() -> None:
            ambient.set(cancel)
            result: bytes | BaseException
            try:
                result = self._answer(body)
            except BaseException as error:
                result = error
            with suppress(RuntimeError):  # the server has closed
                loop.call_soon_threadsafe(finish, result)

        def finish(result: bytes | BaseException) -> None:
            self.threads.discard(thread)
            self._free.release()
            if not outcome.done():
                outcome.set_result(result)

        thread = threading.Thread(
            target=self._context.copy().run, args=[work], name="pyclientgo-webhook", daemon=True
        )
        await self._free.acquire()
        try:
            thread.start()
        except RuntimeError as error:  # the process cannot start another thread
            finish(error)
        else:
            self.threads.add(thread)
        try:
            result = await outcome
        except asyncio.CancelledError:
            cancel.cancel()
            raise
        if isinstance(result, BaseException):
            raise result
        return result
