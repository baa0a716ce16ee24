"""Leader election over a Lease.

Two processes never lead at once, for this reason. A rival waits `lease_duration` from the moment it
sees a renewal, which is later than the moment we sent it. We stop leading `renew_deadline` after
sending our last successful renewal, and that is shorter. The thread that keeps this deadline does
no I/O and runs no user code, so nothing can hold it up.
"""

import logging
import queue
import random
import socket
import threading
import uuid
from collections.abc import Callable
from contextvars import copy_context

from pyclientgo._cancel import Cancel
from pyclientgo._checks import check_clock, check_function, check_positive
from pyclientgo._reporter import Reporter
from pyclientgo._waiting import StopEvent, as_cancel
from pyclientgo.client import Client
from pyclientgo.client._internal import exempt_context
from pyclientgo.clock import Clock
from pyclientgo.controller._events import EventRecorder
from pyclientgo.controller._lease import LEADING, Lease, LeaseLock
from pyclientgo.controller._shard_member import Timings
from pyclientgo.controller._sharding import Candidate, Sharding
from pyclientgo.errors import Error, Forbidden, LeadershipLost, Stopped

_log = logging.getLogger("pyclientgo.election")

_JITTER = 0.2  # spreads out the candidates' requests; more would only delay a handover
_JOIN_TIMEOUT = 0.5  # a thread stuck in a name lookup or a callback is left behind


