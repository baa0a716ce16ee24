import contextvars
import hashlib
import json
import threading
from contextlib import ExitStack

import pytest
import yaml
from kubernetes.client import V1ConfigMap, V1Lease

from pyclientgo import Manager
from pyclientgo.controller import LeaderElector
from pyclientgo.testing import FakeCluster, eventually
from tests.manual.in_process import run_fragment, running
from tests.manual.pages import block_of, code_of

PAGE = "docs/shards.md"
EMPTY_LEASE = {"metadata": {"name": "my-operator"}, "spec": {}}
TABLE = "shards.pyclientgo/table"
KEYS = [f"billing/account-{number}" for number in range(40)]


def table_of(lease):
    return json.loads(lease["metadata"]["annotations"][TABLE])


def test_the_program_serves_every_shard_and_leaves_a_clean_lease(
    operator, environment, kube_client, kube_namespace, capfd
):
    environment["PYTHONUNBUFFERED"] = "1"
    lease = kube_client.create(V1Lease, EMPTY_LEASE, namespace=kube_namespace).key
    key = kube_client.create(V1ConfigMap, {"metadata": {"name": "a"}}, namespace=kube_namespace).key
    printed = []

    with operator(code_of(PAGE)):
        eventually(lambda: printed.append(capfd.readouterr().out) or key in "".join(printed), 60)
        held = kube_client.get(V1Lease, lease).to_dict()

    table, shown = table_of(held), table_of(yaml.safe_load(block_of(PAGE, TABLE)))
    member = table["members"][table["leader"]]
    assert member["shards"] == list(range(16))
    assert table.keys() == shown.keys() and member.keys() == shown["members"]["5f0c"].keys()
    assert held["spec"]["holderIdentity"].startswith("pyclientgo-shards/v1/16/")

    released = kube_client.get(V1Lease, lease)
    assert not released.annotations and not released.spec.holder_identity


@pytest.fixture
def cluster():
    cluster = FakeCluster()
    cluster.client().create(V1Lease, EMPTY_LEASE)
    return cluster


@pytest.fixture
def replicas(cluster):
    """Three managers that have shared out 16 shards, each with the keys that it has reconciled."""
    reconciled = {}
    with ExitStack() as stack:
        for name in "abc":
            client = cluster.client()
            elector = LeaderElector(client, "my-operator", identity=name, retry_period=0.1)
            manager = Manager(client, name=name, leader_election=elector, shards=16)
            manager.controller(V1ConfigMap)(reconciled.setdefault(manager, []).append)
            stack.enter_context(running(manager))

        def shares():
            lease = client.get(V1Lease, "my-operator")
            members = json.loads(lease.annotations.get(TABLE, "{}")).get("members", {})
            return sorted(len(member["shards"]) for member in members.values())

        eventually(lambda: shares() == [5, 5, 6])
        eventually(lambda: all(any(each.owns_key(key) for each in reconciled) for key in KEYS))
        yield reconciled


def test_keys_that_every_replica_adds_are_reconciled_once_by_their_owner(cluster, replicas):
    shard_of = run_fragment(PAGE, "def shard_of", hashlib=hashlib)["shard_of"]
    members = table_of(cluster.client().get(V1Lease, "my-operator").to_dict())["members"]
    shards = {member["identity"]: member["shards"] for member in members.values()}

    for manager in replicas:
        names = {"threading": threading, "keys_from_the_billing_system": lambda: KEYS}
        run_fragment(PAGE, "def poll", manager=manager, **names)

    expected = [[key for key in KEYS if shard_of(key, 16) in shards[name]] for name in "abc"]
    eventually(lambda: list(replicas.values()) == expected)


def test_a_late_thread_is_warned_about_unless_it_has_the_context(replicas, caplog):
    manager, threads = next(iter(replicas)), []
    foreign = next(key for key in KEYS if not manager.owns_key(key))

    def function():
        manager.controllers["configmap"].queue.add(foreign)
        threads.append(threading.current_thread())

    def everywhere(stop):
        names = {"threading": threading, "contextvars": contextvars, "function": function}
        run_fragment(PAGE, "threading.Thread(", **names)

    manager.add(everywhere, leader_only=False)
    eventually(lambda: threads)[0].join()
    assert "is parked" not in caplog.text

    threading.Thread(target=contextvars.Context().run, args=[function]).start()
    eventually(lambda: threads[1:])[0].join()
    assert "is parked" in caplog.text
