"""Simulates the replicas of an operator, with a fake clock and network and seeded faults.

The decisions are made by the library's real code: `Member` for a sharded replica, and `LeaseLock`
for an unsharded one. The API server, the workers and the processes are simulated, with the default
timings. Every key is reconciled over and over, and each reconcile is recorded. Both the tests and
the benchmark of shards use this module.
"""

import heapq
import itertools
import json
import random
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import Any, cast

from pyclientgo.client import Client
from pyclientgo.clock import Clock
from pyclientgo.controller._lease import LEASES, LeaseLock, timestamp
from pyclientgo.controller._shard_member import LeaseRequest, Member, Timings, Work
from pyclientgo.controller._shard_record import LeaseRecord, shard_of
from pyclientgo.errors import AlreadyExists, Conflict, NotFound
from pyclientgo.objects import Object

Json = dict[str, Any]

TIMINGS = Timings(15, 10, 2)
KEYS = [f"default/site-{number}" for number in range(48)]
LEADER = "the leader's functions"  # recorded as if it were one more key

_ATTEMPT_TIMEOUT = 5
_GRACE = 1.25  # seconds that reconciles get to finish after a lost term, before giving up
_EXIT = 1  # seconds from giving up until the process has ended
_START = datetime(2030, 1, 1, tzinfo=UTC)


class Server:
    """Stores one Lease. Each write replaces the stored dict instead of changing it."""

    def __init__(self) -> None:
        self.lease: Json | None = None
        self.requests = Counter[str]()
        self._versions = itertools.count(1)
        self.store({"metadata": {}, "spec": {}})

    def store(self, lease: Json) -> Json:
        own = {"namespace": "ns", "name": "lock", "resourceVersion": str(next(self._versions))}
        self.lease = lease | {"metadata": lease["metadata"] | own}
        return self.lease

    def handle(self, request: LeaseRequest) -> tuple[bool, Json | None]:
        """Return whether the request was accepted, and the Lease in the response."""
        if request.patch is None and request.create is None:
            self.requests["reads"] += 1
            return True, self.lease
        self.requests["writes"] += 1
        if request.patch is None:
            lease = None if self.lease else {"metadata": {}, "spec": request.create}
        else:
            lease = self.lease and _patched(self.lease, request.patch)
        if lease is None:
            self.requests["refused"] += 1
            return False, None
        return True, self.store(lease)

    # The methods below stand in for the `Client` of an unsharded `LeaseLock`.

    def get(self, kind: object, key: str) -> Object[Json]:
        self.requests["reads"] += 1
        if self.lease is None:
            raise NotFound(key)
        return Object.of(LEASES, self.lease)

    def create(self, kind: object, body: Json) -> Object[Json]:
        self.requests["writes"] += 1
        if self.lease is not None:
            raise AlreadyExists("the Lease")
        return Object.of(LEASES, self.store(body))

    def update(self, edited: Object[Json]) -> Object[Json]:
        self.requests["writes"] += 1
        if self.lease is None:
            raise NotFound("the Lease")
        if edited.resource_version != self.lease["metadata"]["resourceVersion"]:
            raise Conflict("the Lease")
        return Object.of(LEASES, self.store(self.lease | {"spec": edited.model["spec"]}))


def _patched(lease: Json, patch: list[Json]) -> Json | None:
    metadata = lease["metadata"] | {"annotations": dict(lease["metadata"].get("annotations", {}))}
    lease = {"metadata": metadata, "spec": dict(lease["spec"])}
    for step in patch:
        *parents, name = step["path"].split("/")[1:]
        name, place = name.replace("~1", "/"), lease
        for parent in parents:
            place = place[parent]
        if step["op"] == "add":
            place[name] = step["value"]
        elif name not in place or (step["op"] == "test" and place[name] != step["value"]):
            return None
        elif step["op"] == "remove":
            del place[name]
    return lease


