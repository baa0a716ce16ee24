"""Which shards this replica may work on at this moment, for all of its threads.

A *term* lasts while this replica keeps renewing its entry in the Lease. A *tenure* is the time for
which it owns one shard within a term. Each term and each tenure has a `Fence`, which refuses the
writes of its work once it is over.

A shard that `Member` has gained is *closed* until the caches have caught up. It is then *open*, so
that its keys are reconciled, until it is drained or lost.
"""

import logging
import math
import threading
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from pyclientgo._cancel import Cancel
from pyclientgo._reporter import Reporter
from pyclientgo.client._internal import Fence, Fences
from pyclientgo.clock import Clock
from pyclientgo.controller._shard_member import LeaseRequest, Member, Timings, Work
from pyclientgo.errors import Stopped

_log = logging.getLogger("pyclientgo.election")

_MAX_PATIENCE = 8  # times `renew_deadline`


class Listener(Protocol):
    def resume_locked(self, shards: Set[int]) -> None:
        """Called when these shards open, or stop draining. It must be quick."""

    def replay(self, shards: Set[int]) -> None:
        """Called when these shards open for the first time in their tenure. No lock is held."""


@dataclass(eq=False)
class Tenure:
    """One shard, from when it is gained to when it is given up or lost."""

    shard: int
    fence: Fence
    has_opened: bool = False
    # The pending keys that a new owner would not find in its caches, each with its controller.
    unfinished: set[tuple[str, str]] = field(default_factory=set)


class _TenureEnd(Cancel):
    """Set when a tenure ends. It logs each call that it stops, in case the error is swallowed."""

    def __init__(self, shard: int, reporter: Reporter) -> None:
        super().__init__()
        self._shard = shard
        self._reporter = reporter

    def check(self) -> None:
        if self.cancelled:
            text = (
                f"a call was stopped, as it comes from a reconcile in shard {self._shard}, which "
                "this replica has given up or lost since. A task that the reconcile started stays "
                "fenced even if the shard returns: end it, and let a later reconcile start another"
            )
            self._reporter.report(self._shard, text)
            raise Stopped(text)


class ShardStatus(NamedTuple):
    serving: frozenset[int] = frozenset()
    is_leader: bool = False
    leader: str | None = None  # None until the Lease has been seen
    rival: str = ""  # who holds the Lease, if it is not a group that we can join
    members: int = 0
    loss: str | None = None
    is_stalled: bool = False
    has_left_keys: bool = False  # `take_left_behind` has some
    failure: str | None = None
    is_over: bool = False


class _Term:
    def __init__(self, deadline: float, clock: Clock, outer: Fence) -> None:
        self.deadline = deadline
        self.is_lost = False
        self.fence = outer.inner(self.has_lapsed)
        self._clock = clock

    def has_lapsed(self) -> bool:
        """Whether the term's deadline was missed. It takes no lock, and once true stays true."""
        if self._clock.monotonic() >= self.deadline:
            self.is_lost = True
        return self.is_lost


