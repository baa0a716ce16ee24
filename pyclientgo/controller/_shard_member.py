"""One replica's decisions about shards. Nothing here does I/O, reads a clock or takes a lock.

The replicas hold the one Lease as a group. It carries a table of who owns which shards, and a
heartbeat for each member. A key never has two owners, because:

1. A replica works only on the shards that the response to its own write lists, and only for
   `renew_deadline` after sending its last successful write. That is its term.
2. Each such write changes the Lease's spec. So a rival that knows nothing of the table, or has
   another count of shards, waits `lease_duration` after the last write of any member.
3. A shard leaves a member's entry in only two ways. Either the member gives it up, while none of
   its keys is being reconciled. Or another member removes the whole entry, with a write that fails
   unless the heartbeat is still the one that it saw `lease_duration` ago.
4. Each write of a member tests and changes its heartbeat. So a write that was delayed on its way
   cannot be applied after a later one.
5. A missing Lease may have been deleted under replicas that are still working. So it is created
   with a holder that never renews, and taken over when that has expired.

None of this depends on how the shards are balanced. If members disagree about the balance, the
worst result is that some shards move twice.
"""

import math
import random
from collections.abc import Callable, Mapping, Set
from typing import Any, NamedTuple

from pyclientgo.controller._shard_record import (
    Entry,
    Json,
    LeaseRecord,
    Patch,
    Table,
    group_name,
    placeholder,
)

MAX_MEMBERS = 64  # the server applies their renewals one at a time

_JITTER = 0.2
# How long, in units of `lease_duration`, a surplus shard is kept while it has pending keys that a
# new owner would not find.
_MAX_HOLD = 4


class Timings(NamedTuple):
    lease_duration: float
    renew_deadline: float
    retry_period: float


class Work(NamedTuple):
    """What the replica is doing with its shards."""

    in_progress: Mapping[int, float]  # the busy shards, with when their oldest reconcile began
    unstarted: Set[int] = frozenset()  # shards that wait for the caches to catch up
    is_stalled: bool = False  # the caches are taking too long to catch up
    unfinished: Set[int] = frozenset()  # shards with keys that a new owner would not find


class LeaseRequest(NamedTuple):
    """A patch of the Lease, or the spec to create it with. If neither is set, it is a read."""

    patch: Patch | None = None
    create: Json | None = None


_READ = LeaseRequest()


