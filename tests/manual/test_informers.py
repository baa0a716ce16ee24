import logging
import threading
from functools import partial
from types import SimpleNamespace

import pytest
from kubernetes.client import V1ConfigMap, V1Node, V1Pod

from pyclientgo import Resource, SharedInformerFactory
from pyclientgo.errors import Stopped
from pyclientgo.testing import FakeCluster, FakeSource, eventually
from tests.manual.in_process import run_fragment
from tests.manual.pages import code_of

PAGE = "docs/informers.md"
WEB = {"metadata": {"namespace": "team-a", "name": "web"}}
fragment = partial(run_fragment, PAGE)


@pytest.fixture
def source():
    return FakeSource()


@pytest.fixture
def factory(source):
    with SharedInformerFactory(source) as factory:
        factory.start()
        yield factory


def test_the_program_finds_the_pod_that_it_creates(run, kube_client, kube_namespace):
    run(code_of(PAGE))  # it asserts what the cache, the queue and the events hold

    assert kube_client.get(V1Pod, f"{kube_namespace}/web").field("spec", "nodeName") == "node-7"


def test_callers_share_an_informer_unless_they_cache_other_objects(factory):
    with pytest.raises(ValueError, match="already has idle_timeout=90, not 120"):
        fragment("idle_timeout=90", factory=factory, V1Pod=V1Pod)

    assert sorted(informer.name for informer in factory) == ["Pod[app=api]", "Pod[app=web]"]


def test_a_transformed_object_lacks_its_data_and_cannot_erase_it(kube_client, kube_namespace):
    body = {"metadata": {"name": "big"}, "data": {"a": "b"}}
    key = kube_client.create(V1ConfigMap, body, namespace=kube_namespace).key
    with SharedInformerFactory(kube_client, namespaces=[kube_namespace]) as factory:
        maps = fragment("drop_data", factory=factory, V1ConfigMap=V1ConfigMap)["maps"]
        factory.start()
        cached = maps.wait_until(key, bool, timeout=30)

    assert cached.field("data") is None
    cached.set_label("seen", "yes")
    with pytest.raises(ValueError, match="patch"):
        kube_client.update(cached)
    assert kube_client.get(V1ConfigMap, key).field("data") == {"a": "b"}


@pytest.mark.parametrize(
    ("kind", "options", "key"),
    [
        (V1Pod, {"namespaces": ["team-a"]}, "team-b/web"),
        (V1Pod, {}, "web"),
        (V1Node, {}, "team-a/node-7"),
    ],
)
def test_a_read_that_can_find_nothing_is_warned_about(factory, caplog, kind, options, key):
    assert factory.informer(kind, **options).lister.get(key) is None
    assert "can never find anything" in caplog.text


def test_the_last_state_is_there_as_soon_as_the_cache_has_lost_the_pod(source, factory):
    pods, flushing = factory.informer(V1Pod), threading.Event()

    def add_slow_handler(on_delete):
        """The handler does not hear of a delete until someone waits for it."""
        added = pods.add_handler(on_delete=lambda pod: flushing.wait(30) and on_delete(pod))
        return SimpleNamespace(flush=lambda: flushing.set() or added.flush())

    slow = SimpleNamespace(lister=pods.lister, add_handler=add_slow_handler)
    current_or_last = fragment("last_states", pods=slow)["current_or_last"]
    pod = source.add(V1Pod, WEB)
    pods.wait_until(pod.key, bool, timeout=30)
    assert current_or_last(pod.key) == pod

    source.delete(V1Pod, pod.key)
    pods.wait_until(pod.key, lambda pod: pod is None, timeout=30)
    assert current_or_last(pod.key).uid == pod.uid
    assert current_or_last("team-a/other") is None


def test_the_waits_end_with_the_address_and_with_the_deletion(source, factory):
    pods = factory.informer(V1Pod)
    source.add(V1Pod, WEB | {"status": {"podIP": "10.0.0.7"}})
    assert fragment("podIP", pods=pods)["pod"].field("status", "podIP") == "10.0.0.7"

    source.delete(V1Pod, "team-a/web")
    fragment("await pods.until", pods=pods)
    assert len(pods.lister) == 0


def test_an_optional_informer_is_healthy_without_its_kind(caplog):
    caplog.set_level(logging.INFO)
    with SharedInformerFactory(FakeCluster(crds=[]).client()) as factory:
        monitors = fragment("ServiceMonitor", factory=factory, Resource=Resource)["monitors"]
        factory.start()
        factory.wait_for_sync(timeout=30)
        assert eventually(lambda: monitors.health().healthy) and len(monitors.lister) == 0

    assert "empty until" in caplog.text
    assert all(record.levelno < logging.WARNING for record in caplog.records)


def test_a_stopped_informer_can_be_read_and_is_replaced(source, factory):
    pod = source.add(V1Pod, WEB)
    pods = factory.informer(V1Pod)
    pods.wait_for_sync(timeout=30)
    pods.stop()

    assert pods.lister.get(pod.key) == pod
    with pytest.raises(Stopped):
        pods.wait_for_sync()
    assert factory.informer(V1Pod) is not pods and len(factory.health()) == 1
