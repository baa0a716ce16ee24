"""Sharing, starting and stopping informers together."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from kubernetes.client import V1ConfigMap, V1Node, V1Secret

from pyclientgo import Resource, SharedInformerFactory
from pyclientgo.errors import SelectorError, Stopped, UnknownKind, WaitTimeout
from pyclientgo.testing import eventually


@pytest.fixture
def factory(feeder):
    with SharedInformerFactory(feeder.source) as factory:
        yield factory


def test_the_same_contents_share_one_informer_however_they_are_spelt(factory):
    first = factory.informer(V1ConfigMap, namespaces=["a", "b"], label_selector="x=1,y in (2,3)")
    again = factory.informer(V1ConfigMap, namespaces=("b", "a"), label_selector="y in (3,2), x=1")
    assert again is first


def test_other_contents_get_another(factory):
    variants = [
        {},
        {"namespaces": ["a"]},
        {"label_selector": "x"},
        {"field_selector": "metadata.name=x"},
        {"metadata_only": True},
        {"transform": dict},
    ]
    for options in variants:
        factory.informer(V1ConfigMap, **options)
    factory.informer(V1Secret)
    assert len({informer.name for informer in factory}) == len(variants) + 1


def test_a_second_caller_cannot_change_the_options_unnoticed(factory):
    first = factory.informer(V1ConfigMap, idle_timeout=90)
    assert factory.informer(V1ConfigMap) is factory.informer(V1ConfigMap, idle_timeout=90) is first
    with pytest.raises(ValueError, match="already has idle_timeout=90, not 5"):
        factory.informer(V1ConfigMap, idle_timeout=5)


def test_an_informer_that_is_asked_for_late_starts_by_itself(feeder, factory):
    feeder.put("n/a")
    factory.start()
    late = factory.informer(V1ConfigMap)
    factory.wait_for_sync(30)
    assert late.lister.keys() == ["n/a"]


def test_waiting_without_starting_says_so(factory):
    factory.informer(V1ConfigMap)
    with pytest.raises(WaitTimeout, match=r"ConfigMap \(it was never started\)"):
        factory.wait_for_sync(0)


def test_a_stopped_factory_gives_out_nothing(factory):
    factory.informer(V1ConfigMap)
    factory.stop()
    factory.start()
    for call in (lambda: factory.informer(V1Secret), factory.wait_for_sync):
        with pytest.raises(Stopped):
            call()


def test_async_with_syncs_and_stops(feeder):
    async def main():
        async with SharedInformerFactory(feeder.source) as factory:
            informer = factory.informer(V1ConfigMap)
            factory.start()
            await factory.synced(30)
            assert informer.health().synced
        return informer

    assert not asyncio.run(main()).health().healthy


@pytest.mark.parametrize(
    ("kind", "options", "error", "words"),
    [
        (V1ConfigMap, {"label_selector": "a in b"}, SelectorError, "a in b"),
        (V1ConfigMap, {"field_selector": "a"}, SelectorError, "'a'"),
        (V1ConfigMap, {"resync": -1}, ValueError, "resync"),
        (V1ConfigMap, {"page_size": 0}, ValueError, "page_size"),
        (V1ConfigMap, {"idle_timeout": 0}, ValueError, "idle_timeout"),
        (V1ConfigMap, {"min_backoff": 9, "max_backoff": 1}, ValueError, "above max_backoff"),
        (V1ConfigMap, {"namespace": "a"}, TypeError, "did you mean namespaces="),
        (V1ConfigMap, {"namespaces": "a"}, TypeError, r"namespaces=\['a'\]"),
        (V1ConfigMap, {"namespaces": []}, ValueError, "leave it out"),
        (V1ConfigMap, {"namespaces": ["../a"]}, ValueError, "namespace"),
        (V1Node, {"namespaces": ["a"]}, ValueError, "cluster-scoped"),
        ("Pod", {}, TypeError, "such as V1Pod"),
        (Resource, {}, UnknownKind, "not a built-in"),
    ],
)
def test_bad_options_raise_at_once(factory, kind, options, error, words):
    with pytest.raises(error, match=words):
        factory.informer(kind, **options)
    assert list(factory) == []


def test_waiting_for_ever_without_starting_is_warned_about(factory, caplog):
    factory.informer(V1ConfigMap)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(factory.wait_for_sync)
        try:
            eventually(lambda: "never started): call start()" in caplog.text)
        finally:
            factory.start()
    waiting.result()


def test_resources_that_differ_in_their_plural_are_not_shared(factory):
    def informer(plural):
        return factory.informer(Resource("example.com/v1", "Template", plural=plural))

    processed, unnamed = informer("processedtemplates"), informer(None)
    assert processed is not unnamed
    assert informer("templates") is unnamed  # as discovery would choose
    assert informer("processedtemplates") is processed
    assert informer("drafts").resource.plural == "drafts"


def test_namespaces_may_come_from_an_iterator(factory):
    assert factory.informer(V1ConfigMap, namespaces=iter("ab")).name == "ConfigMap[a,b]"
