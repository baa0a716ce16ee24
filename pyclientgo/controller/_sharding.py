"""The threads that take part in a sharded election. `_shard_member.py` has its rules."""

import logging
import queue
import random
import threading
from collections.abc import Callable, Iterable, Iterator
from contextvars import Context
from typing import Any, NamedTuple, NoReturn

from pyclientgo._cancel import Cancel
from pyclientgo._instruments import Counter, Gauge, Labels
from pyclientgo._reporter import Reporter
from pyclientgo.client import Client
from pyclientgo.client._internal import Fence, Fences, exempt_context
from pyclientgo.clock import Clock
from pyclientgo.controller._lease import LEADING, LEASES, Lease, timestamp
from pyclientgo.controller._ownership import Ownership, ShardStatus
from pyclientgo.controller._runnables import Runnables
from pyclientgo.controller._shard_member import LeaseRequest, Member, Timings
from pyclientgo.controller._shard_record import shard_of
from pyclientgo.errors import (
    AlreadyExists,
    Conflict,
    Error,
    Forbidden,
    Invalid,
    LeadershipLost,
    NotFound,
)
from pyclientgo.informers import SharedInformer
from pyclientgo.informers._internal import catch_up

_log = logging.getLogger("pyclientgo.election")

_JOIN_TIMEOUT = 0.5  # a thread stuck in a name lookup or a callback is left behind
_MAX_NAMED = 20  # keys in one warning

_OWNED = Gauge(
    "pyclientgo_shard_owned", "1 while this process serves the shard, else 0.", ("name", "shard")
)
_MEMBERS = Gauge(
    "pyclientgo_shard_members",
    "Replicas that share the shards, as last seen.",
    ("name",),
    merge=max,
)
_GAINS = Counter("pyclientgo_shard_gains_total", "Shards that this process took on.", ("name",))
_LOSSES = Counter(
    "pyclientgo_shard_terms_lost_total", "Times that this process lost all its shards.", ("name",)
)


class Candidate(NamedTuple):
    """The settings of the `LeaderElector` that a sharded election stands in for."""

    client: Client
    lease: str  # "namespace/name"
    identity: str
    timings: Timings
    release: bool
    on_new_leader: Callable[[str], object] | None
    record: Callable[[Lease, str], None]  # records an Event about the Lease
    clock: Clock