class Ownership:
    """Makes a `Member` safe for threads, and opens and closes the shards as it decides.

    `fence` is the one around all of the manager's work. `fences` are those that its client checks.
    """

    def __init__(
        self,
        member: Member,
        count: int,
        timings: Timings,
        clock: Clock,
        fence: Fence,
        fences: Fences,
    ) -> None:
        self.count = count
        self.clock = clock
        self._timings = timings
        self._fence = fence
        self._reporter = Reporter(_log, clock)
        # Guards the fields below, and the listeners' own. It is taken before a queue's lock.
        self.lock = threading.Condition()
        self._member = member
        self._fences: Fences | None = fences  # None once the work is cut off
        self._term: _Term | None = None  # the latest, even if it is lost
        self._tenures: dict[int, Tenure] = {}
        # Unfinished keys of ended tenures, to be logged.
        self._left_behind: list[tuple[str, str]] = []
        self._open: frozenset[int] = frozenset()
        self._in_progress: dict[int, list[float]] = {}  # when each reconcile began, oldest first
        self._listeners: list[Listener] = []
        self._catching_up_since = math.inf
        self._patience = timings.renew_deadline  # how long the caches get to catch up
        self._failure: str | None = None
        self._is_stopped = False

    # For the controllers.

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        with self.lock:
            self._listeners.append(listener)
        try:
            yield
        finally:
            with self.lock:
                self._listeners.remove(listener)

    def tenure_locked(self, shard: int) -> Tenure | None:
        """The shard's tenure, which may not have opened yet, or None if the shard is not ours."""
        return self._tenures.get(shard)

    def is_around_all_work(self, fence: object) -> bool:
        """Whether `fence` is the manager's own, and not a reconcile's or a leader's function's."""
        return fence is self._fence

    def may_have_started_caller(self) -> bool:
        """Whether a reconcile or a leader's function could have started this plain thread."""
        return (term := self._term) is not None and term.fence.may_have_started_caller()

    def is_serving_locked(self, shard: int) -> bool:
        """Whether the shard has opened in this tenure. It may be draining."""
        tenure = self._tenures.get(shard)
        return tenure is not None and tenure.has_opened and not tenure.fence.is_closed()

    def enter_locked(self, shard: int, now: float) -> Tenure | None:
        """Count a reconcile as running until `exit_locked`, unless the shard is closed."""
        if shard not in self._open or (tenure := self._tenures[shard]).fence.is_closed():
            return None
        self._in_progress.setdefault(shard, []).append(now)
        return tenure

    def exit_locked(self, shard: int, began: float) -> None:
        self._in_progress[shard].remove(began)
        if not self._in_progress[shard]:
            del self._in_progress[shard]
            if shard not in self._open:
                self.lock.notify_all()

    # For the thread that talks to the server.

    def next_request(self) -> LeaseRequest | None:
        """Block until there is a request to send. None means that there will be no more."""
        with self.lock:
            while not (self._is_stopped or self._member.has_left):
                now = self.clock.monotonic()
                self._follow_locked()
                work = Work(
                    {shard: starts[0] for shard, starts in self._in_progress.items()},
                    {shard for shard, tenure in self._tenures.items() if not tenure.has_opened},
                    self._is_stalled_locked(),
                    {shard for shard, tenure in self._tenures.items() if tenure.unfinished},
                )
                request = self._member.plan(now, work)
                self._follow_locked()
                if request is not None:
                    return request
                self.clock.wait_until(self.lock, self._member.due)
            return None

    @contextmanager
    def updating_member(self) -> Iterator[Member]:
        """Lock the member for the block. The term and the tenures then follow its changes."""
        with self.lock:
            self._follow_locked()
            yield self._member
            self._follow_locked()
            self.lock.notify_all()

    # For the thread that lets the caches catch up.

    def next_unopened(self) -> list[Tenure]:
        """Block until some tenures wait to be opened, and return them. Empty once stopped."""
        with self.lock:
            while not self._is_stopped:
                if waiting := [t for t in self._tenures.values() if not t.has_opened]:
                    self._catching_up_since = min(self._catching_up_since, self.clock.monotonic())
                    return waiting
                self.lock.wait()
            return []

    def open(self, tenures: Iterable[Tenure]) -> None:
        """Open what `next_unopened` returned. The caches must have caught up since that call."""
        with self.lock:
            # Allow twice as long next time. Otherwise, if the caches are always slow, the replicas
            # would keep passing the shards to each other.
            took, least = (
                self.clock.monotonic() - self._catching_up_since,
                self._timings.renew_deadline,
            )
            self._patience = min(max(2 * took, least), _MAX_PATIENCE * least)
            self._catching_up_since = math.inf
            shards = {t.shard for t in tenures if self._tenures.get(t.shard) is t}
            for shard in shards:
                self._tenures[shard].has_opened = True
            self._follow_locked()
            self.lock.notify_all()
            listeners = list(self._listeners) if shards else []
        for listener in listeners:
            listener.replay(shards)

    # For the thread that keeps the deadline, and for the manager.

    @property
    def term_fence(self) -> Fence:
        assert self._term is not None
        return self._term.fence

    def has_lapsed(self) -> bool:
        """Whether the latest term was lost. It takes no lock."""
        return (term := self._term) is not None and term.has_lapsed()

    def status(self) -> ShardStatus:
        with self.lock:
            self._follow_locked()
            member, record = self._member, self._member.record
            table = None if record is None else record.table
            return ShardStatus(
                serving=frozenset(s for s, tenure in self._tenures.items() if tenure.has_opened),
                is_leader=member.is_leader,
                leader=None if record is None else member.leader,
                rival=record.holder if record is not None and table is None else "",
                members=0 if table is None else len(table.members),
                loss=member.loss,
                is_stalled=self._is_stalled_locked(),
                has_left_keys=bool(self._left_behind),
                failure=self._failure,
                is_over=self._is_stopped or member.has_left,
            )

    def next_status(self, last: ShardStatus) -> ShardStatus:
        """Block until the status differs from `last`. This wait also ends a term on time."""
        with self.lock:
            while (status := self.status()) == last and not status.has_left_keys:
                self.clock.wait_until(self.lock, self._member.deadline)
            return status

    def take_left_behind(self) -> list[tuple[str, str]]:
        """The keys that were unfinished in the tenures that have ended since the last call."""
        with self.lock:
            keys, self._left_behind = self._left_behind, []
            return keys

    def recover(self, seconds: float) -> list[int]:
        """Wait for a lost term's reconciles, and allow a new term. Returns the busy shards."""
        until = self.clock.monotonic() + seconds
        with self.lock:
            while self._in_progress and not self._is_stopped and self.clock.monotonic() < until:
                self.clock.wait_until(self.lock, until)
            if not self._in_progress:
                self.term_fence.work_has_returned()
                self._member.recover()
                self.lock.notify_all()
            return sorted(self._in_progress)

    def cut_off(self) -> None:
        """Remove the term's fence. From now on, only the manager's own fence refuses writes."""
        with self.lock:
            if self._fences is not None and self._term is not None:
                self._fences.remove(self._term.fence)
            self._fences = None

    def fail(self, why: str) -> None:
        """Make the election raise `LeadershipLost`, which stops the manager."""
        with self.lock:
            self._failure = why
            self.lock.notify_all()

    def finish(self, timeout: float) -> bool:
        """Leave the table once all work has ended. Returns False after `timeout` real seconds."""
        with self.updating_member() as member:
            member.finish()
        with self.lock:
            return self.lock.wait_for(lambda: member.has_left, timeout)

    def stop(self) -> None:
        """Send nothing more."""
        with self.lock:
            self._is_stopped = True
            self._follow_locked()
            self.lock.notify_all()

    def _is_stalled_locked(self) -> bool:
        return self.clock.monotonic() > self._catching_up_since + self._patience

    def _follow_locked(self) -> None:
        """Make the term and the tenures agree with the member."""
        member, term = self._member, self._term
        if self._is_stopped:
            member.finish()
        member.check_term(self.clock.monotonic())
        if term is not None and not term.fence.is_retired:
            if term.is_lost and member.deadline is not None:
                member.check_term(math.inf)  # a fence saw the deadline pass just before a renewal
            if member.deadline is None:
                term.is_lost |= member.loss is not None
                term.deadline = math.inf
                term.fence.retire()
                self.lock.notify_all()
            else:
                term.deadline = member.deadline
        elif member.deadline is not None:
            self._begin_term_locked(member.deadline)

        if self._tenures.keys() != member.owned:
            for shard in self._tenures.keys() - member.owned:
                ended = self._tenures.pop(shard)
                ended.fence.retire()
                self._left_behind += ended.unfinished
            for shard in member.owned - self._tenures.keys():
                fence = self.term_fence.inner(cut=_TenureEnd(shard, self._reporter))
                self._tenures[shard] = Tenure(shard, fence)
            self.lock.notify_all()
        opened = (shard for shard, tenure in self._tenures.items() if tenure.has_opened)
        before, self._open = self._open, frozenset(opened) - member.draining
        if resumed := self._open - before:
            for listener in self._listeners:
                listener.resume_locked(resumed)

    def _begin_term_locked(self, deadline: float) -> None:
        term = _Term(deadline, self.clock, self._fence)
        term.fence.term_begins()
        if self._term is not None:
            term.fence.keep_refusing(self._term.fence, self._refused_leftover)
        if self._fences is not None:
            self._fences.add(term.fence)
        self._term = term

    def _refused_leftover(self, thread: threading.Thread) -> None:
        """End the manager, because a thread that began in a lost term has tried to write.

        The thread may belong to a pool that the new term needs. We cannot tell, so only a restart
        is safe.
        """
        self.fail(f"the thread {thread.name}, which began during a lost term, tried to write")