@cache
def _keys_in(count: int) -> dict[int, list[str]]:
    keys: dict[int, list[str]] = {}
    for key in KEYS:
        keys.setdefault(shard_of(key, count), []).append(key)
    return keys


class World(Clock):
    """The clock, the server, the replicas, and the record of what they did."""

    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.time = 0.0
        self.server = Server()
        self.replicas: list[Replica] = []  # only those whose process is alive
        self.faults = Counter[str]()
        self.reconciles = 0
        self.overlaps: list[str] = []
        # Overlaps with a reconcile whose process was paused beyond the end of its term. These
        # cannot be prevented, so they are counted separately.
        self.frozen_overlaps = 0
        # The longest that any key waited, since its last reconcile or the last fault that affected
        # it.
        self.longest_wait = 0.0
        self.longest_gap = 0.0  # the longest time between two reconciles of a key, faults or not
        self._workers: dict[str, list[Replica]] = {key: [] for key in [*KEYS, LEADER]}
        self._ended_at = dict.fromkeys(self._workers, 0.0)
        self._hit_at = dict.fromkeys(self._workers, 0.0)
        self._events: list[tuple[float, int, Callable[[], object]]] = []
        self._numbers = itertools.count()

    def monotonic(self) -> float:
        return self.time

    def now(self) -> datetime:
        return _START + timedelta(seconds=self.time)

    def at(self, moment: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._events, (max(moment, self.time), next(self._numbers), action))

    def run(self, seconds: float) -> None:
        end = self.time + seconds
        while self._events and self._events[0][0] <= end:
            self.time, _, action = heapq.heappop(self._events)
            action()
        self.time = end
        for key in self._workers:
            self._note_wait(key)

    def start(self, shards: int | None) -> "Replica":
        name = f"replica-{next(self._numbers)}"
        replica = Unsharded(self, name) if shards is None else Sharded(self, name, shards)
        self.replicas.append(replica)
        replica.later(0, replica.step)
        return replica

    def delete_lease(self) -> None:
        self.server.lease = None
        self.hit(list(self._workers))

    def hit(self, keys: list[str]) -> None:
        """Restart the wait of these keys, because a fault has just affected their owner."""
        for key in keys:
            self._note_wait(key)
            self._hit_at[key] = self.time

    def began(self, key: str, replica: "Replica") -> None:
        self._note_wait(key)
        self.reconciles += 1
        for other in self._workers[key]:
            if key in other.frozen_with:
                self.frozen_overlaps += 1
            else:
                self.overlaps.append(f"{self.time:.2f}: {other.name} and {replica.name} on {key}")
        self._workers[key].append(replica)

    def ended(self, key: str, replica: "Replica") -> None:
        self._workers[key].remove(replica)
        if key not in replica.frozen_with:
            self._ended_at[key] = self.time

    def froze(self, key: str) -> None:
        self._ended_at[key] = self.time

    def lease_bytes(self) -> int:
        return len(json.dumps(self.server.lease, separators=(",", ":")))

    def _note_wait(self, key: str) -> None:
        if all(key in replica.frozen_with for replica in self._workers[key]):
            self.longest_gap = max(self.longest_gap, self.time - self._ended_at[key])
            since = max(self._ended_at[key], self._hit_at[key])
            self.longest_wait = max(self.longest_wait, self.time - since)


