from collections import Counter

import pytest

from pyclientgo.controller import Expectations, Manager, Requeue
from pyclientgo.errors import Invalid, ServerError, TransportError
from pyclientgo.informers import SharedInformer, SharedInformerFactory
from pyclientgo.objects import Object
from pyclientgo.testing import eventually
from tests.controller.support import MAPS, SECRETS, body
from tests.support.faultproxy import faults

CHILD = {"metadata": {"generateName": "child-"}}


@pytest.fixture
def secrets(client, kube_namespace):
    with SharedInformerFactory(client) as factory:
        informer = factory.informer(
            SECRETS, namespaces=[kube_namespace], min_backoff=0.05, max_backoff=0.1
        )
        factory.start()
        factory.wait_for_sync(timeout=30)
        yield informer


@pytest.fixture
def expectations(client, secrets, fake_clock):
    return Expectations(client, secrets, clock=fake_clock)


def test_with_events_two_seconds_late_exactly_three_children_are_created(
    proxy, client, kube_client, kube_namespace, start
):
    """A second controller, without expectations, shows that this lag does cause duplicates."""
    manager = Manager(client, consistent=False)
    parents = manager.informers.informer(MAPS, namespaces=[kube_namespace])
    children = manager.informers.informer(SECRETS, namespaces=[kube_namespace])
    expectations, cached = Expectations(client, children), {}
    runs = Counter()

    def wanted(key, by):
        owner = parents.lister.get(key).controller_reference()
        cached[by] = len(children.lister.list(selector=f"by={by}"))
        metadata = {"generateName": "child-", "labels": {"by": by}, "ownerReferences": [owner]}
        return [{"metadata": metadata}] * (3 - cached[by])

    @manager.controller(parents, name="careful", owns=[children])
    def careful(key):
        if expectations.satisfied(key):
            for child in wanted(key, "careful"):
                expectations.create(key, child, namespace=kube_namespace)
        runs["careful"] += 1
        return Requeue(after=0.05)

    @manager.controller(parents, name="naive")
    def naive(key):
        for child in wanted(key, "naive"):
            client.create(SECRETS, child, namespace=kube_namespace)
        runs["naive"] += 1
        return Requeue(after=0.3)

    kube_client.create(MAPS, body("parent", kube_namespace))
    with proxy.delay_events(2):
        with proxy.hold_events():  # on a busy machine, the delay alone might be too short
            run = start(manager)
            eventually(lambda: min(runs["careful"], runs["naive"]) >= 2)
        eventually(lambda: cached.get("careful", 0) >= 3)
        manager.stop()
        run.result(30)

    def count(by):
        return len(kube_client.list(SECRETS, namespace=kube_namespace, label_selector=f"by={by}"))

    assert count("careful") == 3
    assert count("naive") > 3


def test_each_owner_waits_for_its_own_writes_only(
    expectations, proxy, secrets, kube_client, kube_namespace
):
    stranger = kube_client.create(SECRETS, CHILD, namespace=kube_namespace)
    secrets.wait_for(stranger, timeout=30)
    with proxy.hold_events():
        child = expectations.create("a", CHILD, namespace=kube_namespace)
        assert [expectations.satisfied(owner) for owner in "ab"] == [False, True]
    eventually(lambda: expectations.satisfied("a"))
    assert child.key in secrets.lister


@pytest.mark.parametrize("finalizers", [[], ["example.com/hold"]])
def test_a_delete_is_awaited_until_the_child_is_gone_or_terminating(
    expectations, proxy, secrets, kube_client, kube_namespace, finalizers
):
    child = kube_client.create(SECRETS, body("child", kube_namespace, finalizers=finalizers))
    secrets.wait_for(child, timeout=30)
    with proxy.hold_events():
        expectations.delete("a", child)
        assert not expectations.satisfied("a")
    eventually(lambda: expectations.satisfied("a"))


def test_a_delete_spares_a_newer_child_of_the_same_name(expectations, kube_client, kube_namespace):
    old = kube_client.create(SECRETS, body("child", kube_namespace))
    kube_client.delete(SECRETS, old.key)
    expectations.delete("a", old)
    new = kube_client.create(SECRETS, body("child", kube_namespace))
    expectations.delete("a", old)
    assert kube_client.get(SECRETS, old.key).uid == new.uid
    eventually(lambda: expectations.satisfied("a"))


