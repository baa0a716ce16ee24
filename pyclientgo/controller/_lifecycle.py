"""The order in which a Manager's work starts and stops."""

import logging
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import Context, copy_context
from typing import TYPE_CHECKING

from pyclientgo._cancel import Cancel, ambient
from pyclientgo._waiting import Wakeup
from pyclientgo.client._internal import Fence, Fences, role
from pyclientgo.controller._bridge import Bridge
from pyclientgo.controller._caches import Caches
from pyclientgo.controller._election import LeaderElector
from pyclientgo.controller._host import Host, current_host
from pyclientgo.controller._runnables import Runnables
from pyclientgo.controller._sharding import Candidate, Sharding
from pyclientgo.errors import Error, LeadershipLost, Stopped, WaitTimeout
from pyclientgo.informers._internal import InformerCore

if TYPE_CHECKING:
    from pyclientgo.webhooks._internal import Replica

_log = logging.getLogger("pyclientgo.manager")

# Polled, because the webhooks' drain ends after a period without requests, and no event marks that.
_DRAIN_POLL = 0.02
_LAST_CHANCE = 0.5  # seconds for interrupted work to return, after the drain has run out of time


class Lifecycle:
    """Fills the caches, and then runs the manager's functions and controllers.

    `everywhere` holds those that run on every replica, and `leading` those that run only on the
    leader. To *drain* is to ask them to stop and wait for them. To *cut off* is to interrupt their
    calls and refuse their writes.

    With shards, the controllers run on every replica. Only the other functions in `leading` wait
    until this replica is the leader.
    """

    def __init__(
        self,
        caches: Caches,
        fences: Fences,
        elector: LeaderElector | None,
        shards: int | None,
        sync_timeout: float | None,
        shutdown_timeout: float | None,
    ) -> None:
        self._caches = caches
        self._sync_timeout = sync_timeout
        self._elector = elector
        self._shutdown_timeout = shutdown_timeout
        self._wakeup = Wakeup()  # wakes the thread that calls `run`
        self.end_of_start = Cancel()
        """Set once the caches are filled and the work begins, or once the manager is stopping."""
        # These flags only ever turn true, so they need no lock, and a signal handler may set them.
        self._interrupted = False
        self.started = False
        self.stopping = False
        self.hurried = False
        self._errors: queue.SimpleQueue[BaseException] = queue.SimpleQueue()
        self._fences = fences  # what the manager's client checks before each write
        self.fence = Fence(self._is_deposed)
        self.everywhere = Runnables(self._work_failed, self._wakeup.wake)
        self.leading = Runnables(self._work_failed, self._leading_function_ended)
        self.controllers = self.leading
        self.sharding: Sharding | None = None
        if elector is not None and shards is not None:

            def make(candidate: Candidate) -> Sharding:
                return Sharding(candidate, shards, self.fence, fences, caches, self.leading)

            self.sharding = elector._shard(make)
            self.controllers = Runnables(self._work_failed, self._leading_function_ended)
        self._election = Runnables(self._fail, self._wakeup.wake)
        self.webhooks: Replica | None = None

    def stop(self, *, hurry: bool = False) -> None:
        """Begin the drain, or with `hurry` skip what is left of it. Safe in a signal handler."""
        if hurry:
            self.hurried = True
        self.stopping = True
        self.end_of_start.cancel()
        self._wakeup.wake()

    def interrupt(self) -> None:
        """For a signal or a cancellation: the first begins the drain, and the next skips it."""
        again, self._interrupted = self._interrupted, True
        self.stop(hurry=again)

    def run(self, bridge: Bridge) -> None:
        """Start the work, wait for a stop, wind the work down, and raise the first failure."""
        try:
            if self._sync():
                self._start(bridge)
                self._wakeup.wait_for(lambda: self.stopping, None)
        finally:
            self.stop()
            try:
                with self._draining_webhooks():
                    self._wind_down(bridge)
            finally:
                self._caches.factory.stop()
        if not self._errors.empty():
            raise self._errors.get()

    def _sync(self) -> bool:
        """Fill the caches. Returns False if a stop came first."""
        # Not in the constructor: the process may fork before `run`, and that drops the callbacks.
        self._caches.for_each(self._observe)
        if self.stopping:
            return False
        self._caches.factory.start()
        unsynced = self._caches.unsynced
        self._wakeup.wait_for(lambda: self.stopping or not unsynced(), self._sync_timeout)
        if not self.stopping and (late := unsynced()):
            raise WaitTimeout(f"not synced after {self._sync_timeout} s: {'; '.join(late)}")
        return not self.stopping

    def _start(self, bridge: Bridge) -> None:
        self.started = True
        self.end_of_start.cancel()
        host = Host(bridge, self._caches, lambda: self.stopping or self.fence.is_closed())
        self.everywhere.start(_context(host, None))
        if self.sharding is not None:
            self._start_sharded(host, self.sharding)
            return
        context = _context(host, self.fence)
        if (elector := self._elector) is None:
            self._begin_term(context)
            return

        def lead(ended: threading.Event) -> None:
            if ended.is_set() or self.stopping:
                return  # this replica is stopping, so give the Lease back at once
            self._begin_term(context)
            ended.wait()
            self._cut_off(bridge)

        self._election.add("election", lambda stop: elector.run(lead, stop))
        self._election.start(copy_context())

    def _start_sharded(self, host: Host, sharding: Sharding) -> None:
        def lead(term: Fence) -> None:
            if not self.stopping:
                self.leading.start(_context(host, term))

        self._begin_term(_context(host._replace(ownership=sharding.ownership), self.fence))
        self._election.add("election", lambda stop: sharding.run(lead))
        self._election.start(copy_context())

    def _begin_term(self, context: Context) -> None:
        self.fence.term_begins()
        self._fences.add(self.fence)
        if self.stopping:  # `_cut_off` may have run already
            self._fences.remove(self.fence)
        else:
            self.controllers.start(context)

    def _is_deposed(self) -> bool:
        return self._elector is not None and not self._elector.healthy

    @contextmanager
    def _draining_webhooks(self) -> Iterator[None]:
        """Keep serving webhooks during the block, whose writes may need them. Then drain them."""
        if (webhooks := self.webhooks) is None:
            yield
            return
        webhooks.begin_drain()
        yield
        limit = self._shutdown_timeout
        self._wakeup.wait_for(
            lambda: self.hurried or webhooks.finish_drain(), limit, poll=_DRAIN_POLL
        )

    def _wind_down(self, bridge: Bridge) -> None:
        _log.info("stopping")
        if self.sharding is not None:
            self.sharding.leave()
        drained = self._drain()
        unfinished = self._running()
        self._cut_off(bridge)
        if not drained:
            self._wakeup.wait_for(lambda: not self._running(), _LAST_CHANCE)
            if self.leading.running() and self._elector is not None:
                # A successor must not start beside work that is still going on.
                self._elector._release = False
        if self.sharding is not None:
            self.sharding.finish(is_idle=not self._fenced_work())
        self._election.stop()
        self._wakeup.wait_for(lambda: not self._election.running(), None)
        for group in (self.everywhere, self.leading, self.controllers, self._election):
            group.join_finished()
        if unfinished:
            self._errors.put(self._unfinished_error(", ".join(unfinished)))
        bridge.close(_LAST_CHANCE if self._running() else self._shutdown_timeout)

    def _drain(self) -> bool:
        """Ask all work to stop, and wait for it. Returns False if some is still running.

        The controllers have stopped taking keys already, as they watch `stopping`.
        """
        began, limit = time.monotonic(), self._shutdown_timeout
        # The functions of every replica stop first, as they may depend on the leader's. They get
        # half of the time.
        self.everywhere.stop()
        self._wakeup.wait_for(
            lambda: self.hurried or not self.everywhere.running(), limit and limit / 2
        )
        self._stop_fenced_work()
        left = None if limit is None else limit - (time.monotonic() - began)
        self._wakeup.wait_for(lambda: self.hurried or not self._running(), left)
        return not self._running()

    def _cut_off(self, bridge: Bridge) -> None:
        self._stop_fenced_work()
        if self.sharding is not None:
            self.sharding.ownership.cut_off()
        if not (self.fence.is_closed() or self._fenced_work()):
            self._fences.remove(self.fence)  # all work has returned, so no write needs refusing
        self.fence.cut.cancel()
        bridge.cancel()
        self._leading_function_ended()

    def _leading_function_ended(self) -> None:
        if self.fence.cut.cancelled and not self._fenced_work():
            self.fence.work_has_returned()
        self._wakeup.wake()

    def _running(self) -> list[str]:
        return [*self.everywhere.running(), *self._fenced_work()]

    def _fenced_work(self) -> list[str]:
        sharded = [] if self.sharding is None else self.controllers.running()
        return [*self.leading.running(), *sharded]

    def _stop_fenced_work(self) -> None:
        self.leading.stop()
        self.controllers.stop()

    def _unfinished_error(self, names: str) -> Exception:
        if self.hurried:
            return Stopped(f"the manager was told to stop again, and did not wait for {names}")
        return WaitTimeout(f"{names} did not stop within {self._shutdown_timeout} s")

    def _work_failed(self, name: str, error: BaseException) -> None:
        # Errors after the cut-off are only logged. `run` must raise the cause of the cut-off, such
        # as `LeadershipLost`, and that may be reported later than the errors that it causes.
        if not self.fence.is_closed():
            self._fail(name, error)
        elif isinstance(error, Stopped):
            _log.info("%s was interrupted by the stop", name)
        else:
            _log.error("%s failed after it was cut off: %s", name, error, exc_info=error)

    def _observe(self, informer: InformerCore) -> None:
        informer.failure.subscribe(self._informer_failed)
        informer.cache.end_of_sync.calling(self._wakeup.wake)

    def _informer_failed(self, error: Exception) -> None:
        if not self.stopping:  # a program may close its client as soon as it has asked for a stop
            self._fail("an informer", error)

    def _fail(self, name: str, error: BaseException) -> None:
        # Our own errors need no traceback.
        unexplained = None if isinstance(error, Error) else error
        _log.error("stopping, as %s failed: %s", name, error, exc_info=unexplained)
        self._errors.put(error)
        self.stop(hurry=isinstance(error, LeadershipLost))


def _context(host: Host, fence: Fence | None) -> Context:
    """The context for the leader's work, or if `fence` is None, for work on every replica."""
    context = copy_context()
    context.run(current_host.set, host)
    context.run(role.set, fence or "exempt")
    context.run(ambient.set, None if fence is None else fence.cut)
    return context
