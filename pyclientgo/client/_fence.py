"""Refusing the writes of a leader whose term is over.

The leader's work runs in a context that names its fence, and is refused for good. A thread that
the work starts has no such context, so the fence is also put on the manager's client. There it
refuses every thread that could be doing the leader's work:

    the work is still running    every thread, except the one that called `run`
    the work has returned        the threads that began during the term, such as a pool's

With shards, fences nest: one around all of the manager's work, in it one for each term, and in
that one for each shard. A reconcile's context names the innermost.
"""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import Context, ContextVar
from typing import Literal
from weakref import WeakSet

from pyclientgo._cancel import Cancel
from pyclientgo._fork import on_fork
from pyclientgo.errors import Stopped

role: ContextVar["Fence | Literal['exempt'] | None"] = ContextVar("pyclientgo_role", default=None)
"""The fence whose leader this context works for, or "exempt" for work that needs no Lease."""

calling_thread: ContextVar[threading.Thread | None] = ContextVar("pyclientgo_caller", default=None)
"""Inside a call of `client.aio`: the thread that awaits it."""

# True in the context that made a manager, and in its copies. That tells the program's own
# `asyncio.to_thread` from a job that was left behind on the same pool, which has no context.
_is_program: ContextVar[bool] = ContextVar("pyclientgo_is_program", default=False)


def exempt_context() -> Context:
    """An empty context for the library's own writes, of Leases and Events."""
    context = Context()
    context.run(role.set, "exempt")
    return context


class Fence:
    """One term of one leader. `has_lapsed` reads the clock, and is asked before each write."""

    def __init__(self, has_lapsed: Callable[[], bool], cut: Cancel | None = None) -> None:
        self.cut = cut or Cancel()  # set once the term is over
        self._has_lapsed = has_lapsed
        self._pid = os.getpid()
        self._link = ExitStack()  # to the fence around this one
        # The rest is replaced whole, so that it can be read at any time.
        self._owner: threading.Thread | None = None
        self._older_threads = WeakSet[threading.Thread]()  # they were there before the term
        self._leftovers: WeakSet[threading.Thread] | None = None  # None until the work has returned
        self._inherited = WeakSet[threading.Thread]()  # the leftovers of earlier terms
        self._on_inherited: Callable[[threading.Thread], None] = lambda thread: None
        self.is_retired = False
        _is_program.set(True)

    def inner(
        self, has_lapsed: Callable[[], bool] = lambda: False, cut: Cancel | None = None
    ) -> "Fence":
        """A fence that closes with this one, or earlier. Call its `retire` when done with it."""
        # In a context of its own, since whoever asks for it is not the program.
        fence = Context().run(Fence, lambda: self.is_closed() or has_lapsed(), cut)
        fence._owner = self._owner
        fence._link.enter_context(self.cut.calling(fence.cut.cancel))
        return fence

    def retire(self) -> None:
        self.is_retired = True
        self.cut.cancel()
        self._link.close()

    def keep_refusing(self, lost: "Fence", on_refusal: Callable[[threading.Thread], None]) -> None:
        """Go on refusing the threads that a lost term left behind, even while this one is open."""
        self._inherited = WeakSet([*lost._inherited, *(lost._leftovers or ())])
        self._on_inherited = on_refusal

    def run_begins(self) -> None:
        """Called by the thread that runs the manager, which may be in a child of its maker."""
        self._owner, self._pid = threading.current_thread(), os.getpid()

    def term_begins(self) -> None:
        self._older_threads = WeakSet(threading.enumerate())

    def work_has_returned(self) -> None:
        if self._leftovers is None:
            self._leftovers = WeakSet(
                t for t in threading.enumerate() if t not in self._older_threads
            )

    def is_closed(self) -> bool:
        if os.getpid() != self._pid:
            return False  # a forked child does not hear of renewals, so it cannot tell
        if not self.cut.cancelled and self._has_lapsed():
            self.cut.cancel()
        return self.cut.cancelled

    def may_have_started_caller(self) -> bool:
        """Whether the calling thread has no context to go by, and began during the term."""
        is_unknown = role.get() is None and not _is_program.get()
        return is_unknown and threading.current_thread() not in self._older_threads

    def refuses_caller(self) -> bool:
        """Whether a caller whose context says nothing may be working for a term that is over."""
        thread = calling_thread.get() or threading.current_thread()
        if thread in self._inherited and not _is_program.get():
            self._on_inherited(thread)
            return True
        if not self.is_closed() or thread is self._owner:
            return False
        return self._leftovers is None or (thread in self._leftovers and not _is_program.get())


class Fences:
    """The fences on one client and its clones."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # guards changes to _all
        self._all: tuple[Fence, ...] = ()  # replaced whole, so that it can be read at any time
        on_fork(self)

    def add(self, fence: Fence) -> None:
        """A new term begins. It may well use the pools that an earlier term left behind."""
        with self._lock:
            self._all = (*(other for other in self._all if other._leftovers is None), fence)

    def remove(self, fence: Fence) -> None:
        with self._lock:
            self._all = tuple(other for other in self._all if other is not fence)

    def check(self) -> None:
        """Raise `Stopped` unless the caller may write."""
        own = role.get()
        if own is None:
            refused = any(fence.refuses_caller() for fence in self._all)
        else:
            refused = isinstance(own, Fence) and own.is_closed()
        if refused:
            raise Stopped(
                "the write was not sent: the manager has lost its Lease, given up a shard or cut "
                "off its work, and this thread may be part of that work"
            )
