"""Typed reads of a cache."""

import gc
import sys

import pytest
from kubernetes.client import V1Pod

from pyclientgo import Lister, Object
from pyclientgo.errors import SelectorError
from pyclientgo.listers import Indexer


def pod(namespace, name, **labels):
    metadata = {"namespace": namespace, "name": name, "labels": labels}
    return Object.of(V1Pod, {"metadata": metadata, "spec": {"containers": [], "nodeName": "n1"}})


def lister_of(*pods):
    store = Indexer()
    store.replace(pods)
    store.add_index("app", lambda obj: [obj.labels.get("app", "")])
    return Lister(store)


@pytest.fixture
def pods():
    return lister_of(pod("a", "1", app="web"), pod("a", "2", app="db"), pod("b", "1", app="web"))


def keys(objects):
    return sorted(obj.key for obj in objects)


def test_get_gives_a_typed_view_or_none(pods):
    assert pods.get("a/1").spec.node_name == "n1"
    assert pods.get("a/3") is None
    assert ("a/1" in pods, "a/3" in pods, len(pods)) == (True, False, 3)


def test_list_narrows_by_namespace_and_selector(pods):
    assert keys(pods.list()) == keys(pods) == sorted(pods.keys()) == ["a/1", "a/2", "b/1"]
    assert keys(pods.list(namespace="a")) == ["a/1", "a/2"]
    assert keys(pods.list(selector="app in (web)")) == ["a/1", "b/1"]
    assert keys(pods.list(namespace="a", selector="app!=web")) == ["a/2"]
    assert pods.list(namespace="c") == []


def test_no_reader_can_change_what_another_reads(pods):
    for view in (pods.get("a/1"), *pods.list(), *pods.by_index("app", "web"), *pods):
        assert view.spec.node_name == "n1"
        view.spec.node_name = "scribbled"
        view.metadata.labels["app"] = "scribbled"
    assert keys(pods.list(selector="app=web")) == ["a/1", "b/1"]
    assert not pods.get("a/1").modified


def test_bad_arguments_name_their_fault(pods):
    with pytest.raises(ValueError, match="more than one '/'"):
        pods.get("a/1/x")
    with pytest.raises(TypeError, match="a key is a string"):
        pods.get(pods.get("a/1"))
    with pytest.raises(SelectorError):
        pods.list(selector="app in web")


def calls_made(action):
    calls, previous = [], sys.getprofile()
    gc.disable()  # a collection would run other tests' finalizers, and their calls would count
    sys.setprofile(lambda *_: calls.append(None))
    try:
        action()
    finally:
        sys.setprofile(previous)
        gc.enable()
    return len(calls)


@pytest.mark.parametrize(
    "read", [lambda pods: pods.list(namespace="a"), lambda pods: pods.by_index("app", "web")]
)
def test_the_cost_of_a_lookup_does_not_grow_with_the_cache(read):
    small = lister_of(pod("a", "1", app="web"))
    large = lister_of(pod("a", "1", app="web"), *(pod("b", str(n)) for n in range(500)))
    assert calls_made(lambda: read(large)) - calls_made(lambda: read(small)) < 100  # a scan: 500+
