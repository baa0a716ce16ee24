"""Cached objects with equal labels or owners share one copy of them, to save memory."""

from kubernetes.client import V1Pod

from pyclientgo import Object
from pyclientgo.objects import _record


def pod(name, workload):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": workload, "uid": workload}
    metadata = {"name": name, "labels": {"app": workload}, "ownerReferences": [owner]}
    return Object.of(V1Pod, {"metadata": metadata})


def test_replicas_share_labels_and_owners_however_many_workloads_come_between():
    first = [pod("a", f"w{n}") for n in range(2000)]
    for n, one in enumerate(first):
        other = pod("b", f"w{n}")
        assert other.labels is one.labels and other.owners is one.owners


def test_only_the_most_recent_labels_and_owners_outlive_their_records():
    def sizes_after_churn(name):
        for n in range(1000):
            pod("a", f"{name}{n}")
        return len(_record._labels_in_use), len(_record._owners_in_use)

    (labels, owners), (later_labels, later_owners) = map(sizes_after_churn, "xy")
    assert later_labels <= labels and later_owners <= owners


def test_values_whose_hashes_collide_are_kept_apart(monkeypatch):
    monkeypatch.setattr(_record, "hash", lambda data: 0, raising=False)
    pods = [pod("a", "one"), pod("b", "two")]
    assert [(p.labels["app"], p.owners[0].name) for p in pods] == [("one", "one"), ("two", "two")]


def test_an_update_keeps_the_key_that_the_store_holds(feeder):
    feeder.put("some/name")
    informer = feeder.synced()
    key = informer.lister.get("some/name").key
    informer.wait_for(feeder.put("some/name", "2"), 30)
    assert informer.lister.get("some/name").key is key