class Replica(ABC):
    """One operator process, with a worker for each key."""

    shards: int | None = None

    def __init__(self, world: World, name: str) -> None:
        self.world, self.name = world, name
        self.is_stopping = False
        self.is_dead = False
        self.paused_until = 0.0
        self.cut_off_until = 0.0
        # The keys that are being reconciled, with the time at which each began.
        self.in_progress: dict[str, float] = {}
        self.frozen_with: set[str] = set()
        self._looping: set[str] = set()

    @property
    def is_healthy(self) -> bool:
        return (
            not self.is_stopping and max(self.paused_until, self.cut_off_until) <= self.world.time
        )

    @property
    @abstractmethod
    def deadline(self) -> float | None:
        """The time at which the current term ends, or None if there is no term."""

    @abstractmethod
    def step(self) -> None:
        """Do the election work that is due, and schedule the next step."""

    @abstractmethod
    def may_start(self, key: str) -> bool:
        """Whether this replica may start to reconcile `key` now."""

    @abstractmethod
    def keys_by_lease(self) -> list[str]:
        """Return the keys that no other replica may take while the Lease stays as it is."""

    def later(self, seconds: float, action: Callable[[], object]) -> None:
        def run() -> None:
            if self.world.time < self.paused_until:
                self.world.at(self.paused_until, run)
            elif not self.is_dead:
                action()

        self.world.at(self.world.time + seconds, run)

    def kill(self) -> None:
        for key in list(self.in_progress):
            self.end(key)
        self.is_dead = True
        self.world.replicas.remove(self)

    def pause(self, seconds: float) -> None:
        self.paused_until = self.world.time + seconds
        # Overlaps are tolerated only if the pause outlasts the term.
        if self.deadline is not None and self.deadline <= self.paused_until:
            self.frozen_with = set(self.in_progress)
            for key in self.in_progress:
                self.world.froze(key)

    def stop(self) -> None:
        self.is_stopping = True
        self.later(0, self.step)

    def serve(self, keys: list[str]) -> None:
        for key in keys:
            if key not in self._looping:
                self._looping.add(key)
                self._reconcile(key)

    def begin(self, key: str) -> None:
        self.in_progress[key] = self.world.time
        self.world.began(key, self)

    def end(self, key: str) -> None:
        del self.in_progress[key]
        self.world.ended(key, self)
        self.frozen_with.discard(key)

    @abstractmethod
    def after_reconcile(self) -> None:
        """React to the end of a reconcile."""

    def _reconcile(self, key: str) -> None:
        if self.is_stopping or not self.may_start(key):
            self._looping.remove(key)
            return
        chance = self.world.chance
        self.begin(key)
        self.later(chance.uniform(0, 4 if chance.random() < 0.02 else 1), partial(self._done, key))

    def _done(self, key: str) -> None:
        self.end(key)
        self.later(self.world.chance.uniform(0, 0.5), partial(self._reconcile, key))
        self.after_reconcile()