class LeaderElector:
    """Lets one of several processes lead, by holding a `coordination.k8s.io/v1` Lease.

    `lease` is "namespace/name", or a name in the client's namespace. `identity` must differ between
    processes; the default is the host name plus a UUID. The leader renews every `retry_period`
    seconds and gives up `renew_deadline` seconds after its last success; the others take over once
    the Lease has not changed for `lease_duration`. With `release`, a leader that is stopped frees
    the Lease, so that another can take over at once.

    `on_new_leader` is called with the identity of each new holder, including this process, or with
    "" when nobody holds the Lease. It is called in order, on a thread of its own. `recorder` gets
    an Event when a term starts and ends.

    An elector cannot stop your code. Work that ignores the `ended` event can overlap with the next
    leader's. A `Manager` goes further, and refuses that work's writes.
    """

    def __init__(
        self,
        client: Client,
        lease: str,
        *,
        identity: str | None = None,
        lease_duration: float = 15,
        renew_deadline: float = 10,
        retry_period: float = 2,
        release: bool = True,
        on_new_leader: Callable[[str], object] | None = None,
        recorder: EventRecorder | None = None,
        clock: Clock | None = None,
    ) -> None:
        _check_timings(lease_duration, renew_deadline, retry_period)
        if not isinstance(lease, str):
            raise TypeError(f"lease must be a string such as 'namespace/name', not {lease!r}")
        if identity is None:
            identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        if not isinstance(identity, str) or not identity:
            raise ValueError(f"identity must be a non-empty string, not {identity!r}")
        if on_new_leader is not None:
            check_function("on_new_leader", on_new_leader)
        if not isinstance(recorder, EventRecorder | None):
            raise TypeError(f"recorder must be an EventRecorder, not {type(recorder).__name__}")
        self._client = client
        self._clock = check_clock(clock)
        self._identity = identity
        key = lease if "/" in lease else f"{client.namespace}/{lease}"
        self._lock = LeaseLock(key, identity, lease_duration, self._clock)
        self._lease_duration = lease_duration
        self._renew_deadline = renew_deadline
        self._retry_period = retry_period
        # Leaves time for a second try on a new connection if the first one hangs.
        self._attempt_timeout = max(1.0, renew_deadline / 2)
        self._release = release  # a Manager turns it off if work outlasts the drain
        self._on_new_leader = on_new_leader
        self._recorder = recorder
        self._sharding: Sharding | None = None  # a sharded election that runs instead of this one

        self._lost = threading.Event()
        """Set as soon as leadership is lost, and not by an orderly stop."""
        self._ended = StopEvent()
        self._finished = Cancel()  # tells the helper threads that `run` is on its way out
        self._holders: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._reporter = Reporter(_log, self._clock)

        self._changed = threading.Condition()  # guards the fields below
        self._started = False
        self._stopping = False
        self._deadline: float | None = None  # when our leadership ends, unless renewed; else None
        self._deposed = False
        self._holder: str | None = None  # None until a record is seen
        self._last_error: Exception | None = None
        self._lead_returned = False
        self._lead_error: BaseException | None = None

    @property
    def identity(self) -> str:
        """The value that this elector writes as the Lease's `holderIdentity`."""
        return self._identity

    @property
    def leader(self) -> str | None:
        """The holder as last seen, or None if there is none or it is not known yet."""
        if self._sharding is not None:
            return self._sharding.leader
        with self._changed:
            return self._holder or None

    @property
    def is_leader(self) -> bool:
        """Whether we lead now. It reads the clock, so it turns false the moment the term ends."""
        if self._sharding is not None:
            return self._sharding.is_leader
        with self._changed:
            return self._deadline is not None and not self._overdue_locked()

    @property
    def healthy(self) -> bool:
        """False once leadership is lost: a process that lives on after that should be restarted."""
        if self._sharding is not None:
            return self._sharding.healthy
        with self._changed:
            return not self._lost.is_set() and not self._overdue_locked()

    @property
    def _is_forbidden(self) -> bool:
        if self._sharding is not None:
            return self._sharding.is_forbidden
        with self._changed:
            return isinstance(self._last_error, Forbidden)

    def _shard(self, make: Callable[[Candidate], Sharding]) -> Sharding:
        """Hand over to a sharded election, which takes this elector's settings and runs instead."""
        self._claim()
        timings = Timings(self._lease_duration, self._renew_deadline, self._retry_period)
        candidate = Candidate(
            client=self._client,
            lease=self._lock.key,
            identity=self._identity,
            timings=timings,
            release=self._release,
            on_new_leader=self._on_new_leader,
            record=self._record,
            clock=self._clock,
        )
        self._sharding = make(candidate)
        return self._sharding

    def _claim(self) -> None:
        with self._changed:
            if self._started:
                raise RuntimeError("this LeaderElector has already run; make a new one")
            self._started = True

    def run(self, lead: Callable[[threading.Event], object], stop: threading.Event) -> None:
        """Campaign until elected or `stop` is set; if elected, call `lead(ended)` on a new thread.

        `ended` is set when `stop` is, and when the Lease is lost, and `lead` should then return.
        The Lease is renewed until it does, and is then released. If `lead` raised, that error is
        raised here. A KeyboardInterrupt acts like `stop`, and is raised afterwards.

        If the Lease is lost, this raises `LeadershipLost` at once, without waiting for `lead`. The
        process has `lease_duration - renew_deadline` seconds to stop its work, and exiting is the
        safe way. An elector runs only once.
        """
        check_function("lead", lead)
        if not isinstance(stop, threading.Event):
            raise TypeError(f"stop must be a threading.Event, not {stop!r}")
        self._claim()
        if not stop.is_set():
            with as_cancel(stop) as stopping, stopping.calling(self._on_stop):
                self._run(lead)

    def _run(self, lead: Callable[[threading.Event], object]) -> None:
        LEADING.set(0, self._lock.name)
        _log.info("%s is campaigning for Lease %s", self._identity, self._lock.key)
        # A connection of our own, so that a renewal never queues behind the workers' requests.
        client = self._client.clone()
        writer = self._spawn("lease", lambda: self._campaign_and_renew(client))
        announcer = self._spawn("announce", self._announce) if self._on_new_leader else None
        worker = None
        try:
            if self._await_election():
                LEADING.set(1, self._lock.name)
                self._report("became leader")
                worker = self._spawn("lead", lambda: self._lead(lead))
                self._keep_deadline()
                worker.join()
        finally:
            with self._changed:
                self._deadline = None
                self._finished.cancel()
                idle = self._lead_returned or worker is None
            self._ended.set()
            LEADING.set(0, self._lock.name)
            client.close()
            writer.join(_JOIN_TIMEOUT)
            if worker is not None:
                self._report("stopped leading")
            if idle and self._release and self._lock.claimed and not self._lost.is_set():
                self._give_up_lease()
            self._holders.put(None)
            self._reporter.flush()
            if announcer is not None:
                announcer.join(_JOIN_TIMEOUT)
        if self._lead_error is not None:
            raise self._lead_error

    # The thread that called `run`.

    def _await_election(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._stopping or self._deadline is not None)
            return not self._stopping

    def _keep_deadline(self) -> None:
        try:
            self._await_lead()
        except KeyboardInterrupt:
            self._ended.set()
            self._await_lead()
            raise

    def _await_lead(self) -> None:
        with self._changed:
            while not self._overdue_locked():
                if self._lead_returned:
                    return
                self._clock.wait_until(self._changed, self._deadline)
            self._lost.set()
            self._ended.set()
            if self._deposed:
                why = f"it now names {self._holder or 'nobody'}"
            else:
                why = f"it was not renewed within {self._renew_deadline:g} s"
                why += f": {self._last_error or 'no answer came, or this process was stalled'}"
            cause = self._lead_error or self._last_error
        raise LeadershipLost(f"{self._identity} lost Lease {self._lock.key}: {why}") from cause

    def _overdue_locked(self) -> bool:
        if self._deadline is None:
            return False
        return self._deposed or self._clock.monotonic() >= self._deadline

    def _give_up_lease(self) -> None:
        failure: object = f"no answer came within {self._attempt_timeout:g} s"

        def release() -> None:
            nonlocal failure
            try:
                self._lock.release(client)
                failure = None
            except Stopped:
                pass
            except Exception as error:
                failure = error

        # On a thread, so that nothing that hangs, not even a name lookup, can hold up the exit.
        with self._client.clone() as client:
            thread = self._spawn("release", release)
            thread.join(self._attempt_timeout)
        thread.join(_JOIN_TIMEOUT)
        if failure is not None:
            _log.warning(
                "could not release Lease %s, so a successor must wait for it to expire: %s",
                self._lock.key,
                failure,
            )
        with self._changed:
            self._note_holder_locked()

    def _report(self, what: str) -> None:
        _log.info("%s %s (Lease %s)", self._identity, what, self._lock.key)
        if (lease := self._lock.seen) is not None:
            self._record(lease, f"{self._identity} {what}")

    def _record(self, lease: Lease, message: str) -> None:
        if self._recorder is not None:
            self._recorder.normal(lease, "LeaderElection", message)

    def _spawn(self, role: str, target: Callable[[], None]) -> threading.Thread:
        # Only `lead` inherits the caller's context. That context may hold a cancellation, which
        # must not interrupt the election's own requests.
        context = copy_context() if role == "lead" else exempt_context()
        # Daemons, so that work which outlives a lost Lease cannot keep the process from exiting.
        name = f"pyclientgo-election-{role}-{self._lock.name}"
        thread = threading.Thread(target=context.run, args=[target], name=name, daemon=True)
        thread.start()
        return thread

    # The thread that talks to the server.

    def _campaign_and_renew(self, client: Client) -> None:
        due = self._clock.monotonic()
        leading = False
        while self._finished.sleep(due - self._clock.monotonic(), self._clock):
            sent = self._clock.monotonic()
            held = self._attempt(client, leading)
            with self._changed:
                if self._finished.cancelled:
                    return
                self._note_holder_locked()
                if leading and held is False:
                    self._deposed = True
                self._changed.notify_all()
                if self._overdue_locked():
                    return  # even after a success: a missed deadline is final
                now = self._clock.monotonic()
                if held and now < sent + self._renew_deadline:
                    leading = True
                    self._deadline = sent + self._renew_deadline
                    due = sent + self._retry_period
                elif leading:
                    due = sent + self._retry_period / 4
                else:
                    due = now + self._retry_period * (1 + _JITTER * random.random())
                    if now < self._lock.expires:
                        due = min(due, self._lock.expires)

    def _attempt(self, client: Client, leading: bool) -> bool | None:
        """Try once to acquire or renew. Returns whether we hold the Lease, or None on an error."""
        try:
            with client.deadline(self._attempt_timeout):
                held = self._lock.renew(client) if leading else self._lock.acquire(client)
        except Exception as error:
            if not self._finished.cancelled:
                with self._changed:
                    self._last_error = error
                self._warn("renew" if leading else "acquire", error)
            return None
        with self._changed:
            self._last_error = None
        self._reporter.flush()  # so that the next failure is logged at once
        return held

    def _warn(self, verb: str, error: Exception) -> None:
        text = f"could not {verb} Lease {self._lock.key}: {error}"
        if isinstance(error, Forbidden):
            text += '; grant the RBAC verbs "get", "create" and "update" on leases there'
        self._reporter.report(text, text, exc_info=None if isinstance(error, Error) else error)

    def _note_holder_locked(self) -> None:
        holder = self._lock.holder or ""
        if self._lock.seen is not None and holder != self._holder:
            self._holder = holder
            if self._on_new_leader is not None:
                self._holders.put(holder)

    # The other threads.

    def _lead(self, lead: Callable[[threading.Event], object]) -> None:
        failure = None
        try:
            lead(self._ended)
        except BaseException as error:
            failure = error
        with self._changed:
            self._lead_returned, self._lead_error = True, failure
            self._changed.notify_all()
            unheard = self._lost.is_set() or self._finished.cancelled
        if failure is not None and unheard:
            _log.error("the leader's work failed after its term", exc_info=failure)

    def _on_stop(self) -> None:
        self._ended.set()
        with self._changed:
            self._stopping = True
            self._changed.notify_all()

    def _announce(self) -> None:
        assert self._on_new_leader is not None
        for holder in iter(self._holders.get, None):
            try:
                self._on_new_leader(holder)
            except Exception:
                _log.exception("on_new_leader failed for Lease %s", self._lock.key)


def _check_timings(lease_duration: float, renew_deadline: float, retry_period: float) -> None:
    check_positive("renew_deadline", renew_deadline)
    check_positive("retry_period", retry_period)
    if check_positive("lease_duration", lease_duration) > 2**31 - 1:
        raise ValueError(f"lease_duration must fit a Lease's 32 bits, but is {lease_duration}")
    if lease_duration <= renew_deadline:
        raise ValueError(
            f"lease_duration ({lease_duration}) must exceed renew_deadline ({renew_deadline}), "
            "or a rival could take over before the leader stops"
        )
    if renew_deadline <= 1.2 * retry_period:
        raise ValueError(
            f"renew_deadline ({renew_deadline}) must exceed 1.2 * retry_period ({retry_period}), "
            "or a renewal has no time to finish"
        )