class Member:
    """Decides what this replica sends to the Lease, and which shards it owns. Not thread-safe.

    Call `plan` and send the request that it returns. Report the result with `answered`, `refused`
    or `failed` before you call `plan` again. If there is no request, call `plan` again at `due`, or
    when the work has changed. A reconcile may start only in a shard that is in `owned` and not in
    `draining`, before `deadline`, and not while `plan` is running.
    """

    def __init__(
        self,
        identity: str,
        count: int,
        timings: Timings,
        timestamp: Callable[[], str],
        chance: random.Random,
    ) -> None:
        self.owned: frozenset[int] = frozenset()
        self.draining: frozenset[int] = frozenset()
        self.is_leader = False
        self.deadline: float | None = None  # of the term; None outside one
        self.loss: str | None = None  # why the term was lost, from then until `recover`
        self.due = -math.inf
        self.record: LeaseRecord | None = None

        self._identity = identity
        self._count = count
        self._timings = timings
        self._seconds = math.ceil(timings.lease_duration)
        self._timestamp = timestamp
        self._chance = chance
        self._token = self._draw_token()
        self._is_leaving = False
        self._is_finishing = False

        # What we have seen, and when.
        self._is_unsure = True  # whether the Lease must be read before it is written
        self._may_have_joined = False  # a write whose answer was lost may have added us
        self._seen_at = -math.inf
        self._spec_changed_at = -math.inf
        self._table_changed_at = -math.inf
        self._longest_seconds = self._seconds  # the longest lease duration seen so far
        self._heartbeats: dict[str, tuple[str, float]] = {}  # with the time each was first seen
        self._free_since: dict[int, float] = {}

        # Our requests.
        self._writes = 0
        self._sent_at = -math.inf
        # The shards that the request in flight claims.
        self._asked_for: frozenset[int] | None = None
        self._refusals = 0  # refused writes since the table was last as we wanted it
        self._was_refused = False  # whether our last write was refused
        self._change_at = -math.inf  # until then we renew, but do not change the table
        self._pause_until = -math.inf
        self._read_at = -math.inf
        self._renew_at = -math.inf
        self._keep_until = -math.inf
        self._surplus_since = math.inf

    @property
    def leader(self) -> str:
        """The leader's identity. If the Lease has no table that we can join, its holder."""
        if (record := self.record) is None:
            return ""
        if (table := record.table) is None:
            return record.holder
        return table.members[table.leader].identity if table.leader else ""

    @property
    def has_left(self) -> bool:
        return self._is_finishing and not self._may_have_joined and self._own_entry() is None

    def leave(self) -> None:
        """Take no more shards, and give up each one as soon as it is idle."""
        self._is_leaving = True

    def finish(self) -> None:
        """All work has ended, the leader's too: remove our entry."""
        self._is_leaving = self._is_finishing = True
        self._end_term()

    def check_term(self, now: float) -> None:
        if self.deadline is not None and now >= self.deadline:
            self.lose(f"it was not renewed within {self._timings.renew_deadline:g} s")

    def lose(self, why: str) -> None:
        """End the term. Nothing is written until `recover`."""
        self.loss = why
        self._end_term()

    def recover(self) -> None:
        """The work of the lost term has ended, so another may begin."""
        self.loss = None

    def plan(self, now: float, work: Work) -> LeaseRequest | None:
        self.check_term(now)
        if now < self._pause_until:
            self.due = self._pause_until
            return None
        self.due, self._asked_for = self._read_at, None
        request = _READ if self._is_unsure else self._plan_write(now, work)
        if request is None and now >= self.due:
            request = _READ
        self._sent_at = now
        self._may_have_joined |= self._asked_for is not None
        return request

    def answered(self, now: float, lease: Mapping[str, Any] | None) -> None:
        """The request succeeded. `lease` is None if a read found that the Lease does not exist."""
        self.check_term(now)
        self._observe(now, None if lease is None else LeaseRecord.parse(lease, self._count))
        entry, table, period = self._own_entry(), self._table(), self._timings.retry_period
        is_leader = table is not None and table.leader == self._token
        if self.deadline is not None and (
            entry is None or not self.owned <= set(entry.shards) or self.is_leader > is_leader
        ):
            self.lose("it was deleted" if lease is None else "it no longer names this replica")
        if self._asked_for is not None:
            self._renew_at = self._sent_at + period
            self._was_refused = False
            deadline = self._sent_at + self._timings.renew_deadline
            if entry is not None and now < deadline and not (self.loss or self._is_finishing):
                self.deadline, self.is_leader = deadline, is_leader
                self.owned = self._asked_for.intersection(entry.shards)
        self._read_at = now + period * (1 + _JITTER * self._chance.random())

    def refused(self, now: float) -> None:
        """The write was not applied, because the Lease has changed since we last saw it."""
        self._is_unsure = self._was_refused = True
        self._refusals = refusals = min(self._refusals + 1, 8)
        period = self._timings.retry_period
        self._pause_until = now + period * min(refusals, 4) / 16 * self._chance.random()
        # Only one change to the table can succeed in each round trip. So the slower the server is,
        # the longer we wait. Otherwise competing changes would crowd out the renewals.
        longest = min((now - self._sent_at) * 2**refusals, refusals * period)
        self._change_at = now + longest * self._chance.random()

    def failed(self, now: float) -> None:
        """No usable answer came. A write may have been applied, or may yet be."""
        self._is_unsure = True
        period = self._timings.retry_period
        if self.deadline is None:
            self._pause_until = now + period * (1 + _JITTER * self._chance.random())
        else:
            self._pause_until = self._sent_at + period / 4

    # What we know.

    def _observe(self, now: float, record: LeaseRecord | None) -> None:
        before, self.record = self.record, record
        self._is_unsure, self._may_have_joined, self._seen_at = False, False, now
        if record is None:
            return
        if before is None or record.spec != before.spec:
            self._spec_changed_at = now
            self._longest_seconds = max(self._seconds, record.seconds)
        if (table := record.table) is None:
            return
        if before is None or record.holder != before.holder:
            self._heartbeats, self._free_since = {}, {}
        known, self._heartbeats = self._heartbeats, {}
        for token in table.members:
            heartbeat, last = record.heartbeat(token), known.get(token)
            self._heartbeats[token] = last if last and last[0] == heartbeat else (heartbeat, now)
        if before is None or table != before.table:
            self._table_changed_at = now
            self._free_since = {s: self._free_since.get(s, now) for s in self._free(table.members)}

    def _table(self) -> Table | None:
        return None if self.record is None else self.record.table

    def _own_entry(self) -> Entry | None:
        table = self._table()
        return None if table is None else table.members.get(self._token)

    def _free(self, members: Mapping[str, Entry]) -> list[int]:
        taken = {shard for entry in members.values() for shard in entry.shards}
        return [shard for shard in range(self._count) if shard not in taken]

    def _has_come(self, moment: float, now: float) -> bool:
        """Whether `moment` has come. If not, `plan` becomes due at that moment."""
        if now < moment:
            self.due = min(self.due, moment)
        return now >= moment

    # What to write.

    def _plan_write(self, now: float, work: Work) -> LeaseRequest | None:
        if self._is_leaving and self._own_entry() is None:
            return None
        if (record := self.record) is None:
            spec = placeholder(self._draw_token(), self._longest_seconds, self._timestamp())
            return LeaseRequest(create=spec)
        if self.loss:
            return None
        if record.table is not None:
            return self._plan_in_group(now, work, record, record.table)
        if record.holder and not self._has_come(self._spec_changed_at + record.seconds, now):
            return None
        self._asked_for = frozenset(range(self._count))
        entry = Entry(self._identity, self._seconds, tuple(range(self._count)), True)
        table = Table(1, self._token, {self._token: entry})
        holder = group_name(self._count, self._draw_token())
        return LeaseRequest(record.takeover(holder, table, *self._stamps()))

    def _plan_in_group(
        self, now: float, work: Work, record: LeaseRecord, table: Table
    ) -> LeaseRequest | None:
        token, is_member = self._token, self._token in table.members
        others = {
            other: entry
            for other, entry in table.members.items()
            if other != token
            and not self._has_come(self._heartbeats[other][1] + entry.seconds, now)
        }
        leader = table.leader if table.leader in others else ""
        if self._is_finishing:
            if not others:
                return LeaseRequest(record.release(self._timestamp()))
            changed = Table(table.revision + 1, leader, others)
            return LeaseRequest(record.change(changed, token, *self._stamps()))

        takers = sum(entry.accepts for entry in others.values())
        if not is_member and takers >= min(self._count, MAX_MEMBERS):
            self._refusals = 0
            return None  # a spare replica only reads, until there is room
        must_renew = is_member and self._has_come(self._renew_at, now)
        may_change = self._has_come(self._change_at, now)
        if must_renew and (self._was_refused or not may_change):
            self._asked_for = self.owned  # renew alone, as a change may be refused again
            return LeaseRequest(record.renewal(token, *self._stamps()))
        if not may_change:
            return None

        accepts = not self._is_leaving and not (work.is_stalled and takers)
        listed = frozenset(table.members[token].shards if is_member else ())
        if accepts:
            shards = self._balance(now, work, listed, others)
        else:
            shards = self._give_up(listed, listed if self._is_leaving else work.unstarted, work)
        if table.leader == token or (accepts and not leader):
            leader = token
        entry = Entry(self._identity, self._seconds, tuple(sorted(shards)), accepts)
        members = others | {token: entry}
        if (leader, members) != (table.leader, table.members):
            patch = record.change(
                Table(table.revision + 1, leader, members), token, *self._stamps()
            )
        elif must_renew or (shards, leader == token) != (self.owned, self.is_leader):
            patch = record.renewal(token, *self._stamps())
        else:
            self._refusals = 0
            return None
        self._asked_for = shards
        return LeaseRequest(patch)

    def _balance(
        self, now: float, work: Work, listed: frozenset[int], others: Mapping[str, Entry]
    ) -> frozenset[int]:
        """The shards that our entry should have next."""
        lease_duration, _, period = self._timings
        share = self._share(len(listed), others)
        free = [shard for shard in self._free(others) if shard not in listed]
        # These have been free for too long, so the member that should take them may have died. We
        # take them, and keep them until its death would have been noticed.
        unclaimed = [
            s for s in free if self._has_come(self._free_since.get(s, now) + 1.5 * period, now)
        ]
        wanted = max(share - len(listed), 0)
        if len(unclaimed) > wanted:
            self._keep_until = now + lease_duration / 3
        if wanted > len(free) and now < self._table_changed_at + 2 * period:
            self.due = min(self.due, self._seen_at + period / 4)  # others are draining them for us
        surplus: list[int] = []
        self._surplus_since = min(self._surplus_since, now) if len(listed) > share else math.inf
        if len(listed) > share and self._has_come(self._keep_until, now):
            # Do not drain a shard with a stuck reconcile: its other keys would wait for ever.
            movable = [s for s in listed if work.in_progress.get(s, now) + lease_duration > now]
            if not self._has_come(self._surplus_since + _MAX_HOLD * lease_duration, now):
                movable = [s for s in movable if s not in work.unfinished]
            movable.sort(
                key=lambda s: (
                    s in self.owned,
                    s in work.unfinished,
                    s in work.in_progress,
                    s not in self.draining,
                    s not in work.unstarted,
                    -s,
                )
            )
            surplus = movable[: len(listed) - share]
        claimed = unclaimed if len(unclaimed) > wanted else free[:wanted]
        return self._give_up(listed, frozenset(surplus), work).union(claimed)

    def _share(self, has: int, others: Mapping[str, Entry]) -> int:
        """How many shards we should own. Members that take none, and their shards, do not count."""
        pool, rank, takers = self._count, 0, 1
        for other, entry in others.items():
            is_silent = self._seen_at - self._heartbeats[other][1] > entry.seconds / 3
            if is_silent or not entry.accepts:
                pool -= len(entry.shards)
            else:
                takers += 1
                # The remainder goes to those who have most, so that the fewest shards move.
                rank += (len(entry.shards), other) > (has, self._token)
        return pool // takers + (rank < pool % takers)

    def _give_up(self, listed: frozenset[int], surplus: Set[int], work: Work) -> frozenset[int]:
        """Give up the idle shards in `surplus`, and drain its busy ones. Returns those we keep."""
        self.draining = self.owned.intersection(surplus, work.in_progress)
        kept = listed.difference(surplus) | self.draining
        self.owned &= kept
        return kept

    def _end_term(self) -> None:
        self.deadline, self.is_leader = None, False
        self.owned = self.draining = frozenset()
        self._surplus_since = math.inf

    def _stamps(self) -> tuple[str, str]:
        """A heartbeat that we have never used, and the time for `renewTime`."""
        self._writes += 1
        return str(self._writes), self._timestamp()

    def _draw_token(self) -> str:
        return f"{self._chance.getrandbits(64):016x}"