class Sharded(Replica):
    shards: int

    def __init__(self, world: World, name: str, shards: int) -> None:
        super().__init__(world, name)
        self.shards = shards
        chance = random.Random(world.chance.random())
        self.member = Member(name, shards, TIMINGS, partial(timestamp, world), chance)
        self._shard = {key: shard_of(key, shards) for key in KEYS}
        self._opens_at: dict[int, float] = {}  # when the caches will have caught up
        self.unfinished: set[int] = set()  # shards with pending keys that are in no cache
        self._is_waiting = False  # for an answer
        self._alarm = 0  # numbers the scheduled steps, so that only the latest one runs
        self._is_lost = False

    @property
    def deadline(self) -> float | None:
        return self.member.deadline

    def may_start(self, key: str) -> bool:
        member, now, shard = self.member, self.world.time, self._shard[key]
        in_term = member.deadline is not None and now < member.deadline
        is_open = shard in member.owned and shard not in member.draining
        return in_term and is_open and now >= self._opens_at[shard]

    def keys_by_lease(self) -> list[str]:
        lease = self.world.server.lease
        if lease is None or (table := LeaseRecord.parse(lease, self.shards).table) is None:
            return []
        for token, entry in table.members.items():
            if entry.identity == self.name:
                keys = [key for key in KEYS if self._shard[key] in entry.shards]
                return [*keys, LEADER] if token == table.leader else keys
        return []

    def after_reconcile(self) -> None:
        if self.member.draining or self.member.loss or self.is_stopping:
            self.step()

    def step(self) -> None:
        member, now = self.member, self.world.time
        self._follow()
        if self.is_stopping:
            member.leave()
            if not self.in_progress.keys() - {LEADER}:
                if LEADER in self.in_progress:
                    self.end(LEADER)
                member.finish()
        if member.has_left:
            self.kill()
            return
        if not self._is_waiting:
            in_progress = {
                self._shard[k]: t for k, t in reversed(self.in_progress.items()) if k != LEADER
            }
            unstarted = {shard for shard, moment in self._opens_at.items() if now < moment}
            work = Work(in_progress, unstarted, unfinished=self.unfinished)
            if (request := member.plan(now, work)) is not None:
                self._send(request)
            self._follow()
        due = [] if self._is_waiting else [member.due]
        if moments := due + ([] if member.deadline is None else [member.deadline]):
            self._alarm += 1
            self.later(min(moments) - now + 1e-9, partial(self._on_alarm, self._alarm))

    def _on_alarm(self, alarm: int) -> None:
        if alarm == self._alarm:
            self.step()

    def _follow(self) -> None:
        member, now = self.member, self.world.time
        member.check_term(now)
        if member.loss and not self.in_progress:
            member.recover()
            self._is_lost = False
        elif member.loss and not self._is_lost:
            self._is_lost = True
            self.later(0 if LEADER in self.in_progress else _GRACE, self._give_up)
        if member.owned != self._opens_at.keys():
            delay = self.world.chance.uniform(0.1, 0.5)
            self._opens_at = {s: self._opens_at.get(s, now + delay) for s in member.owned}
            self.later(delay + 1e-9, self._serve)
        if member.is_leader and LEADER not in self.in_progress and not self.is_stopping:
            self.begin(LEADER)
        self._serve()

    def _serve(self) -> None:
        if self.member.owned:
            self.serve(
                [
                    key
                    for shard in sorted(self.member.owned)
                    for key in _keys_in(self.shards).get(shard, ())
                ]
            )

    def _give_up(self) -> None:
        if self._is_lost:
            self.later(_EXIT, self.kill)

    def _send(self, request: LeaseRequest) -> None:
        world, chance, is_open = self.world, self.world.chance, [True]
        self._is_waiting = True

        def settle(report: Callable[[float], None]) -> None:
            if is_open:
                is_open.clear()
                self._is_waiting = False
                report(world.time)
                self.step()

        def arrive(is_late: bool = False) -> None:
            accepted, lease = world.server.handle(request)
            if is_late and accepted and request.patch:
                world.hit(self.keys_by_lease())
            if world.time >= self.cut_off_until:
                answered = partial(self.member.answered, lease=lease)
                report = answered if accepted else self.member.refused
                self.later(chance.uniform(0.002, 0.03), partial(settle, report))

        if world.time >= self.cut_off_until:
            world.at(world.time + chance.uniform(0.002, 0.03), arrive)
        elif chance.random() < 0.3:  # the request is delayed instead of lost
            world.at(world.time + chance.uniform(0, 30), partial(arrive, True))
        self.later(_ATTEMPT_TIMEOUT, partial(settle, self.member.failed))


