"""The rules of sharding, on a simulated clock and network."""

import json

import pytest

from pyclientgo.controller._shard_record import LeaseRecord
from tests.support.shard_simulation import KEYS, LEADER, Chaos, World


def started(*counts, seed=0):
    world = World(seed)
    replicas = []
    for count in counts:
        replicas.append(world.start(count))
        world.run(0.5)
    world.run(20)
    return world, replicas


def shares(replicas):
    return sorted(len(replica.member.owned) for replica in replicas)


@pytest.mark.parametrize(
    ("seed", "replicas", "versions"),
    [(1, 50, [16]), (2, 6, [16]), (3, 6, [16, 5]), (4, 8, [None, 16, 5]), (5, 4, [16, None])],
)
def test_under_random_faults_keys_never_overlap_and_are_served_within_25_s(
    seed, replicas, versions
):
    world = World(seed)
    Chaos(world, replicas, versions).run(120)
    assert world.faults.total() >= 5 and world.reconciles > 1000
    assert world.overlaps == []
    assert 10 < world.longest_wait <= 25


@pytest.mark.parametrize(
    ("count", "expected"),
    [(16, [5, 5, 6]), (4, [1, 1, 2]), (2, [0, 1, 1]), (1024, [341, 341, 342])],
)
def test_shares_are_even_and_then_nothing_moves(count, expected):
    world, replicas = started(count, count, count)
    table = LeaseRecord.parse(world.server.lease, count).table
    world.run(10)
    assert shares(replicas) == expected
    assert LeaseRecord.parse(world.server.lease, count).table == table


def test_a_new_replica_moves_only_the_shards_that_it_gets():
    world, replicas = started(16, 16, 16)
    before = [replica.member.owned for replica in replicas]
    new = world.start(16)
    world.run(10)
    assert shares([*replicas, new]) == [4, 4, 4, 4]
    assert all(r.member.owned <= owned for r, owned in zip(replicas, before, strict=True))


def test_shards_with_unfinished_keys_move_last_and_after_a_minute_at_the_latest():
    world, (old,) = started(4)
    old.unfinished = {1, 2, 3}
    new = world.start(4)
    world.run(58)
    assert new.member.owned == {0}
    world.run(10)
    assert shares([old, new]) == [2, 2] and world.overlaps == []


def test_an_orderly_stop_hands_over_within_a_few_seconds():
    world, (a, *rest) = started(16, 16, 16)
    a.stop()
    world.run(6)
    assert a.is_dead and shares(rest) == [8, 8] and world.longest_gap < 6


def test_fifty_replicas_send_about_one_request_each_in_two_seconds():
    world = World(0)
    Chaos(world, 50, [16])
    world.run(40)
    world.server.requests.clear()
    world.run(20)
    requests = world.server.requests
    assert (len(world.replicas), requests["refused"]) == (50, 0)
    assert requests["writes"] == 16 * 10 and requests["reads"] <= 34 * 10


@pytest.mark.parametrize("rival", [None, 5])
@pytest.mark.parametrize("fault", ["kill", "partition"])
def test_a_rival_waits_for_every_member_and_not_just_the_leader(rival, fault):
    world, (leader, member, waiting) = started(16, 16, rival)
    assert LEADER in leader.in_progress
    if fault == "kill":
        leader.kill()
    else:
        leader.cut_off_until = world.time + 1000
    world.run(40)
    assert (waiting.deadline, len(member.member.owned), member.member.is_leader) == (None, 16, True)
    member.kill()
    world.run(20)
    assert waiting.deadline is not None and world.overlaps == []


@pytest.mark.parametrize("holder", [None, 16, 5])
def test_a_new_replica_waits_out_a_deleted_lease_whose_holder_cannot_know(holder):
    world, (old,) = started(holder)
    old.cut_off_until = world.time + 1000
    world.delete_lease()
    new = world.start(16)
    world.run(20)
    assert len(new.member.owned) == 16 and world.overlaps == []


def test_only_the_reconcile_of_a_frozen_process_can_overlap():
    world, (a, _) = started(16, 16)
    a.pause(30)
    world.run(40)
    assert world.frozen_overlaps > 0 and world.overlaps == []


def test_the_record_shows_an_overlap_when_the_lease_is_emptied_by_hand():
    world, _ = started(16, 16)
    world.server.store({"metadata": {}, "spec": {}})
    world.start(16)
    world.run(5)
    assert any(overlap.split(" on ")[1] in KEYS for overlap in world.overlaps)


@pytest.mark.parametrize(
    "table",
    [
        "not JSON",
        json.dumps({"revision": 1, "leader": "nobody", "members": {}}),
        json.dumps({"revision": 1, "leader": "", "members": {"x": {"identity": "x"}}}),
    ],
)
def test_a_damaged_table_is_waited_out_and_replaced(table):
    world, _ = started(16, 16, 16)
    lease = world.server.lease
    annotations = lease["metadata"]["annotations"] | {"shards.pyclientgo/table": table, "a": "b"}
    world.server.store(lease | {"metadata": {"annotations": annotations}})
    world.run(30)
    assert sum(shares(world.replicas)) == 16 and world.overlaps == []
    assert world.server.lease["metadata"]["annotations"]["a"] == "b"


def test_replicas_that_are_gone_leave_nothing_in_the_lease():
    world, _ = started(16, 16)
    size = len(world.server.lease["metadata"]["annotations"])
    for _ in range(6):
        world.replicas[0].kill()
        world.start(16)
        world.run(5)
    world.run(20)
    assert len(world.server.lease["metadata"]["annotations"]) == size == 3
