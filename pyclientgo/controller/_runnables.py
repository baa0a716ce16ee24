"""A set of long-running functions that start and stop together."""

import threading
from collections.abc import Callable
from contextvars import Context

from pyclientgo._waiting import StopEvent

Runnable = Callable[[threading.Event], object]


class Runnables:
    """Runs each function on a thread of its own.

    When a function ends, its thread calls `on_error` if it raised, and then `on_exit`.
    """

    def __init__(
        self, on_error: Callable[[str, BaseException], None], on_exit: Callable[[], None]
    ) -> None:
        self._on_error = on_error
        self._on_exit = on_exit
        self._stop = StopEvent()
        self._lock = threading.Lock()  # guards the fields below
        self._context: Context | None = None  # None until started
        self._waiting: list[tuple[str, Runnable]] = []
        self._running: dict[threading.Thread, str] = {}
        self._threads: list[threading.Thread] = []
        self.has_started = False  # whether any function has; it may be read without the lock

    def add(self, name: str, run: Runnable) -> None:
        with self._lock:
            self._waiting.append((name, run))
            self._launch_locked()

    def start(self, context: Context) -> None:
        """Run each function, and any that are added later, in a copy of `context`."""
        with self._lock:
            self._context = context
            self._launch_locked()

    def withdraw(self) -> bool:
        """Undo `start`. Returns False if it is too late, because a function has started."""
        with self._lock:
            self._context = None
            return not self.has_started

    def stop(self) -> None:
        """Ask each function to return. None starts after this."""
        with self._lock:
            self._stop.set()

    def running(self) -> list[str]:
        with self._lock:
            return list(self._running.values())

    def join_finished(self) -> None:
        with self._lock:
            finished = [thread for thread in self._threads if thread not in self._running]
        for thread in finished:
            thread.join()

    def _launch_locked(self) -> None:
        while self._waiting and self._context is not None and not self._stop.is_set():
            name, run = self._waiting.pop(0)
            self.has_started = True
            # A daemon, so that a function which ignores `stop` cannot keep the process alive after
            # it has lost the Lease.
            thread = threading.Thread(
                target=self._context.copy().run,
                args=(self._run, name, run),
                name=f"pyclientgo-{name}",
                daemon=True,
            )
            thread.start()
            self._running[thread] = name
            self._threads = [*(t for t in self._threads if t.is_alive()), thread]

    def _run(self, name: str, run: Runnable) -> None:
        try:
            run(self._stop)
        except BaseException as error:
            # Reported while still listed as running, so that a drain cannot end without it.
            self._on_error(name, error)
        with self._lock:
            del self._running[threading.current_thread()]
        self._on_exit()
