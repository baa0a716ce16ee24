"""An informer recovers once bad credentials, missing rights or a missing CRD are put right."""

import pytest
from kubernetes.client import (
    V1ConfigMap,
    V1CustomResourceDefinition,
    V1Role,
    V1RoleBinding,
)

from pyclientgo import Resource, errors
from pyclientgo.testing import eventually
from tests.faults.harness import configmaps_in, failure, record, skip_pauses
from tests.support.crds import crd
from tests.support.faultproxy import FaultProxy, faults


def as_account(harness):
    """Make the harness's informers act as a new service account, which has no rights."""
    kubeconfig = harness.plane.kubeconfig_for(harness.key("reader"))
    harness.proxy = harness.enter_context(FaultProxy(harness.plane, kubeconfig))


def allow(harness, *verbs, namespace=None):
    options = {"namespace": namespace or harness.namespace, "field_manager": "test"}
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}
    harness.admin.apply(V1Role, {"metadata": {"name": "reader"}, "rules": [rule]}, **options)
    binding = {
        "metadata": {"name": "reader"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "name": "reader", "namespace": harness.namespace}],
    }
    harness.admin.apply(V1RoleBinding, binding, **options)


def may_list(harness):
    """Ask the server, whose authorizer learns of a changed Role a moment after the write."""
    with harness.proxy.client() as reader:
        try:
            reader.list(V1ConfigMap, namespace=harness.namespace)
        except errors.Forbidden:
            return False
    return True


async def spoil_token(exchange):
    exchange.request.headers["authorization"] = "Bearer expired"
    await exchange.forward()


def test_ten_minutes_of_401_end_within_four_seconds(harness, fake_clock):
    harness.populate()
    informer = harness.watching(clock=fake_clock)
    with harness.proxy.inject(spoil_token) as rule:
        harness.proxy.reset()
        harness.change_everything()
        skip_pauses(fake_clock, seconds=600)
        failure(informer, errors.Unauthorized)
    assert len(rule.hits) <= 600 / 3 + 5
    fake_clock.advance(4)  # so a token that is rotated late is picked up within five seconds
    harness.stays_live(informer)


def test_ten_minutes_of_403_end_within_one_backoff(harness, fake_clock):
    harness.populate()
    as_account(harness)
    informer = harness.started(clock=fake_clock)
    skip_pauses(fake_clock, seconds=600)
    failure(informer, errors.Forbidden)
    assert 20 <= len(harness.proxy.requests) <= 90
    allow(harness, "list", "watch")
    eventually(lambda: may_list(harness))
    fake_clock.advance(30)
    harness.stays_live(informer)


def test_rights_that_are_taken_away_and_given_back(harness):
    harness.populate()
    as_account(harness)
    allow(harness, "list", "watch")
    informer = harness.watching()
    allow(harness, "get")
    eventually(lambda: not may_list(harness))
    # The server checks rights only when a watch opens, so the open one must be broken. Reset only
    # once: a second reset could cut off the 403, or replace it as the last error.
    harness.proxy.reset()
    failure(informer, errors.Forbidden)
    harness.change_everything()
    assert len(informer.lister) == 4
    allow(harness, "list", "watch")
    harness.stays_live(informer)


@pytest.mark.parametrize(("granted", "missing"), [("watch", "list"), ("list", "watch")])
def test_a_403_names_the_missing_verb(harness, caplog, granted, missing):
    as_account(harness)
    allow(harness, granted)
    informer = harness.started()
    eventually(lambda: f'RBAC verb "{missing}" on configmaps' in caplog.text)
    failure(informer, errors.Forbidden, f"cannot {missing} resource")


def test_a_forbidden_namespace_does_not_hold_up_the_other_two(harness):
    first, closed, last = names = [
        harness.namespace,
        harness.new_namespace(),
        harness.new_namespace(),
    ]
    as_account(harness)
    for namespace in names:
        harness.put("a", namespace=namespace)
    for namespace in (first, last):
        allow(harness, "list", "watch", namespace=namespace)
    informer = harness.started(namespaces=names)
    eventually(lambda: len(harness.proxy.open_watches()) == 2)
    harness.put("b", namespace=last)
    eventually(lambda: set(informer.lister.keys()) == {f"{first}/a", f"{last}/a", f"{last}/b"})

    failure(informer, errors.Forbidden, closed)
    with pytest.raises(errors.WaitTimeout, match=closed):
        informer.wait_for_sync(0.01)

    allow(harness, "list", "watch", namespace=closed)
    informer.wait_for_sync(30)
    harness.converges(informer, *map(configmaps_in, names))


def test_a_crd_that_is_installed_late_removed_and_installed_again(harness):
    group = f"{harness.namespace}.example.com"
    widgets = Resource(f"{group}/v1", "Widget")
    path = f"/apis/{group}/v1/namespaces/{harness.namespace}/widgets"

    def install(name):
        harness.plane.install_crds(crd("Widget", group))
        harness.admin.create(widgets, {"metadata": {"name": name}}, namespace=harness.namespace)

    def removed():
        return not harness.admin.list(V1CustomResourceDefinition, field_selector=selector)

    selector = f"metadata.name=widgets.{group}"
    informer = harness.started(widgets)
    failure(informer, errors.UnknownKind, "CustomResourceDefinition")

    install("first")
    harness.converges(informer, path)
    events = record(informer)

    harness.admin.delete(V1CustomResourceDefinition, f"widgets.{group}")
    eventually(removed)
    failure(informer, errors.UnknownKind)

    install("second")
    harness.converges(informer, path)
    eventually(lambda: len(events) == 2)
    assert [name for _, name in events] == ["first", "second"]


def test_a_404_is_no_reason_to_empty_the_cache(harness):
    harness.populate()
    informer = harness.watching()
    with harness.proxy.inject(faults.answer(b"404 page not found", code=404)) as rule:
        harness.proxy.reset()
        failure(informer, errors.UnknownKind)
        eventually(lambda: len(rule.hits) >= 3)
        assert len(informer.lister) == 4
        harness.change_everything()
    harness.stays_live(informer)
