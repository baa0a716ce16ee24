"""What other releases depend on: the hash, and what the Lease holds. Neither may ever change."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from pyclientgo.controller import LeaderElector, Manager
from pyclientgo.controller._shard_member import Member, Timings, Work
from pyclientgo.controller._shard_record import shard_of
from pyclientgo.testing import FakeCluster, eventually
from tests.controller.support import LEASES, MAPS
from tests.support.shard_simulation import Server


@pytest.mark.parametrize(
    ("key", "of_16", "of_1000"),
    [
        ("", 4, 652),
        ("default/web", 4, 284),
        ("node-1", 10, 842),
        ("kube-system/coredns", 11, 563),
        ("ünï/ço", 2, 690),
        (("not", "text"), 0, 0),
    ],
)
def test_the_hash_is_frozen(key, of_16, of_1000):
    assert (shard_of(key, 16), shard_of(key, 1000)) == (of_16, of_1000)


def test_similar_keys_spread_evenly():
    sizes = Counter(shard_of(f"default/web-{number}", 16) for number in range(16_000))
    assert len(sizes) == 16 and 900 < min(sizes.values()) <= max(sizes.values()) < 1100


def test_a_replica_joins_a_lease_in_the_first_format():
    table = (
        '{"revision":7,"leader":"0a","members":'
        '{"0a":{"identity":"old","seconds":60,"shards":[0,1],"accepts":true}}}'
    )
    server = Server()
    annotations = {"shards.pyclientgo/table": table, "shards.pyclientgo/heartbeat-0a": "41"}
    spec = {"holderIdentity": "pyclientgo-shards/v1/4/ff", "leaseDurationSeconds": 60}
    server.store({"metadata": {"annotations": annotations}, "spec": spec})
    chance = random.Random()
    chance.getrandbits = lambda bits: 11
    member = Member("new", 4, Timings(15, 10, 2), lambda: "now", chance)
    for _ in range(2):
        member.answered(0, server.handle(member.plan(0, Work({})))[1])

    assert (member.owned, member.leader) == ({2, 3}, "old")
    assert server.lease["spec"] == spec | {"renewTime": "now"}
    assert server.lease["metadata"]["annotations"] == {
        "shards.pyclientgo/table": '{"revision":8,"leader":"0a","members":'
        '{"0a":{"identity":"old","seconds":60,"shards":[0,1],"accepts":true},'
        '"000000000000000b":{"identity":"new","seconds":15,"shards":[2,3],"accepts":true}}}',
        "shards.pyclientgo/heartbeat-0a": "41",
        "shards.pyclientgo/heartbeat-000000000000000b": "1",
    }


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"shards": 0}, ValueError, "at least 1"),
        ({"shards": 1025}, ValueError, "at most 1024"),
        ({"shards": "16"}, TypeError, "must be an int"),
        ({"shards": True}, TypeError, "must be an int"),
        ({"shards": 16, "leader_election": None}, ValueError, "add leader_election="),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with FakeCluster().client() as client, pytest.raises(error, match=message):
        Manager(client, **{"leader_election": "ns/lock"} | options)


def test_shards_work_on_a_fake_cluster():
    with FakeCluster().client() as client, ThreadPoolExecutor(1) as pool:
        client.create(LEASES, {"metadata": {"name": "lock"}}, namespace="default")
        key = client.create(MAPS, {"metadata": {"name": "a"}}, namespace="default").key
        manager, seen = Manager(client, leader_election="default/lock", shards=2), []
        manager.controller(MAPS)(seen.append)
        run = pool.submit(manager.run)
        try:
            eventually(lambda: seen == [key])
        finally:
            manager.stop()
        run.result(30)


def test_an_elector_serves_one_manager():
    with FakeCluster().client() as client:
        elector = LeaderElector(client, "ns/lock")
        Manager(client, leader_election=elector, shards=2)
        with pytest.raises(RuntimeError, match="make a new one"):
            Manager(client, leader_election=elector, shards=2)