class Unsharded(Replica):
    """A replica that reads only the Lease's spec, and serves every key while it is the holder."""

    def __init__(self, world: World, name: str) -> None:
        super().__init__(world, name)
        self._lock = LeaseLock("ns/lock", name, TIMINGS.lease_duration, world)
        self._client = cast(Client, world.server)
        self._deadline: float | None = None

    @property
    def deadline(self) -> float | None:
        return self._deadline

    def may_start(self, key: str) -> bool:
        return self._deadline is not None and self.world.time < self._deadline

    def keys_by_lease(self) -> list[str]:
        lease = self.world.server.lease
        return [*KEYS, LEADER] if lease and lease["spec"].get("holderIdentity") == self.name else []

    def stop(self) -> None:
        self.is_stopping = True

    def after_reconcile(self) -> None:
        """Nothing happens until the next periodic `step`."""

    def step(self) -> None:
        now, is_connected = self.world.time, self.world.time >= self.cut_off_until
        if self._deadline is not None and now >= self._deadline:
            self.later(_EXIT, self.kill)
            return
        if self.is_stopping and not self.in_progress.keys() - {LEADER}:
            if is_connected:
                self._lock.release(self._client)
            self.kill()
            return
        attempt = self._lock.acquire if self._deadline is None else self._lock.renew
        if is_connected and attempt(self._client):
            self._deadline = now + TIMINGS.renew_deadline
            if LEADER not in self.in_progress:
                self.begin(LEADER)
            self.serve(KEYS)
        elif is_connected and self._deadline is not None:
            self._deadline = now
        self.later(TIMINGS.retry_period * self.world.chance.uniform(1, 1.2), self.step)


class Chaos:
    """Simulates a Deployment, which replaces processes that end, and injects random faults.

    `versions` lists the shard counts that rollouts choose from. None means an unsharded version.
    """

    def __init__(self, world: World, replicas: int, versions: list[int | None]) -> None:
        self._world = world
        self._most = self.wanted = replicas
        self._versions = versions
        self.version = versions[0]
        self._keep_replicas()

    def run(self, seconds: float) -> None:
        """Inject faults in bursts, with pauses that are long enough to reveal a slow recovery."""
        world, chance, end = self._world, self._world.chance, self._world.time + seconds
        while world.time < end:
            world.run(35 if chance.random() < 0.15 else chance.expovariate(1 / 4))
            self._inject_fault()
        world.run(35)

    def _keep_replicas(self) -> None:
        world = self._world
        running = [replica for replica in world.replicas if not replica.is_stopping]
        current = [replica for replica in running if replica.shards == self.version]
        for _ in range(min(self.wanted - len(current), self.wanted // 4 + 1)):
            world.start(self.version)
        old = [replica for replica in running if replica.shards != self.version]
        # Roll out slowly, so that faults happen while two versions are running side by side.
        surplus = old[: self.wanted // 8 + 1] if current and world.chance.random() < 0.2 else []
        for replica in surplus + world.chance.sample(current, max(len(current) - self.wanted, 0)):
            self._hit(replica)
            replica.stop()
        world.at(world.time + world.chance.uniform(1, 5), self._keep_replicas)

    def _inject_fault(self) -> None:
        world, chance = self._world, self._world.chance
        kinds = {"kill": 6, "pause": 6, "partition": 6, "scale": 4}
        if len(self._versions) > 1:
            kinds["rollout"] = 3
        if None not in self._versions:  # a new unsharded process takes a missing Lease at once
            kinds["deletion"] = 1
        (kind,) = chance.choices(list(kinds), list(kinds.values()))
        healthy = [replica for replica in world.replicas if replica.is_healthy]
        if kind == "scale":
            self.wanted = chance.choice([self._most, chance.randint(4, self._most)])
        elif kind == "rollout":
            self.version = chance.choice(self._versions)
        elif kind == "deletion":
            world.delete_lease()
        elif len(healthy) < 3:
            return  # some replicas must remain to serve the keys
        else:
            owners = [replica for replica in healthy if replica.keys_by_lease()]
            victim = chance.choice(owners if owners and chance.random() < 0.8 else healthy)
            self._hit(victim)
            if kind == "kill":
                victim.kill()
            elif kind == "pause":
                victim.pause(chance.uniform(0.5, 30))
            else:
                victim.cut_off_until = world.time + chance.uniform(0.5, 30)
        world.faults[kind] += 1

    def _hit(self, replica: Replica) -> None:
        keys = replica.keys_by_lease()
        # Replicas of another version can take no key until the whole Lease is free.
        is_mixed = any(other.shards != replica.shards for other in self._world.replicas)
        self._world.hit([*KEYS, LEADER] if is_mixed else keys)
