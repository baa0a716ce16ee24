"""Fences, which refuse the writes of a leader that has lost its leadership.

A term is the time for which one replica holds the Lease. Its fence is open during the term, and
closes for good when the term ends.

The leader's work runs in a context whose `role` is the fence, so all its writes are refused once
the fence closes. A thread that the work starts does not inherit that context. So the fence is also
added to the manager's client, where a closed fence refuses every thread that could be doing the
leader's work:

- While the work is still running, it refuses every thread except the one that called `run`.
- After the work has returned, it refuses the threads that were started during the term, such as a
  thread pool's workers. These are called leftovers.

With shards, fences are nested. The outermost covers all of the manager's work. Inside it is one
fence for each term, and inside that is one for each shard. A reconcile's `role` is the innermost.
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
"""The fence of the leader that this context works for, or "exempt" if it needs no Lease."""

calling_thread: ContextVar[threading.Thread | None] = ContextVar("pyclientgo_caller", default=None)
"""During a call of `client.aio`, this is the thread that awaits the call."""

# True in the context that created a manager, and in copies of that context. The program's own
# `asyncio.to_thread` calls have such a copy. A job that the leader left behind on the same thread
# pool does not, so the two can be told apart.
_is_program: ContextVar[bool] = ContextVar("pyclientgo_is_program", default=False)


def exempt_context() -> Context:
    """A new context that no fence applies to, for the library's writes of Leases and Events."""
    context = Context()
    context.run(role.set, "exempt")
    return context


class Fence:
    """The fence of one term of one leader.

    `has_lapsed` says whether the Lease has run out. It reads the clock, and is called before each
    write.
    """

    def __init__(self, has_lapsed: Callable[[], bool], cut: Cancel | None = None) -> None:
        self.cut = cut or Cancel()  # set once the term is over
        self._has_lapsed = has_lapsed
        self._pid = os.getpid()
        self._link = ExitStack()  # holds the subscription to the enclosing fence's `cut`
        # The fields below are replaced and never changed in place, so reading them needs no lock.
        self._owner: threading.Thread | None = None
        self._older_threads = WeakSet[threading.Thread]()  # those started before the term
        self._leftovers: WeakSet[threading.Thread] | None = None  # None until the work has returned
        self._inherited = WeakSet[threading.Thread]()  # the leftovers of earlier terms
        self._on_inherited: Callable[[threading.Thread], None] = lambda thread: None
        self.is_retired = False
        _is_program.set(True)

    def inner(
        self, has_lapsed: Callable[[], bool] = lambda: False, cut: Cancel | None = None
    ) -> "Fence":
        """Make a nested fence, which closes when this one does, or earlier.

        Call its `retire` when you are done with it.
        """
        # Use a new context, because the constructor sets `_is_program` and our caller is not the
        # user's program.
        fence = Context().run(Fence, lambda: self.is_closed() or has_lapsed(), cut)
        fence._owner = self._owner
        fence._link.enter_context(self.cut.calling(fence.cut.cancel))
        return fence

    def retire(self) -> None:
        self.is_retired = True
        self.cut.cancel()
        self._link.close()

    def keep_refusing(self, lost: "Fence", on_refusal: Callable[[threading.Thread], None]) -> None:
        """Keep refusing the leftovers of a `lost` term, even while this fence is open."""
        self._inherited = WeakSet([*lost._inherited, *(lost._leftovers or ())])
        self._on_inherited = on_refusal

    def run_begins(self) -> None:
        """Record the thread that runs the manager, and its process.

        The manager may have been created before a fork, in the parent process.
        """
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
            # A forked child does not see the Lease being renewed, so it cannot tell.
            return False
        if not self.cut.cancelled and self._has_lapsed():
            self.cut.cancel()
        return self.cut.cancelled

    def may_have_started_caller(self) -> bool:
        """Whether the leader's work may have started the calling thread.

        That is so if the thread was started during the term, and its context does not say whom it
        works for.
        """
        is_unknown = role.get() is None and not _is_program.get()
        return is_unknown and threading.current_thread() not in self._older_threads

    def refuses_caller(self) -> bool:
        """Whether to refuse a caller that has no `role`, as it may work for a term that is over."""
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
        self._all: tuple[Fence, ...] = ()  # never changed in place, so reading it needs no lock
        on_fork(self)

    def add(self, fence: Fence) -> None:
        """Add the fence of a new term, and drop the fences whose work has returned.

        The new term may well use the thread pools that an earlier term left behind.
        """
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
