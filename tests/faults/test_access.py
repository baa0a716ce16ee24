"""Refusals end when their cause does: credentials, RBAC and missing CRDs."""

from contextlib import suppress

import pytest
from kubernetes.client import (
    V1CustomResourceDefinition,
    V1Role,
    V1RoleBinding,
)

from pyclientgo import Resource, errors
from pyclientgo.testing import eventually
from tests.faults.scene import configmaps_in, failure, record, skip_pauses
from tests.support.crds import crd
from tests.support.faultproxy import FaultProxy, faults


def as_account(scene):
    """Make the scene's informers act as a new service account, which has no rights."""
    kubeconfig = scene.plane.kubeconfig_for(scene.key("reader"))
    scene.proxy = scene.enter_context(FaultProxy(scene.plane, kubeconfig))


def allow(scene, *verbs, namespace=None):
    options = {"namespace": namespace or scene.namespace, "field_manager": "test"}
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}
    scene.admin.apply(V1Role, {"metadata": {"name": "reader"}, "rules": [rule]}, **options)
    binding = {
        "metadata": {"name": "reader"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "name": "reader", "namespace": scene.namespace}],
    }
    scene.admin.apply(V1RoleBinding, binding, **options)


async def spoil_token(exchange):
    exchange.request.headers["authorization"] = "Bearer expired"
    await exchange.forward()


def test_ten_minutes_of_401_end_within_four_seconds(scene, fake_clock):
    scene.populate()
    informer = scene.watching(clock=fake_clock)
    with scene.proxy.inject(spoil_token) as rule:
        scene.proxy.reset()
        scene.change_everything()
        skip_pauses(fake_clock, seconds=600)
        failure(informer, errors.Unauthorized)
    assert len(rule.hits) <= 600 / 3 + 5
    fake_clock.advance(4)  # so a token that is rotated late is in use within five seconds
    scene.stays_live(informer)


def test_ten_minutes_of_403_end_within_one_backoff(scene, fake_clock):
    scene.populate()
    as_account(scene)
    informer = scene.started(clock=fake_clock)
    skip_pauses(fake_clock, seconds=600)
    failure(informer, errors.Forbidden)
    assert 20 <= len(scene.proxy.requests) <= 90
    allow(scene, "list", "watch")
    reader = scene.client()

    def allowed():
        with suppress(errors.Forbidden):
            return reader.list(informer.resource, namespace=scene.namespace)

    eventually(allowed)
    fake_clock.advance(30)
    scene.stays_live(informer)


def test_rights_that_are_taken_away_and_given_back(scene):
    scene.populate()
    as_account(scene)
    allow(scene, "list", "watch")
    informer = scene.watching()
    allow(scene, "get")

    def refused():  # the server checks rights only when a watch opens
        scene.proxy.reset()
        return isinstance(informer.health().last_error, errors.Forbidden)

    eventually(refused)
    scene.change_everything()
    assert len(informer.lister) == 4
    allow(scene, "list", "watch")
    scene.stays_live(informer)


@pytest.mark.parametrize(("granted", "missing"), [("watch", "list"), ("list", "watch")])
def test_a_403_names_the_missing_verb(scene, caplog, granted, missing):
    as_account(scene)
    allow(scene, granted)
    informer = scene.started()
    eventually(lambda: f'RBAC verb "{missing}" on configmaps' in caplog.text)
    assert f"cannot {missing} resource" in str(failure(informer, errors.Forbidden))


def test_a_forbidden_namespace_does_not_hold_up_the_other_two(scene):
    first, closed, last = names = [scene.namespace, scene.new_namespace(), scene.new_namespace()]
    as_account(scene)
    for namespace in names:
        scene.put("a", namespace=namespace)
    for namespace in (first, last):
        allow(scene, "list", "watch", namespace=namespace)
    informer = scene.started(namespaces=names)
    eventually(lambda: len(scene.proxy.open_watches()) == 2)
    scene.put("b", namespace=last)
    eventually(lambda: set(informer.lister.keys()) == {f"{first}/a", f"{last}/a", f"{last}/b"})

    eventually(lambda: closed in str(failure(informer, errors.Forbidden)))
    with pytest.raises(errors.WaitTimeout, match=closed):
        informer.wait_for_sync(0.01)

    allow(scene, "list", "watch", namespace=closed)
    informer.wait_for_sync(30)
    scene.converges(informer, *map(configmaps_in, names))


def test_a_crd_that_is_installed_late_removed_and_installed_again(scene):
    group = f"{scene.namespace}.example.com"
    widgets = Resource(f"{group}/v1", "Widget")
    path = f"/apis/{group}/v1/namespaces/{scene.namespace}/widgets"

    def install(name):
        scene.plane.install_crds(crd("Widget", group))
        scene.admin.create(widgets, {"metadata": {"name": name}}, namespace=scene.namespace)

    def removed():
        return not scene.admin.list(V1CustomResourceDefinition, field_selector=selector)

    selector = f"metadata.name=widgets.{group}"
    informer = scene.started(widgets)
    assert "CustomResourceDefinition" in str(failure(informer, errors.UnknownKind))

    install("first")
    scene.converges(informer, path)
    events = record(informer)

    scene.admin.delete(V1CustomResourceDefinition, f"widgets.{group}")
    eventually(removed)
    failure(informer, errors.UnknownKind)

    install("second")
    scene.converges(informer, path)
    eventually(lambda: len(events) == 2)
    assert [name for _, name in events] == ["first", "second"]


def test_a_404_is_no_reason_to_empty_the_cache(scene):
    scene.populate()
    informer = scene.watching()
    with scene.proxy.inject(faults.answer(b"404 page not found", code=404)) as rule:
        scene.proxy.reset()
        failure(informer, errors.UnknownKind)
        eventually(lambda: len(rule.hits) >= 3)
        assert len(informer.lister) == 4
        scene.change_everything()
    scene.stays_live(informer)