def test_a_child_that_came_and_went_unseen_blocks_nothing(
    expectations, proxy, secrets, kube_client, kube_namespace
):
    with proxy.hold_events():
        child = expectations.create("a", CHILD, namespace=kube_namespace)
        kube_client.delete(SECRETS, child.key)
        secrets.relist()
        eventually(lambda: expectations.satisfied("a"))


def test_any_write_can_be_expected_and_forgotten(expectations, proxy, kube_client, kube_namespace):
    with proxy.hold_events():
        expectations.expect("a", kube_client.create(SECRETS, CHILD, namespace=kube_namespace))
        assert not expectations.satisfied("a")
        expectations.forget("a")
        assert expectations.satisfied("a")


def test_a_refused_create_leaves_nothing_to_wait_for(expectations, proxy, kube_namespace):
    with pytest.raises(TypeError, match="owner is a key"):
        expectations.create(CHILD, CHILD, namespace=kube_namespace)
    with pytest.raises(Invalid):
        expectations.create("a", body("Not_Valid", kube_namespace))
    with proxy.inject(faults.status(500), when=lambda r: r.is_write), pytest.raises(ServerError):
        expectations.create("a", CHILD, namespace=kube_namespace)
    assert expectations.satisfied("a")


def test_a_create_whose_answer_is_lost_holds_the_owner_for_a_minute(
    expectations, proxy, kube_namespace, fake_clock
):
    with proxy.inject(faults.lose_answer, when=lambda r: r.is_write), pytest.raises(TransportError):
        expectations.create("a", CHILD, namespace=kube_namespace)
    fake_clock.advance(59)
    assert not expectations.satisfied("a")
    fake_clock.advance(1)
    assert expectations.satisfied("a")


def test_an_unseen_write_lapses_with_a_warning(
    expectations, proxy, kube_namespace, fake_clock, caplog
):
    with proxy.hold_events():
        child = expectations.create("a", CHILD, namespace=kube_namespace)
        fake_clock.advance(299)
        assert not expectations.satisfied("a")
        fake_clock.advance(1)
        assert expectations.satisfied("a")
    assert child.key in caplog.text


def test_nothing_lapses_while_the_informer_is_unhealthy(
    expectations, proxy, secrets, kube_namespace, fake_clock
):
    with proxy.inject(faults.status(500), when=lambda r: not r.is_write):
        proxy.reset()
        eventually(lambda: not secrets.health().healthy)
        expectations.create("a", CHILD, namespace=kube_namespace)
        fake_clock.advance(3600)
        assert not expectations.satisfied("a")


def test_owners_that_are_never_asked_about_again_do_not_pile_up(source, factory):
    informer = factory.informer(SECRETS, max_backoff=0.01)
    expectations = Expectations(source, informer)
    for batch in range(10):
        with source.outage():
            child = source.add(SECRETS, body(f"child-{batch}"))
            for owner in range(50):
                expectations.expect(f"{batch}/{owner}", child)
        informer.wait_for(child, timeout=30)
    assert 50 <= len(expectations._writes) < 200


def test_a_child_outside_the_watched_namespaces_is_not_created(expectations, proxy):
    with pytest.raises(ValueError, match="'default' cannot appear"):
        expectations.create("a", CHILD, namespace="default")
    assert (proxy.writes(), expectations.satisfied("a")) == ([], True)


def test_a_child_that_the_selector_leaves_out_is_reported(kube_client, kube_namespace, caplog):
    with SharedInformer(kube_client, SECRETS, label_selector="child") as informer:
        child = Expectations(kube_client, informer).create("a", CHILD, namespace=kube_namespace)
    assert f"a created {child.key}, which the selectors" in caplog.text


def test_misuse_is_named(source, factory):
    informer = factory.informer(SECRETS)
    with pytest.raises(TypeError, match="SharedInformer"):
        Expectations(source, SECRETS)
    with pytest.raises(ValueError, match="ttl"):
        Expectations(source, informer, ttl=0)
    with pytest.raises(ValueError, match="cannot appear"):
        Expectations(source, informer).expect("a", Object.of(MAPS, body("a")))