class Sharding:
    """Gains and gives up shards, and starts the `leading` functions if this replica leads."""

    def __init__(
        self,
        candidate: Candidate,
        count: int,
        fence: Fence,
        fences: Fences,
        informers: Iterable[SharedInformer[Any]],
        leading: Runnables,
    ) -> None:
        self._candidate = candidate
        self._namespace, _, self._name = candidate.lease.partition("/")
        self._clock = clock = candidate.clock
        self._timings = timings = candidate.timings
        self._informers = informers
        self._leading = leading
        # Not the global generator, to which a program may give the same seed in every replica.
        chance = random.SystemRandom()
        member = Member(candidate.identity, count, timings, lambda: timestamp(clock), chance)
        self.ownership = Ownership(member, count, timings, clock, fence, fences)
        # Leaves time for a second try on a new connection if the first one hangs.
        self._attempt_timeout = max(1.0, timings.renew_deadline / 2)
        self._reporter = Reporter(_log, clock)
        self._finished = Cancel()
        self._leaders: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        # Each of these has one writer and is replaced whole, so that it can be read at any time.
        self._has_failed = False
        self._last_error: Exception | None = None
        self._seen: Lease | None = None
        self._may_patch = False

    @property
    def leader(self) -> str | None:
        return self.ownership.status().leader or None

    @property
    def is_leader(self) -> bool:
        return self.ownership.status().is_leader

    @property
    def healthy(self) -> bool:
        """False after a loss that needs a restart. It takes no lock, because fences call it."""
        return not (self._has_failed or (self._leading.has_started and self.ownership.has_lapsed()))

    @property
    def is_forbidden(self) -> bool:
        return isinstance(self._last_error, Forbidden)

    def owns_key(self, key: str) -> bool:
        with self.ownership.lock:
            return self.ownership.is_serving_locked(shard_of(key, self.ownership.count))

    def leave(self) -> None:
        """Hand over each shard as soon as none of its keys is being reconciled."""
        if self._candidate.release:
            with self.ownership.updating_member() as member:
                member.leave()

    def finish(self, *, is_idle: bool) -> None:
        """Make `run` return. If all work has ended, first hand over what is left."""
        may_release = is_idle and self._candidate.release and self.healthy
        if may_release and not self.ownership.finish(self._attempt_timeout):
            _log.warning(
                "could not leave Lease %s, so the others must wait for our term to expire: %s",
                self._candidate.lease,
                self._last_error or f"no answer came within {self._attempt_timeout:g} s",
            )
        self.ownership.stop()

    def run(self, lead: Callable[[Fence], None]) -> None:
        """Take part until `finish`. `lead` starts the leader's functions, and must not block.

        If a term is lost and its reconciles end soon, the replica joins again. If they do not, or
        if a leader's function had started, this raises `LeadershipLost`.
        """
        candidate, count = self._candidate, self.ownership.count
        _log.info(
            "%s is campaigning for %d shards of Lease %s",
            candidate.identity,
            count,
            candidate.lease,
        )
        _GAINS.declare(self._name)
        _LOSSES.declare(self._name)
        untracks = [
            _OWNED.track_series(self._owned_series),
            _MEMBERS.track(lambda: self.ownership.status().members, self._name),
            LEADING.track(lambda: self.is_leader, self._name),
        ]
        # A connection of our own, so that a renewal never queues behind the workers' requests.
        client = candidate.client.clone()
        threads = [
            self._spawn("lease", exempt_context(), lambda: self._send_requests(client)),
            self._spawn("catch-up", Context(), self._open_shards),
            self._spawn("announce", exempt_context(), self._announce),
        ]
        status = ShardStatus()
        try:
            while not status.is_over:
                before, status = status, self.ownership.next_status(status)
                self._report(before, status)
                if status.failure is not None:
                    self._fail(status.failure)
                if status.loss is not None:
                    self._recover(status.loss)
                    status = status._replace(loss=None)
                elif status.is_leader and not before.is_leader:
                    lead(self.ownership.term_fence)
        finally:
            self.ownership.stop()
            self._finished.cancel()
            client.close()
            self._report(status, status._replace(is_leader=False))
            self._leaders.put(None)
            for thread in threads:
                thread.join(_JOIN_TIMEOUT)
            for untrack in untracks:
                untrack()
            self._reporter.flush()

    # The thread that called `run`. It does no I/O but to log, and runs no user code.

    def _recover(self, why: str) -> None:
        _LOSSES.inc(self._name)
        if self._last_error is not None:
            why += f": {self._last_error}"
        if not self._leading.withdraw():  # a function of the leader's cannot be run a second time
            self._fail(why)
        # Wait for a quarter of the time before the others take over. If that is not enough, the
        # process needs the rest to exit.
        grace = (self._timings.lease_duration - self._timings.renew_deadline) / 4
        if busy := self.ownership.recover(grace):
            self._fail(f"{why}; reconciles are still running in the shards {_listed(busy)}")
        _log.warning(
            "%s lost its term in Lease %s, and will join again: %s",
            *(self._candidate.identity, self._candidate.lease, why),
        )

    def _fail(self, why: str) -> NoReturn:
        self._has_failed = True
        message = f"{self._candidate.identity} lost Lease {self._candidate.lease}: {why}"
        raise LeadershipLost(message) from self._last_error

    def _report(self, before: ShardStatus, status: ShardStatus) -> None:
        identity, lease = self._candidate.identity, self._candidate.lease
        if status.rival and status.rival != before.rival:
            _log.info(
                "%s waits until %s has released Lease %s or expired", identity, status.rival, lease
            )
        if status.serving != before.serving:
            _log.info(
                "%s serves the shards %s (Lease %s)", identity, _listed(status.serving), lease
            )
            for _ in status.serving - before.serving:
                _GAINS.inc(self._name)
        if left := self.ownership.take_left_behind():
            _log.warning(
                "%s no longer has the shards of %d pending keys that are in no cache, such as "
                "those of deleted objects. The new owners may never reconcile them: %s%s",
                *(identity, len(left)),
                ", ".join(f"{key} ({controller})" for controller, key in left[:_MAX_NAMED]),
                ", ..." if len(left) > _MAX_NAMED else "",
            )
        if status.is_stalled and not before.is_stalled:
            _log.warning("%s leaves new shards to others until its caches catch up", identity)
        if status.leader is not None and status.leader != before.leader:
            self._leaders.put(status.leader)
        if status.is_leader != before.is_leader:
            what = "became leader" if status.is_leader else "stopped leading"
            _log.info("%s %s (Lease %s)", identity, what, lease)
            if self._seen is not None:
                self._candidate.record(self._seen, f"{identity} {what}")

    def _spawn(self, role: str, context: Context, target: Callable[[], None]) -> threading.Thread:
        name = f"pyclientgo-election-{role}-{self._name}"

        def run() -> None:
            try:
                target()
            except BaseException as error:
                _log.exception("the thread %s died", name)
                self.ownership.fail(f"the thread {name} died of {error!r}")

        thread = threading.Thread(target=context.run, args=[run], name=name, daemon=True)
        thread.start()
        return thread

    # The thread that talks to the server.

    def _send_requests(self, client: Client) -> None:
        refusal: Exception | None = None
        while (request := self.ownership.next_request()) is not None:
            try:
                with client.deadline(self._attempt_timeout):
                    lease = self._send(client, request)
                with self.ownership.updating_member() as member:
                    member.answered(self._clock.monotonic(), lease and lease.to_dict())
            except Exception as error:
                # The server answers a failed test in a patch as it does an invalid object.
                is_race = isinstance(error, Invalid | Conflict | AlreadyExists | NotFound)
                refusal = error if is_race else None
                if not is_race:
                    self._warn(error)
                with self.ownership.updating_member() as member:
                    (member.refused if is_race else member.failed)(self._clock.monotonic())
                continue
            if refusal is not None and _version(lease) == _version(self._seen):
                self._warn(refusal)  # the Lease has not changed, so the refusal was a real error
            else:
                self._last_error = None
            refusal, self._seen = None, lease

    def _send(self, client: Client, request: LeaseRequest) -> Lease | None:
        key = self._candidate.lease
        if request.patch is not None:
            return client.patch(LEASES, key, request.patch, type="json")
        if request.create is not None:
            metadata = {"namespace": self._namespace, "name": self._name}
            lease = client.create(LEASES, {"metadata": metadata, "spec": request.create})
            _log.info(
                "Lease %s did not exist. Work begins in %d s, in case it was deleted while in use",
                *(key, request.create["leaseDurationSeconds"]),
            )
            return lease
        found = client.get(LEASES, key, missing_ok=True)
        if found is not None and not self._may_patch:
            # Check now that we may patch. Otherwise a replica without that right would look ready
            # while it waits, and a rollout would replace a working one with it.
            nothing = [{"op": "test", "path": "/metadata/name", "value": self._name}]
            client.patch(LEASES, key, nothing, type="json", dry_run=True)
            self._may_patch = True
        return found

    def _warn(self, error: Exception) -> None:
        if self._finished.cancelled:
            return
        self._last_error = error
        text = f"could not read or write Lease {self._candidate.lease}: {error}"
        if isinstance(error, Forbidden):
            text += '; grant the RBAC verbs "get", "create" and "patch" on leases there'
        self._reporter.report(text, text, exc_info=None if isinstance(error, Error) else error)

    # The other threads.

    def _open_shards(self) -> None:
        while tenures := self.ownership.next_unopened():
            while not self._catch_up():
                if not self._finished.sleep(self._timings.retry_period / 4, self._clock):
                    return
            self.ownership.open(tenures)

    def _catch_up(self) -> bool:
        try:
            catch_up(self._informers, max(self._timings.renew_deadline, 5), self._finished)
        except Exception as error:
            if not self._finished.cancelled:
                text = f"new shards must wait, as the caches have not caught up: {error}"
                unexplained = None if isinstance(error, Error) else error
                self._reporter.report(("catch up", type(error)), text, exc_info=unexplained)
            return False
        return True

    def _announce(self) -> None:
        for leader in iter(self._leaders.get, None):
            try:
                if self._candidate.on_new_leader is not None:
                    self._candidate.on_new_leader(leader)
            except Exception:
                _log.exception("on_new_leader failed for Lease %s", self._candidate.lease)

    def _owned_series(self) -> Iterator[tuple[Labels, float]]:
        serving = self.ownership.status().serving
        return (((self._name, str(s)), s in serving) for s in range(self.ownership.count))


def _version(lease: Lease | None) -> str | None:
    return None if lease is None else lease.resource_version


def _listed(shards: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(shards))) or "(none)"
