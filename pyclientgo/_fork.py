"""Repairing objects in a forked child, which has its parent's memory but none of its threads.

A lock that another thread held at the fork would stay locked for ever, and a socket is shared with
the parent, which is still using it.
"""

import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")

_LOCKS = (type(threading.Lock()), type(threading.RLock()), threading.Condition)

_owners: WeakKeyDictionary[Any, Callable[[Any], object] | None] = WeakKeyDictionary()
_pid = os.getpid()  # the process for which the registered objects have been repaired
_repairing = _pid
_turns: dict[int, Any] = {}  # a lock for each process, so that none is inherited while it is held


def on_fork(owner: T, repair: Callable[[T], object] | None = None) -> None:
    """In each child, free the locks among the attributes of `owner`, then call `repair(owner)`.

    This does not keep `owner` alive, so `repair` must not be one of its bound methods.
    """
    notice_fork()
    _owners[owner] = repair


def free_locks(*owners: object) -> None:
    """Release each lock and condition among the attributes of `owners`, whoever held it."""
    for owner in owners:
        for value in vars(owner).values():
            if isinstance(value, _LOCKS):
                # Private, but the only way there is; the `logging` module does the same.
                value._at_fork_reinit()  # type: ignore[union-attr]


def notice_fork() -> None:
    """Repair every owner if this is a new process.

    Python calls it after `os.fork`. We also call it ourselves, since a server that is written in
    C, such as uWSGI, may fork without telling Python.
    """
    global _pid, _repairing
    if (pid := os.getpid()) == _pid:
        return
    with _turns.setdefault(pid, threading.RLock()):
        if pid in (_pid, _repairing):  # a repair may register something, which leads back here
            return
        _repairing = pid
        owners = list(_owners.items())
        free_locks(*(owner for owner, _ in owners))
        for owner, repair in reversed(owners):  # newest first
            if repair is not None:
                repair(owner)
        _pid = pid


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=notice_fork)
