"""An optional informer, whose kind may not be installed."""

import json
import logging

import pytest
from kubernetes.client import V1ConfigMap, V1CustomResourceDefinition

from pyclientgo import Resource, SharedInformerFactory, errors
from pyclientgo.informers import Reflector
from pyclientgo.informers._internal import informer_for
from pyclientgo.listers import Indexer
from pyclientgo.testing import eventually
from tests.faults.harness import FaultHarness, failure, record, skip_pause
from tests.faults.test_access import as_account
from tests.support.crds import crd
from tests.support.faultproxy import faults


@pytest.fixture
def harness(control_plane):
    with FaultHarness(control_plane) as harness:
        yield harness


def widgets(harness, **known):
    return Resource(f"{harness.namespace}.example.com/v1", "Widget", **known)


def install(harness, name):
    harness.plane.install_crds(crd("Widget", widgets(harness).group))
    body = {"metadata": {"name": name}}
    return harness.admin.create(widgets(harness), body, namespace=harness.namespace)


def is_discovery(request):
    return request.path.endswith("example.com/v1")


def assert_synced_healthy_and_empty(informer):
    health = informer.health()
    assert (health.synced, health.healthy, health.last_error) == (True, True, None)
    assert len(informer.lister) == 0


@pytest.mark.parametrize(
    "options",
    [{}, {"plural": "widgets", "namespaced": True}],
    ids=["by discovery", "fully described"],
)
def test_it_is_empty_until_the_kind_is_installed_and_after_it_is_removed(harness, caplog, options):
    informer = harness.started(widgets(harness, **options), optional=True)
    informer.wait_for_sync(30)
    assert_synced_healthy_and_empty(informer)
    events = record(informer)

    informer.wait_for(install(harness, "first"), 30)
    eventually(harness.proxy.open_watches)
    informer.wait_for(install(harness, "second"), 30)
    harness.admin.delete(V1CustomResourceDefinition, f"widgets.{widgets(harness).group}")
    eventually(lambda: not harness.proxy.open_watches())
    harness.proxy.clear()
    eventually(lambda: [is_discovery(r) for r in harness.proxy.requests[-5:]] == [True] * 5)
    assert_synced_healthy_and_empty(informer)
    assert [what for what, _ in events] == ["add", "add", "delete", "delete"]
    assert [r.getMessage() for r in caplog.records if r.levelno >= logging.WARNING] == []


def test_objects_whose_deletion_was_missed_go_with_their_kind(harness):
    install(harness, "a")
    informer = harness.watching(widgets(harness), optional=True)
    events = record(informer)
    gone = faults.answer(b"404 page not found", code=404)
    with harness.proxy.inject(gone, lambda request: "example.com" in request.path):
        harness.proxy.reset()
        assert eventually(lambda: events) == [("inferred delete", "a")]
        assert_synced_healthy_and_empty(informer)
    eventually(lambda: events[1:] == [("add", "a")])


def test_it_asks_every_few_seconds_however_many_namespaces_wait(harness, fake_clock):
    informer = harness.started(
        widgets(harness), optional=True, namespaces=["a", "b", "c"], clock=fake_clock
    )
    informer.wait_for_sync(30)
    fake_clock.wait_for_sleepers(3, timeout=30)
    harness.proxy.clear()
    for _ in range(10):
        assert 0 < fake_clock.next_deadline - fake_clock.monotonic() <= 2.5
        fake_clock.advance(2.5)
        fake_clock.wait_for_sleepers(3, timeout=30)
    assert [is_discovery(request) for request in harness.proxy.requests] == [True] * 10
    assert_synced_healthy_and_empty(informer)


def test_a_forbidden_kind_is_not_absent(harness):
    install(harness, "a")
    as_account(harness)
    informer = harness.started(widgets(harness), optional=True)
    failure(informer, errors.Forbidden)
    assert not informer.has_synced


@pytest.mark.parametrize("code", [403, 503])
def test_a_discovery_that_fails_proves_no_absence(harness, fake_clock, code):
    with harness.proxy.inject(faults.status(code), is_discovery):
        kind = widgets(harness, plural="widgets", namespaced=True)
        informer = harness.started(kind, optional=True, clock=fake_clock)
        assert failure(informer, errors.ApiError).code == code
        assert not informer.has_synced
    skip_pause(fake_clock)
    informer.wait_for_sync(30)
    with harness.proxy.inject(faults.status(code), is_discovery):
        skip_pause(fake_clock)
        failure(informer, errors.ApiError)


@pytest.mark.parametrize(
    "where", [None, lambda request: "widgets" in request.path], ids=["everything", "the collection"]
)
def test_a_stray_404_does_not_empty_the_cache(harness, caplog, where):
    install(harness, "a")
    informer = harness.watching(widgets(harness), optional=True)
    with harness.proxy.inject(faults.answer(b"404 page not found", code=404), where):
        harness.proxy.reset()
        eventually(lambda: "does not serve" in caplog.text)
        failure(informer, errors.UnknownKind)
        assert len(informer.lister) == 1


def test_a_kind_with_several_plurals_is_not_absent(harness):
    entries = [{"name": name, "kind": "Widget", "namespaced": True} for name in ("big", "small")]
    with harness.proxy.inject(
        faults.answer(json.dumps({"resources": entries}).encode()), is_discovery
    ):
        informer = harness.started(widgets(harness), optional=True)
        assert "plural=" in str(failure(informer, errors.UnknownKind))
        assert not informer.has_synced


def test_a_stop_interrupts_the_question_to_discovery(harness):
    with harness.proxy.inject(faults.hang, is_discovery) as rule:
        informer = harness.started(
            widgets(harness, plural="widgets", namespaced=True), optional=True
        )
        eventually(lambda: rule.hits)
        assert informer.stop(10)


def test_a_caller_who_needs_the_kind_never_gets_the_optional_informer(harness):
    with SharedInformerFactory(harness.client()) as factory:
        optional, required = (
            factory.informer(widgets(harness), optional=it) for it in (True, False)
        )
        assert factory.informer(widgets(harness)) is required
        assert factory.informer(widgets(harness), optional=True) is optional
        factory.start()
        optional.wait_for_sync(30)
        failure(required, errors.UnknownKind)
        assert not required.has_synced


def test_a_bare_kind_stands_for_the_optional_informer_once_there_is_one(feeder):
    with SharedInformerFactory(feeder.source) as factory:
        assert informer_for(factory, V1ConfigMap) is factory.informer(V1ConfigMap)
        optional = factory.informer(V1ConfigMap, optional=True)
        assert informer_for(factory, V1ConfigMap) is optional


def test_the_option_is_checked(feeder):
    with pytest.raises(TypeError, match="True or False"):
        feeder.informer(optional="no")
    with pytest.raises(TypeError, match="option of informers"):
        Reflector(feeder.source, V1ConfigMap, Indexer(), optional=True)
