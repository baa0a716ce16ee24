"""Handling SIGTERM and SIGINT in this process, and not in the children that it forks."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_SIGNALS = (signal.SIGTERM, signal.SIGINT)

# For each signal that we handle: our handler, and the one that it replaced. Only the main thread
# changes it.
_installed: dict[int, tuple[Any, Any]] = {}
_forking = threading.local()  # the signal mask that a thread had before it began to fork


@contextmanager
def handling_signals(on_signal: Callable[[], None]) -> Iterator[None]:
    """On the main thread, call `on_signal` for either signal during the block."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def handler(*_: object) -> None:
        on_signal()

    try:
        for number in _SIGNALS:
            previous = signal.getsignal(number)  # None if it was not installed from Python
            _installed[number] = (handler, signal.SIG_DFL if previous is None else previous)
            signal.signal(number, handler)
        yield
    finally:
        for installed, (_, previous) in _installed.items():
            signal.signal(installed, previous)
        _installed.clear()


def _block() -> None:
    """Block the signals during a fork. Python discards one that reaches the child too early."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS) if _installed else None


def _unblock() -> None:
    if (mask := getattr(_forking, "mask", None)) is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _restore_in_child() -> None:
    for number, (ours, previous) in _installed.items():
        if signal.getsignal(number) is ours:
            signal.signal(number, previous)
    _installed.clear()
    _unblock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_block, after_in_parent=_unblock, after_in_child=_restore_in_child)
