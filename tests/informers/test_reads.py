"""Finding a parent's children, and reads that can never find anything."""

import pytest
from kubernetes.client import V1ConfigMap, V1Node

from pyclientgo import Object, Resource, SharedInformer

WIDGETS = Resource("example.com/v1", "Widget")


def parent(uid, namespace="n"):
    return Object.of(WIDGETS, {"metadata": {"namespace": namespace, "name": "p", "uid": uid}})


def child(feeder, key, uid, controller=True):
    namespace, name = key.split("/")
    owner = {"apiVersion": "v1", "kind": "W", "name": "p", "uid": uid, "controller": controller}
    metadata = {"namespace": namespace, "name": name, "ownerReferences": [owner]}
    return feeder.source.add(V1ConfigMap, {"metadata": metadata})


def children(informer, of):
    return sorted(obj.key for obj in informer.lister.owned_by(of))


def synced(feeder, kind, **metadata):
    feeder.source.add(kind, {"metadata": {"name": "a", **metadata}})
    informer = feeder.enter_context(SharedInformer(feeder.source, kind))
    informer.start()
    informer.wait_for_sync(30)
    return informer


def test_children_are_those_whose_controller_has_the_uid(feeder):
    child(feeder, "n/mine", "1")
    child(feeder, "n/of-a-namesake", "2")
    child(feeder, "n/not-controlled", "1", controller=False)
    child(feeder, "elsewhere/claims-to-be-mine", "1")
    feeder.put("n/orphan")
    informer = feeder.synced()
    assert children(informer, parent("1")) == ["n/mine"]
    assert children(informer, parent("1", "")) == ["elsewhere/claims-to-be-mine", "n/mine"]
    assert children(informer, parent("3")) == []


def test_children_follow_adoption_and_deletion(feeder):
    moved, _ = child(feeder, "n/moved", "1"), child(feeder, "n/deleted", "1")
    informer = feeder.synced()
    assert len(children(informer, parent("1"))) == 2
    moved.metadata.owner_references[0].uid = "2"
    feeder.source.update(moved)
    feeder.source.delete(V1ConfigMap, "n/deleted")
    informer.wait_for(child(feeder, "n/new", "1"), 30)
    assert [children(informer, parent(uid)) for uid in "12"] == [["n/new"], ["n/moved"]]


def test_the_index_of_children_is_built_on_first_use_even_after_a_stop(feeder):
    child(feeder, "n/a", "1")
    informer = feeder.synced()
    informer.stop()
    assert list(informer._cache.store._indexes) == ["namespace"]
    assert children(informer, parent("1")) == ["n/a"]


def test_a_parent_must_be_an_object_with_a_uid(feeder):
    lister = feeder.synced().lister
    with pytest.raises(TypeError, match="not str"):
        lister.owned_by("n/p")
    with pytest.raises(ValueError, match="has no UID"):
        lister.owned_by(parent(""))


@pytest.mark.parametrize(
    "read",
    [
        lambda informer: informer.lister.get("other/a"),
        lambda informer: "other/a" in informer.lister,
        lambda informer: informer.lister.list(namespace="other"),
        lambda informer: informer.lister.owned_by(parent("1", "other")),
        lambda informer: informer.wait_until("other/a", lambda obj: obj is None),
    ],
)
def test_a_read_outside_the_namespaces_finds_nothing_and_is_warned_about(feeder, caplog, read):
    feeder.put("other/a")
    assert not read(feeder.synced(namespaces=["n"]))
    [message] = caplog.messages
    assert "ConfigMap[n]" in message and "'other" in message and "namespaces=" in message


@pytest.mark.parametrize("kind", [V1ConfigMap, WIDGETS])
def test_a_bare_name_for_a_namespaced_kind_is_warned_about(feeder, caplog, kind):
    assert synced(feeder, kind, namespace="n").lister.get("a") is None
    assert "'a' can never find anything: the kind is namespaced" in caplog.text


@pytest.mark.parametrize("kind", [V1Node, WIDGETS])
def test_a_namespace_for_a_cluster_scoped_kind_is_warned_about(feeder, caplog, kind):
    lister = synced(feeder, kind).lister
    assert (lister.get("b"), caplog.text) == (None, "")
    assert lister.get("n/a") is None
    assert "'n/a' can never find anything: the kind is cluster-scoped" in caplog.text


def test_an_ordinary_absence_is_not_warned_about(feeder, caplog):
    for informer in (feeder.synced(), feeder.synced(namespaces=["n"])):
        lister = informer.lister
        assert not (lister.get("n/a") or lister.list(namespace="n") or lister.list())
        assert not (lister.owned_by(parent("1")) or lister.owned_by(parent("1", "")))
    assert caplog.text == ""


def test_the_warning_comes_once_a_minute_however_many_keys_are_read(feeder, caplog, fake_clock):
    lister = feeder.synced(namespaces=["n"], clock=fake_clock).lister
    for number in range(1000):
        lister.get(f"other-{number}/a")
    fake_clock.advance(61)
    lister.get("other/a")
    assert len(caplog.messages) == 2
    assert "1000 more times" in caplog.messages[1]
