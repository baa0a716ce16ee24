"""Starting and joining an informer's threads."""

import threading
import time
from collections.abc import Callable, Iterable
from contextvars import Context

STOP_TIMEOUT = 0.8


def make_thread(name: str, run: Callable[[], object]) -> threading.Thread:
    # The context is empty. The caller's may hold a cancellation, such as that of a leader's term,
    # which must not end a shared informer.
    return threading.Thread(target=Context().run, args=(run,), name=name, daemon=True)


def join_all(
    threads: Iterable[threading.Thread], timeout: float | None, began: float | None = None
) -> bool:
    """Join each thread but the calling one. False if `timeout`, for all together, ran out.

    The timeout counts from `began`, on the monotonic clock, or else from now.
    """
    began = time.monotonic() if began is None else began
    others = [t for t in threads if t is not threading.current_thread() and t.is_alive()]
    for thread in others:
        thread.join(None if timeout is None else max(timeout - (time.monotonic() - began), 0))
    return not any(thread.is_alive() for thread in others)
